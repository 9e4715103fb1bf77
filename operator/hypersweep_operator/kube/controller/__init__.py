"""The operator's process: it holds the Lease, watches sweeps, and runs a supervisor for each."""
