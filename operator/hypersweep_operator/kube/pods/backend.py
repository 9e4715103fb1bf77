"""Workers as pods. Each has a task that brings its pod to what the journal says, and tells the core what it sees."""

import asyncio
import contextlib
import logging
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from hypersweep_operator.api.backoff import Backoff
from hypersweep_operator.api.spec import SweepSpec
from hypersweep_operator.core.engine.desired import WantedWorker
from hypersweep_operator.core.model import observations
from hypersweep_operator.core.model.observations import Observation
from hypersweep_operator.core.model.records import Why
from hypersweep_operator.kube.client import ApiError
from hypersweep_operator.kube.pods import pending_reasons
from hypersweep_operator.kube.pods.builder import agent_digest, digest
from hypersweep_operator.kube.pods.calls import PodCalls
from hypersweep_operator.kube.pods.status import PodStatus
from hypersweep_operator.kube.pods.sweep_folder import FolderSetup

# A pod that outlasts its grace period by this much is on a node that does not answer.
LOST_NODE_SECONDS = 30.0
_RETRY = Backoff(first=0.2, longest=5.0)
_AFTER_NODE_REFUSALS = Backoff(first=1.0, longest=30.0)
_GONE_REMEMBERED = 4096

_log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Slot:
    wanted: WantedWorker
    pod: PodStatus | None = None
    seen_since: float = 0.0
    advanced_at: float = 0.0
    """When the pod was first seen with a node, or running."""
    has_called: bool = False
    image: str | None = None
    cpu_in_force: float | None = None
    may_exist: bool = False
    """A create went unanswered."""
    gone: bool = False
    refusal: Why | None = None
    tries: int = 0
    told: set[Observation] = field(default_factory=set)
    trials_when_edited: tuple[int, ...] | None = None
    wake: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def obstacle(self) -> Why | None:
        if self.gone or self.wanted.released:
            return None
        if self.pod is None:
            return self.refusal
        if pending_reasons.needs_folder_setup(self.pod.obstacle, self.pod.folder_setup):
            return None
        if self.pod.obstacle is not None or self.pod.node is None or self.has_called:
            return self.pod.obstacle
        return pending_reasons.of_silence(self.pod.name, time.monotonic() - self.advanced_at, started=self.pod.started)


