"""What the PyTorch adapters share, so that a batch trains the same on any number of ranks."""
