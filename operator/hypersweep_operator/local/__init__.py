"""The local driver: workers are processes, and the journal is a file."""
