"""Builds an attempt's command and variables, starts its processes, and ends them."""
