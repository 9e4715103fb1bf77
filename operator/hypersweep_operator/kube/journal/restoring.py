"""Gives a sweep that was restored from a backup its journal back, and keeps the bookmark that makes this possible.

A restore brings the sweep and its pages back one by one, in any order, with new UIDs and without owners.
"""

import asyncio
import contextlib
import logging
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import replace

from hypersweep_operator.core.model.records import Why
from hypersweep_operator.kube import names
from hypersweep_operator.kube.bookmark import ANNOTATION, Bookmark
from hypersweep_operator.kube.client import Api, ApiError, Json
from hypersweep_operator.kube.journal.throttle import Throttle, cost_of_writing
from hypersweep_operator.kube.listings import Listings
from hypersweep_operator.kube.names import SweepRef

# A backup is not taken in one instant, so it may hold more pages than the bookmark counts. The journal is taken to be
# whole only once no page has come for this long.
SETTLE_SECONDS = 5.0
_LONGEST_WAIT_SECONDS = 20.0
LATE_JOURNAL_WAITS = (5.0, 10.0, 20.0, 40.0, 80.0)
_RESTORED_BY_VELERO = "velero.io/restore-name"

_log = logging.getLogger(__name__)


class Restoring:
    def __init__(self, api: Api, listings: Listings, throttle: Throttle, body: Json) -> None:
        self._api, self._listings, self._throttle = api, listings, throttle
        self.body = body
        """The latest version of the sweep."""
        self._changed = asyncio.Event()

    def saw(self, body: Json) -> None:
        if int(body["metadata"]["resourceVersion"]) > int(self.body["metadata"]["resourceVersion"]):
            self.body = body
            self._changed.set()

    async def find_journal(self, show: Callable[[Why], Awaitable[None]], late: str | None = None) -> None:
        """Returns once the sweep owns its whole journal, or is known to be new.

        `show` gets the reason for any wait, and `late` is the result of `await_late_journal`. Raises ApiError, and is
        then safe to repeat.
        """
        seen: set[int] | None = None
        wait = SETTLE_SECONDS
        while late or not self._is_bookmarked():
            sweep, bookmark = SweepRef.of(self.body), Bookmark.of(self.body)
            if late:
                bookmark = Bookmark(folder=replace(sweep, restored_from=late).folder, pages=1, owner="")
            journals = _journals(sweep, await self._listings.of_name(self._api, "sweepjournals", sweep))
            if bookmark is None and (sweep.uid[:8] in journals or not (journals or self._expects_journal())):
                return
            # The backup of an earlier release has no bookmark, so the name must do.
            origin = bookmark.origin if bookmark else next(iter(journals)) if len(journals) == 1 else None
            pages = journals.get(origin or "", {})
            count = max([bookmark.pages if bookmark else 1, *(number + 1 for number in pages)])
            if origin and len(pages) == count and pages.keys() == seen:
                await self._adopt(replace(sweep, restored_from=origin), pages)
                return
            is_stalled = pages.keys() == seen
            await show(_ambiguous(sweep, journals) if journals and not origin else _waiting(sweep, len(pages), count))
            seen = set(pages)
            wait = min(wait * 1.2, _LONGEST_WAIT_SECONDS) if is_stalled else SETTLE_SECONDS
            await asyncio.sleep(wait)

    async def await_late_journal(self, sweep: SweepRef) -> str | None:
        """For a sweep that seemed new. The origin of a restored journal that follows it within a few minutes.

        That is how a sweep comes back that has no bookmark, as from an earlier release's backup or from Git.
        """
        for wait in LATE_JOURNAL_WAITS:
            await asyncio.sleep(wait)
            with contextlib.suppress(ApiError):
                journals = _journals(sweep, await self._listings.of_name(self._api, "sweepjournals", sweep))
                if len(others := journals.keys() - {sweep.uid[:8]}) == 1:
                    return others.pop()
        return None

    async def keep_bookmark(self, sweep: SweepRef, throttle: Throttle) -> None:
        """Until cancelled. The bookmark follows the status's count of pages. Only the first skips the throttle."""
        while True:
            self._changed.clear()
            pages, bookmark = self.body.get("status", {}).get("journalPages"), Bookmark.of(self.body)
            marked = bookmark.pages if bookmark and bookmark.folder == sweep.folder else 0
            if pages and marked < pages:
                delay = throttle.delay(cost_of_writing(self.body), time.monotonic(), sweep.uid)
                await asyncio.sleep(delay if marked else 0)
                try:
                    await self._write_bookmark(sweep, self.body.get("status", {}).get("journalPages") or pages)
                except ApiError as error:
                    _log.warning("%s cannot be annotated for a restore from a backup: %s", sweep, error)
                    await asyncio.sleep(_LONGEST_WAIT_SECONDS)
                    continue
            await self._changed.wait()

    def _is_bookmarked(self) -> bool:
        bookmark = Bookmark.of(self.body)
        return bookmark is not None and bookmark.owner == self.body["metadata"]["uid"]

    def _expects_journal(self) -> bool:
        metadata = self.body["metadata"]
        return _RESTORED_BY_VELERO in metadata.get("labels", {}) and ANNOTATION not in metadata.get("annotations", {})

    async def _adopt(self, sweep: SweepRef, pages: dict[int, Json]) -> None:
        ours = sweep.metadata("journal")
        for _, page in sorted(pages.items()):
            if not sweep.owns(page):
                metadata = page["metadata"] | {"ownerReferences": ours["ownerReferences"], "managedFields": [{}]}
                metadata["labels"] = metadata["labels"] | ours["labels"]
                await self._throttle.spend(len(page["spec"].get("records", "")))
                path = names.path("sweepjournals", sweep.namespace, metadata["name"])
                await self._api.call("PUT", path, page | {"metadata": metadata})
        await self._write_bookmark(sweep, len(pages))

    async def _write_bookmark(self, sweep: SweepRef, pages: int) -> None:
        bookmark = Bookmark(folder=sweep.folder, pages=pages, owner=sweep.uid)
        # With the UID, the patch fails on a later sweep of the same name.
        patch = {"metadata": {"uid": sweep.uid, "annotations": {ANNOTATION: bookmark.model_dump_json()}}}
        self.saw(await self._api.call("PATCH", sweep.path, patch, media="application/merge-patch+json"))


