"""Finds secret values, and masks them."""
