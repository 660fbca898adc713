"""Training: batches, objectives, the recipe and resumable runs."""