def _journals(sweep: SweepRef, items: list[Json]) -> dict[str, dict[int, Json]]:
    """The pages that the sweep may take, by their origin and number.

    Those with another owner are of a deleted sweep, and the garbage collector is about to remove them.
    """
    journals: defaultdict[str, dict[int, Json]] = defaultdict(dict)
    for item in items:
        name, number = item["metadata"]["name"], item["metadata"]["labels"].get(names.PAGE_LABEL, "")
        origin = name.rpartition("-journal-")[0][-8:]
        is_free = sweep.owns(item) or not item["metadata"].get("ownerReferences")
        if is_free and number.isdecimal() and name == replace(sweep, restored_from=origin).page(number):
            journals[origin][int(number)] = item
    return journals


def _waiting(sweep: SweepRef, found: int, count: int) -> Why:
    if found == count:
        return Why("Restoring", "The sweep was restored from a backup, and goes on once its whole journal is back.")
    return Why(
        "WaitingForJournal",
        f"The sweep is a copy of one that had started, and {count - found} of its journal's pages are missing. Restore "
        f"the SweepJournal objects with the label {names.SWEEP_LABEL}={sweep.name}, without their ownerReferences. To "
        "start afresh instead, delete those objects and the sweep, and apply its original manifest.",
    )


def _ambiguous(sweep: SweepRef, journals: dict[str, dict[int, Json]]) -> Why:
    first_pages = ", ".join(replace(sweep, restored_from=origin).page("*") for origin in sorted(journals))
    return Why(
        "SeveralJournals",
        f"Several restored journals have this sweep's name: {first_pages}. Delete the SweepJournal objects of all but "
        "the one to go on from.",
    )
