"""Checks that a script receives each parameter, and reads its value as the sweep meant it."""
