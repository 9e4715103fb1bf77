"""Finds the user's own code behind a command, without running any of it. Start at `search.find_code`."""
