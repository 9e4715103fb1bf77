"""The simulator: the core on a virtual clock."""
