"""The overhead benchmark: how long GPUs wait while trials start, report and resize."""
