"""The HyperSweep operator, local runner, simulator and command line."""
