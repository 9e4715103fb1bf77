"""Turns what an unchanged script prints into reports."""
