"""L1 pruning: find the coupled channels, rank them, rebuild a slimmer model, and repeat in rounds."""
