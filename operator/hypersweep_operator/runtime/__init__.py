"""Runs the core in real time. The operator and local runs share this code."""
