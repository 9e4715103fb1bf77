"""What drives the core in real time, on a cluster and on one machine alike."""
