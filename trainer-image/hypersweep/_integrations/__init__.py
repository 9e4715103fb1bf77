"""The parts of the Lightning and Transformers callbacks."""
