"""Makes every decision about a sweep. It does no I/O, reads no clock and uses no global random state."""
