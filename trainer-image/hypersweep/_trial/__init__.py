"""A script's side of a trial: its session with the agent, its checkpoints, and the storage."""