class PodBackend:
    def __init__(
        self, calls: PodCalls, tasks: asyncio.TaskGroup, observe: Callable[[Observation], None], changed: asyncio.Event
    ) -> None:
        """`changed` is set when `obstacle` may have."""
        self._calls, self._tasks, self._observe, self._changed = calls, tasks, observe, changed
        self._slots: dict[int, _Slot] = {}
        self._spec: SweepSpec | None = None
        self._template = ""
        self._early: dict[str, PodStatus] = {}
        self._gone: OrderedDict[str, None] = OrderedDict()
        self._node_refusals = 0
        self.has_results = False
        self.has_checkpoints = False

    @property
    def is_ready(self) -> bool:
        return self._spec is not None

    def is_on_books(self, worker: int) -> bool:
        return worker in self._slots and not self._slots[worker].gone

    def pod_uid(self, worker: int) -> str | None:
        pod = self._slots[worker].pod
        return None if pod is None else pod.uid

    def heard_from(self, worker: int) -> None:
        slot = self._slots[worker]
        if not slot.has_called and slot.pod is not None and slot.pod.folder_setup != FolderSetup.NONE:
            self._calls.folder_is_ready()
        slot.has_called = True

    def obstacle(self) -> Why | None:
        """What most needs the user's eye. A placeholder that finds no room is ordinary."""
        found = (each.obstacle for each in self._slots.values() if each.wanted.role == "trial")
        return min(filter(None, found), key=lambda why: pending_reasons.BY_URGENCY.index(why.reason), default=None)

    def want(self, spec: SweepSpec, changed: Mapping[int, WantedWorker | None]) -> None:
        if edited := spec is not self._spec:
            self._spec, self._template = spec, digest(spec.template)
            self._calls.use_template(self._template)
        for id, worker in sorted(changed.items()):
            slot = self._slots.get(id)
            if worker is None:
                self._slots.pop(id, None)
            elif slot is None:
                slot = self._slots[id] = _Slot(worker)
                self._tasks.create_task(self._tend(slot))
            elif edited or worker != slot.wanted:
                slot.wanted = worker
                slot.wake.set()
        early, self._early = self._early, {}
        for pod in early.values():
            self.saw(pod)

    def saw(self, pod: PodStatus) -> None:
        """Sightings come from the watch, from listings and from our own calls, in any order."""
        if pod.uid in self._gone:
            return
        slot = self._slots.get(pod.worker)
        if not self.is_ready:
            if pod.uid not in self._early or pod.version > self._early[pod.uid].version:
                self._early[pod.uid] = pod
        elif slot is None or slot.gone or (slot.pod is not None and slot.pod.uid != pod.uid):
            removal = self._calls.remove_orphan(pod)
            try:
                self._tasks.create_task(removal)
            except RuntimeError:  # The sweep is about to be replayed, and the pod will be found again.
                removal.close()
        elif slot.pod is None or pod.version > slot.pod.version:
            if slot.pod is None:
                slot.seen_since = time.monotonic()
            if slot.pod is None or (slot.pod.node, slot.pod.started) != (pod.node, pod.started):
                slot.advanced_at = time.monotonic()
            self._note_image(slot, pod)
            if pod.obstacle != slot.obstacle:
                self._changed.set()
            # A runtime that cannot resize reports no limits, and keeps those that the pod began with.
            slot.cpu_in_force = pod.applied_cpu or slot.cpu_in_force or pod.asked_cpu
            slot.pod, slot.refusal = pod, None
            slot.wake.set()

    def saw_deleted(self, pod: PodStatus) -> None:
        self._early.pop(pod.uid, None)
        slot = self._slots.get(pod.worker)
        if slot is not None and not slot.gone and (slot.pod is None or slot.pod.uid == pod.uid):
            self._note_image(slot, pod)
            if pod.ended is not None:
                self._tell(slot, pod.ended)
            self._vanish(slot)
        self._remember_gone(pod)

    def saw_all(self, pods: Iterable[PodStatus], asked_at: float) -> None:
        """A watch that starts again says nothing of what was deleted meanwhile."""
        listed = set()
        for pod in pods:
            listed.add(pod.uid)
            self.saw(pod)
        for slot in self._slots.values():
            if slot.pod is not None and slot.pod.uid not in listed and slot.seen_since < asked_at:
                self._vanish(slot)

    async def _tend(self, slot: _Slot) -> None:
        while not slot.gone:
            slot.wake.clear()
            try:
                delay = await (self._bring_up(slot) if slot.pod is None else self._follow(slot, slot.pod))
            except ApiError as error:
                _log.warning("%s: worker %d: %s", self._calls.sweep, slot.wanted.id, error)
                delay = _retry_delay(slot)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(delay):
                    await slot.wake.wait()

    async def _bring_up(self, slot: _Slot) -> float | None:
        """Like `_follow`, it returns the longest time to wait before looking again."""
        assert self._spec is not None
        worker = slot.wanted
        if worker.released or worker.placed or (worker.role == "pruner" and not self.has_checkpoints):
            if slot.may_exist and (pod := await self._calls.find(worker.id)) is not None:
                self.saw(pod)
            elif slot.pod is None:
                self._vanish(slot)
            return None
        ahead = next((each for each in self._line(worker) if each.refusal is not None or each is slot), slot)
        if ahead is not slot:
            slot.refusal = ahead.refusal
            return _RETRY.longest
        beside = None if worker.beside is None else self._slots.get(worker.beside)
        unanswered, slot.may_exist = slot.may_exist, True
        made = await self._calls.create(self._spec, worker, beside.pod.node if beside and beside.pod else None)
        if isinstance(made, PodStatus):
            self.saw(made)
            self._wake_line(worker)
            return 0
        slot.may_exist = unanswered
        if made.reason != (slot.refusal and slot.refusal.reason):
            self._changed.set()
        slot.refusal = made
        self._give_up_if_hopeless(slot, made)
        return _retry_delay(slot)

    def _line(self, worker: WantedWorker) -> Iterable[_Slot]:
        """Workers that would be refused alike. Only the first of them asks, which also keeps their order."""
        for slot in self._slots.values():
            waits = slot.pod is None and not slot.gone and not slot.wanted.released
            if waits and (slot.wanted.role, slot.wanted.size) == (worker.role, worker.size):
                yield slot

    def _wake_line(self, worker: WantedWorker) -> None:
        if first := next((each for each in self._line(worker) if each.refusal is not None), None):
            first.tries = 0
            first.wake.set()

    async def _follow(self, slot: _Slot, pod: PodStatus) -> float | None:
        worker = slot.wanted
        if pod.started:
            self._node_refusals = 0
        if pod.node is not None and not worker.placed:
            self._tell(slot, observations.WorkerSeen(worker.id))
        if pod.ended is not None:
            await self._hold_back_after_refusal(slot, pod)
            self._tell(slot, pod.ended)
        elif pod.deleted_by is not None or self._is_outdated(slot, pod):
            self._tell(slot, observations.WorkerLeaving(worker.id))
        elif pod.obstacle is not None:
            self._give_up_if_hopeless(slot, pod.obstacle)
        if worker.released or pod.ended is not None:
            return await self._take_down(slot, pod)
        if worker.resizing and pod.deleted_by is None:
            await self._resize(slot, pod)
        return None

    async def _hold_back_after_refusal(self, slot: _Slot, pod: PodStatus) -> None:
        """A node with a broken device refuses every pod at once, and the scheduler sends it the next."""
        if (
            pod.obstacle is not None
            and pod.obstacle.reason == pending_reasons.NODE_REFUSED
            and pod.ended not in slot.told
        ):
            self._node_refusals += 1
            await asyncio.sleep(_AFTER_NODE_REFUSALS.after(self._node_refusals - 1))

    def _is_outdated(self, slot: _Slot, pod: PodStatus) -> bool:
        if pod.authority != self._calls.authority:
            return True  # It does not trust this operator's certificate.
        if (pod.template, pod.agent) == (self._template, agent_digest()) or slot.wanted.role != "trial":
            return self._calls.learn_from(pod)
        if slot.trials_when_edited is None:
            slot.trials_when_edited = slot.wanted.trials
        # A reused pod ends with the trials that it had, or an edit or an upgrade would never take effect.
        return not pod.started or set(slot.wanted.trials).isdisjoint(slot.trials_when_edited)

    def _give_up_if_hopeless(self, slot: _Slot, why: Why) -> None:
        if slot.wanted.role == "pruner" and why.reason not in pending_reasons.WAITS:
            _log.warning("%s: the last pruning is left out. %s", self._calls.sweep, why.detail)
            self._tell(slot, observations.WorkerLeaving(slot.wanted.id))
        elif slot.wanted.role == "trial" and why.reason in pending_reasons.HOPELESS and not self.has_results:
            # Later on, a slip in an edit must not end a sweep whose paused trials would then be lost.
            self._tell(slot, observations.Aborted(why))

    async def _take_down(self, slot: _Slot, pod: PodStatus) -> float | None:
        left = None if pod.deleted_by is None else pod.deleted_by + LOST_NODE_SECONDS - time.time()
        # The kubelet would take a second or two more to let go of a pod in which nothing trains.
        if pod.stopped or slot.wanted.role == "placeholder" or (left is not None and left <= 0):
            await self._calls.delete(pod, at_once=True)
            self._vanish(slot)
        elif pod.deleted_by is None:
            after = await self._calls.delete(pod)
            if after is None or after.node is None:
                self._vanish(slot)
            else:
                self.saw(after)
        return left

    async def _resize(self, slot: _Slot, pod: PodStatus) -> None:
        assert self._spec is not None
        worker = slot.wanted
        refusal = "Kueue does not count a resize in place." if pod.queued else None
        if pod.asked_cpu != worker.size and refusal is None:
            after = await self._calls.resize(self._spec, pod, worker.size)
            if isinstance(after, PodStatus):
                self.saw(after)
                return
            refusal = after
        if pod.asked_cpu == slot.cpu_in_force == worker.size:
            self._observe(observations.WorkerSeen(worker.id, worker.size))
        elif (refusal := refusal or pod.infeasible) is not None:
            self._observe(observations.ResizeRefused(worker.id, refusal))

    def _note_image(self, slot: _Slot, pod: PodStatus) -> None:
        """A tag can move to another image in mid-sweep, and only the pod's status shows that."""
        if pod.image and pod.image != slot.image and slot.wanted.role == "trial":
            slot.image = pod.image
            self._observe(observations.CodeSeen(slot.wanted.id, {"image": pod.image}))

    def _tell(self, slot: _Slot, observation: Observation) -> None:
        if observation not in slot.told:
            slot.told.add(observation)
            self._observe(observation)

    def _vanish(self, slot: _Slot) -> None:
        slot.gone = True
        slot.wake.set()
        if slot.pod is not None:
            self._remember_gone(slot.pod)
        self._tell(slot, observations.WorkerVanished(slot.wanted.id))
        self._wake_line(slot.wanted)

    def _remember_gone(self, pod: PodStatus) -> None:
        self._gone[pod.uid] = None
        if len(self._gone) > _GONE_REMEMBERED:
            self._gone.popitem(last=False)


def _retry_delay(slot: _Slot) -> float:
    slot.tries += 1
    return _RETRY.after(slot.tries)
