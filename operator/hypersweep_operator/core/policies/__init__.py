"""The algorithms: what to try, which trials go on, and how large each is. `registry` finds them by name."""
