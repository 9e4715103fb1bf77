"""The code behind the Lightning and Transformers callbacks."""
