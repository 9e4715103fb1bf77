"""Finds out when a script does not take a parameter's value in the spelling that its command gives it."""
