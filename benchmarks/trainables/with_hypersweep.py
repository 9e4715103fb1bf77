"""The workload as a HyperSweep trial: with_hypersweep.py idle|small LEDGER."""

import sys

from workload import Idle, Small, mark

import hypersweep

trial = hypersweep.trial()
work = Small(0.01) if sys.argv[1] == "small" else Idle()
trial.checkpoint_with(save=work.save, restore=work.restore, resizable=True)
for step in trial.steps():
    work.step()
    mark(sys.argv[2], trial.id, trial.size)
    trial.report({"loss": step + trial.params["x"]})
