"""The parts of overhead.py, which measures how long GPUs wait."""
