"""Gives each local trial a working folder of its own, which looks like the project. Start at `folder.TrialFolder`.

An overlay mount would do this exactly, but needs rights that many users lack. So small files are copied, and large ones
are linked until a trial writes to them.
"""
