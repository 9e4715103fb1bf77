"""The `hypersweep` command: argument parsing and printing. The work is done by the other packages."""
