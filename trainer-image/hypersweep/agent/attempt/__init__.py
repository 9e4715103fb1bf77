"""One attempt: one run of the user's command for one trial. Start at `lifecycle.Attempt`."""
