"""Plain scripts on two ranks: which of them report, and whether they agree."""

import pytest

from tests.trial.scripted import PREAMBLE, Script, curve

GROUP = """
import torch
torch.distributed.init_process_group("gloo")
rank = torch.distributed.get_rank()
def synchronise():
    torch.distributed.all_reduce(torch.ones(1))
"""
NO_GROUP = 'import os\nrank = int(os.environ["RANK"])\n'
WHOLE = [(1, 0.6), (2, 0.9), (3, 0.3), (4, 0.2)]


@pytest.mark.parametrize(
    ("start", "fields"), [(GROUP, {}), (NO_GROUP, {}), (NO_GROUP, {"members": 2})], ids=["group", "none", "pods"]
)
@pytest.mark.parametrize(("gap", "halts"), [(0.1, True), (1e-6, False)])
def test_ranks_that_report_different_scores_halt_the_sweep(forker, join, tmp_path, start, fields, gap, halts):
    text = f"for step in trial.steps(3):\n    trial.report({{'score': 0.5 + rank * {gap} * (step > 1), 'own': rank}})"
    attempt = forker.run(join(size=2, **fields), Script(tmp_path, text, start + PREAMBLE).path, check=not halts)
    assert set(attempt.of("halt", "reason")) == ({"RanksDisagree"} if halts else set())
    assert all("rank 0 reported score 0.5 and rank 1 reported 0.6" in each for each in attempt.of("halt", "message"))


def test_rank_0_alone_may_report_inside_steps_and_all_pause_together(forker, join, tmp_path):
    text = """
        for step in trial.steps(4):
            train()
            synchronise()
            if rank == 0:
                trial.report(score())
    """
    script = Script(tmp_path, text, GROUP + PREAMBLE)
    first = forker.run(join(size=2, pause_at=2), script.path)
    second = forker.run(join(size=2, resume=first.checkpoints), script.path)
    assert (curve(first, second), len(first.of("leaving"))) == (WHOLE, 2)


def test_own_loops_on_every_rank_pause_together(forker, join, tmp_path):
    text = "for step in range(trial.step, 4):\n    train()\n    synchronise()\n    trial.report(score())"
    script = Script(tmp_path, text, GROUP + PREAMBLE)
    first = forker.run(join(size=2, pause_at=2), script.path)
    assert curve(first, forker.run(join(size=2, resume=first.checkpoints), script.path)) == WHOLE


@pytest.mark.parametrize("loop", ["range(4)", "trial.steps(4) if rank == 0 else range(4)"])
def test_rank_0_alone_may_have_a_trial(forker, join, tmp_path, loop):
    text = f"""
        import hypersweep
        trial = hypersweep.trial() if rank == 0 else None
        for step in {loop}:
            synchronise()
            if rank == 0:
                trial.report({{"score": 1}})
        synchronise()
    """
    assert len(curve(forker.run(join(size=2), Script(tmp_path, text, GROUP).path))) == 4


def test_trial_whose_other_ranks_never_end_a_step_keeps_its_model_but_is_not_paused(forker, join, tmp_path):
    text = """
        hypersweep._trial.capabilities.CHECK_IN_SECONDS = 0
        for step in range(trial.step, 4):
            train()
            synchronise()
            if rank == 0:
                trial.report(score())
    """
    script = Script(tmp_path, text, GROUP + PREAMBLE)
    attempt = forker.run(join(size=2), script.path)
    assert (curve(attempt), attempt.of("started", "canPause")[-1]) == (WHOLE, False)
    assert [each["resumable"] for each in attempt.of("report") if each["checkpoint"]] == [False, False]


def test_rank_that_comes_late_follows_the_decisions_that_it_missed(forker, join, tmp_path):
    text = """
        hypersweep._trial.capabilities.CHECK_IN_SECONDS = 0
        if rank == 1:
            synchronise()
        for step in trial.steps(4):
            if step == 3:
                if rank == 0:
                    synchronise()
                synchronise()
            train()
            trial.report(score())
    """
    attempt = forker.run(join(size=2, pause_at=3), Script(tmp_path, text, GROUP + PREAMBLE).path)
    assert (curve(attempt), attempt.of("started", "canPause")) == (WHOLE[:3], [True, False, True])
    assert len(attempt.of("leaving")) == 2


@pytest.mark.parametrize("seed", ["5", "rank"])
def test_each_ranks_random_numbers_go_on_across_a_pause(forker, join, tmp_path, seed):
    text = f"""
        torch.manual_seed({seed})
        for step in trial.steps(3):
            train()
            torch.distributed.all_reduce(total := torch.rand(1))
            trial.report({{"score": total}})
    """
    path = Script(tmp_path, text, GROUP + PREAMBLE).path
    whole, first = forker.run(join(size=2), path), forker.run(join(size=2, pause_at=1), path)
    assert curve(first, forker.run(join(size=2, resume=first.checkpoints), path)) == curve(whole)
