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


def check(scheduler, policy, search, seed):
    name = f"{scheduler}/{policy}/{search}/{seed}"
    world = random_world(name, scheduler, policy, search, sample=True, most_trials=14 if seed else 6).run()
    assert len(world.state.trials) <= world.spec.budget.trials


@pytest.mark.parametrize(("scheduler", "policy"), METHODS)
def test_every_combination_keeps_the_invariants(scheduler, policy):
    for search in SEARCHES:
        check(scheduler, policy, search, 0)


@pytest.mark.slow
@pytest.mark.parametrize(("scheduler", "policy"), METHODS)
def test_every_combination_keeps_the_invariants_over_more_seeds(scheduler, policy):
    for search, seed in itertools.product(SEARCHES, range(1, 11)):
        check(scheduler, policy, search, seed)


def test_a_combination_that_makes_no_sense_is_refused_with_the_reason():
    with pytest.raises(ManifestError, match=r"resources\.policy.*fluid.*hypersched"):
        random_world(0, "hypersched", "fluid", "random")
