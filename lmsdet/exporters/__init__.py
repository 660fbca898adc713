"""Writing models for other runtimes. This is the one part that needs TensorFlow."""
