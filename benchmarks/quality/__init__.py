"""The quality benchmark: how good the best model is at a deadline."""
