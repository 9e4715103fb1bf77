"""Makes a batch train the same on any number of ranks. `Elastic` and the two callbacks are built on it.

A rank is one process of a trial. Its share is its part of a global batch, and a pass is one forward and backward pass.
A rank whose share is empty borrows a sample, which gets a weight of 0, so that it can still take part in the
collectives.
"""
