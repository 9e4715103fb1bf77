"""The agent's work in the sweep's storage: logs, the output folder, and deleting checkpoints."""
