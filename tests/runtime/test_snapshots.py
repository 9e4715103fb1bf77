"""A state that went through a snapshot is the one that the journal gives, and goes on as that one would."""

import asyncio
import json
from pathlib import Path

import pytest

from hypersweep_operator.client import open_sweep
from hypersweep_operator.core.model.replay import replay
from hypersweep_operator.core.sweep import Sweep
from hypersweep_operator.local import journal_snapshots
from hypersweep_operator.runtime import journal_format
from hypersweep_operator.runtime.snapshots import format, packing
from hypersweep_operator.runtime.snapshots.packing import PackedTrials
from tests.core.random_worlds import METHODS, random_world
from tests.core.world import World

GOLDEN = Path(__file__).parent / "golden"


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(packing, "_BLOCK_TRIALS", 2)
    monkeypatch.setattr(packing, "PART_BYTES", 4000)
    monkeypatch.setattr(format, "PART_BYTES", 4000)


def stored(state, packed=None, position=None):
    packed = packed or PackedTrials()
    asyncio.run(packed.pack(state))
    taken = format.take(state, packed)
    root, head = format.written(taken, position or {})
    return root, head | {name: packed.content(name) for name in taken.parts}


def through_snapshot(state, packed=None):
    root, parts = stored(state, packed)
    return format.load(root, parts.__getitem__)


@pytest.mark.parametrize("file", sorted(GOLDEN.glob("*.jsonl")), ids=lambda file: file.stem)
def test_every_golden_journal_gives_the_same_state_through_a_snapshot(file):
    journal = list(journal_format.decode(file.read_text()))
    for length in {len(journal) // 2 + 1, len(journal)}:
        assert through_snapshot(replay(journal[:length])).state == replay(journal[:length])


@pytest.mark.parametrize(("scheduler", "policy"), METHODS[::5])
def test_a_sweep_goes_on_from_snapshots_as_if_there_had_been_none(scheduler, policy):
    def world():
        return random_world(f"{scheduler}/{policy}", scheduler, policy, "random", fewest_trials=8)

    interrupted, packed = world(), None
    for _ in range(12):
        before = interrupted.run(seconds=17).state
        loaded = through_snapshot(before, packed)
        loaded.state.room, packed = before.room, loaded.packed
        interrupted.sweep = Sweep(loaded.state)
    assert interrupted.run().journal == world().run(seconds=12 * 17).run().journal


def test_long_rankings_keep_their_types_and_only_the_trials_in_use_are_unpacked():
    world = World(budget={"trials": 70}, scheduler={"maxSteps": 3}, resources={"total": 8}).run()
    state = through_snapshot(replay(world.journal)).state
    assert repr(state.leaderboard) == repr(world.state.leaderboard) and len(state.leaderboard) == 70
    assert state.leader == world.state.leader and len(state.trials.unpacked) == 1


def test_packing_keeps_up_with_a_sweep_that_unpacks_many_blocks_at_a_time(monkeypatch):
    monkeypatch.setattr(packing, "_BEHIND_FOR_ANOTHER_BLOCK", 4)
    loaded = through_snapshot(World(budget={"trials": 240}, scheduler={"maxSteps": 1}).run().state)
    trials = loaded.state.trials

    async def keep_packing():
        while True:
            await loaded.packed.pack(loaded.state)
            await asyncio.sleep(0)

    async def most_unpacked():
        packing, most = asyncio.create_task(keep_packing()), 0
        for start in range(0, len(trials), 6):
            assert len(trials[start : start + 6]) == 6
            most = max(most, len(trials.unpacked))
            await asyncio.sleep(0)
        packing.cancel()
        return most

    assert asyncio.run(most_unpacked()) < 40


def test_a_trial_that_was_only_read_is_not_stored_again():
    loaded = through_snapshot(World(budget={"trials": 8}).run().state)
    blocks = len(loaded.packed.blocks)
    assert len(list(loaded.state.trials)) == 8
    assert len(through_snapshot(loaded.state, loaded.packed).packed.blocks) == blocks


def test_a_snapshot_of_other_code_is_not_used():
    with pytest.raises(ValueError, match="another version"):
        format.load((GOLDEN / "snapshot-1.bin").read_bytes(), {}.__getitem__)


@pytest.fixture
def folder(tmp_path):
    """A run folder with a snapshot from half way."""
    world = World(budget={"trials": 20})
    world.run(lambda: len(world.state.trials) > 15)
    journal, store = tmp_path / "journal.jsonl", journal_snapshots.FolderStore(tmp_path)
    journal.write_text("".join(map(journal_format.encode, world.commits)))
    with journal.open("rb") as file:
        root, parts = stored(replay(world.journal), position=journal_snapshots.position_in(file))
    asyncio.run(store.put_root(root))
    for name, content in parts.items():
        asyncio.run(store.put_part(name, content))
    journal.write_text("".join(map(journal_format.encode, world.run().commits)))
    return tmp_path


def best_from_the_whole_journal(folder):
    (folder / journal_snapshots.FOLDER).rename(folder / "aside")
    return open_sweep(folder).best()


def test_best_reads_only_what_follows_the_snapshot(folder, monkeypatch):
    sweep = open_sweep(folder)
    with monkeypatch.context() as patch:
        patch.setattr(type(sweep._source), "read", None)
        found = sweep.best()
    assert found == best_from_the_whole_journal(folder) is not None


@pytest.mark.parametrize("damage", ["root", "parts", "missing parts", "another journal"])
def test_a_snapshot_that_cannot_be_used_is_ignored(folder, damage):
    snapshot = folder / journal_snapshots.FOLDER
    for file in snapshot.glob({"root": "root", "another journal": "none"}.get(damage, "*.part")):
        file.unlink() if damage == "missing parts" else file.write_bytes(file.read_bytes()[:-9])
    if damage == "another journal":
        other = World(budget={"trials": 30}, objective={"direction": "minimize"}).run()
        (folder / "journal.jsonl").write_text("".join(map(journal_format.encode, other.commits)))
    assert open_sweep(folder).best() == best_from_the_whole_journal(folder) is not None


def test_only_the_cores_own_classes_can_be_built_from_a_snapshot():
    with pytest.raises(format.UNUSABLE):
        format.values.loads(json.dumps({"pathlib.Path": ["somewhere"]}).encode())
