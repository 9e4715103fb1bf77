"""`hypersweep import`: the sweep files of other tools as HyperSweep manifests."""
