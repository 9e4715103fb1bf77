"""Warm workers: attempts are forked from a parent that has done the slow imports."""
