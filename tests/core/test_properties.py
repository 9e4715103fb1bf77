"""Every combination of scheduler, search and allocator, on random pools with unruly trials.

`World` holds the invariants: the sweep ends, never exceeds its pool, never promotes a dead trial or runs one twice,
keeps what it acknowledged and the best model, says nothing when nothing is new, and replays to the same state.
"""

import itertools
from typing import get_args

import pytest

from hypersweep_operator.api.manifest import ManifestError
from hypersweep_operator.api.spec import SearchName
from tests.core.random_worlds import METHODS, random_world

SEARCHES = get_args(SearchName)


def check(scheduler, policy, search, seed, sample):
    name, most_trials = f"{scheduler}/{policy}/{search}/{seed}", 14 if seed or sample else 6
    world = random_world(name, scheduler, policy, search, sample=sample, most_trials=most_trials).run()
    assert len(world.state.trials) <= world.spec.budget.trials


@pytest.mark.parametrize(("scheduler", "policy"), METHODS)
def test_every_combination_keeps_the_invariants(scheduler, policy):
    for index, search in enumerate(SEARCHES):
        check(scheduler, policy, search, 0, sample=METHODS.index((scheduler, policy)) % 28 == 4 * index)


@pytest.mark.slow
@pytest.mark.parametrize(("scheduler", "policy"), METHODS)
def test_every_combination_keeps_the_invariants_over_more_seeds(scheduler, policy):
    for search, seed in itertools.product(SEARCHES, range(1, 11)):
        check(scheduler, policy, search, seed, sample=seed == 1)


def test_a_combination_that_makes_no_sense_is_refused_with_the_reason():
    with pytest.raises(ManifestError, match=r"resources\.policy.*fluid.*hypersched"):
        random_world(0, "hypersched", "fluid", "random")
