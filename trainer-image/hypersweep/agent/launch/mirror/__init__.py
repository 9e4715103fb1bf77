"""Gives trials that share a machine or a pod a working folder each. Start at `folder.TrialFolder`.

That folder is a mirror of the project, so two trials that both write `model.pt` do not overwrite each other's.
An overlay mount would do this exactly, but needs rights that many users lack. So small files are copied, and large ones
are linked until a trial writes to them.
"""
