"""The default scheduler."""

from hypersweep_operator.core.schedulers.asha import Asha


class AutoScheduler(Asha):
    pass
