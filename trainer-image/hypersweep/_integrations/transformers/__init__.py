"""The parts of the Transformers callback."""
