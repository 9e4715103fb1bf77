"""Allocators: how big each trial is. One file a policy."""
