"""Keeps what is seen of a sweep's pods while its journal loads, until there is a tracker to take it."""

from hypersweep_operator.kube.pods.status import PodStatus
from hypersweep_operator.kube.pods.tracker import PodTracker


class EarlyPods:
    def __init__(self) -> None:
        self._seen: list[PodStatus] = []
        self._deleted: list[PodStatus] = []

    def saw(self, pod: PodStatus) -> None:
        self._seen.append(pod)

    def saw_deleted(self, pod: PodStatus) -> None:
        self._deleted.append(pod)

    def pass_to(self, tracker: PodTracker) -> None:
        for pod in self._seen:
            tracker.saw(pod)
        for pod in self._deleted:
            tracker.saw_deleted(pod)
