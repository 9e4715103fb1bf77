"""The HyperSweep resource: its models, their limits, and the CRDs generated from them."""
