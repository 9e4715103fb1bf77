"""Every decision about a sweep. No I/O, no clock, no global random state."""
