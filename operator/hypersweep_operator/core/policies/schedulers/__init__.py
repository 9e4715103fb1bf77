"""Schedulers: which trials go on, pause or stop. One file a policy."""
