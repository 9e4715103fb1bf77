import itertools
import json
from dataclasses import replace

import pytest

from hypersweep_operator.client.folder import FolderSource
from hypersweep_operator.core.model.records import SweepOpened
from hypersweep_operator.core.model.replay import replay
from hypersweep_operator.report.content import content_of
from tests.client import sweeps


def content(folder, journal):
    return content_of(FolderSource(sweeps.append(folder, journal)).read())["sweep"]


@pytest.mark.parametrize("least", [1, 0.34])
def test_bands_are_as_thick_as_their_size_never_overlap_and_add_up_to_the_bill(tmp_path, least):
    journal = sweeps.simulated(resources={"total": 4, "perTrial": {"min": least, "max": 4}, "policy": "uniform"})
    sweep = content(tmp_path, journal)
    boxes = []
    for _, _, start, _, end, size, _, _, _, lanes in sweep["bands"]:
        assert sum(high - low for low, high in lanes) == pytest.approx(size)
        boxes += [(start, end, low, high) for low, high in lanes]
    assert max(box[3] for box in boxes) == 4 and len({band[5] for band in sweep["bands"]}) > 1
    for a, b in itertools.combinations(boxes, 2):
        assert min(a[1], b[1]) <= max(a[0], b[0]) or min(a[3], b[3]) <= max(a[2], b[2])
    uses, state = sweep["uses"], replay(journal)
    assert sum(uses.values()) == pytest.approx(4 * sweep["seconds"])
    assert sum(uses.values()) - uses["unused"] == pytest.approx(state.spent.total)


def test_start_ups_are_counted_as_the_simulator_charged_them(tmp_path):
    journal = sweeps.simulated(resources={"total": 2})
    uses, state = content(tmp_path, journal)["uses"], replay(journal)
    assert uses["starting"] == pytest.approx(30 * len(state.trials))
    assert uses["restarting"] == pytest.approx(30 * (len(state.attempts) - len(state.trials))) and uses["restarting"]


def test_a_day_in_which_nothing_ran_is_left_out_of_the_picture(tmp_path, journal):
    # A first step cannot span the day, since its script would have been ended.
    cut = next(
        n for n in range(200, len(journal)) if all(a.reported_at for a in replay(journal[:n]).live_attempts.values())
    )
    later = [SweepOpened(journal[cut - 1].at, "local", was_idle=True), *journal[cut:]]
    resumed = content(tmp_path / "a", [*journal[:cut], *(replace(each, at=each.at + 86400) for each in later)])
    whole = content(tmp_path / "b", journal)
    assert resumed["seconds"] == pytest.approx(whole["seconds"]) and resumed["uses"] == pytest.approx(whole["uses"])


def test_importance_finds_the_parameter_that_decides_the_score(tmp_path):
    journal = sweeps.simulated(scheduler={"algorithm": "none", "maxSteps": 1}, resources={})
    ys = {trial.id: trial.params["y"] for trial in replay(journal).trials}
    journal = [replace(each, value=ys[each.trial]) if hasattr(each, "value") else each for each in journal]
    assert content(tmp_path, journal)["importance"]["shares"]["y"] > 0.9


def test_long_parameters_are_not_repeated_for_each_trial(tmp_path):
    parameters = {"x": {"type": "float", "min": 0, "max": 1}, "prompt": {"values": ["a" * 5000, "b" * 5000]}}
    assert len(json.dumps(content(tmp_path, sweeps.simulated(parameters=parameters)))) < 30_000
