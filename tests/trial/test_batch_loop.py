"""What Elastic concludes from the source of a script's loop."""

import runpy
import sys
import textwrap
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from hypersweep._elastic.batch_loop import BatchLoop

TRAIN = "optimizer.zero_grad(); loss = criterion(run.model(x), y); loss.backward(); optimizer.step()"
SCORE = 'trial.report({"score": run.mean(accuracy, held_out)})'


@pytest.fixture
def read(tmp_path):
    def read(step, functions=""):
        found = []
        saved = {name: MagicMock() for name in ("optimizer", "scheduler", "model", "trial", "run", "dist")}

        def batches(*_):
            frames, frame = [], sys._getframe(1)
            while frame is not None:
                frames += [frame] if frame.f_code.co_filename == str(script) else []
                frame = frame.f_back
            found.append(
                BatchLoop.read(frames, "score", lambda value, _: any(value is each for each in saved.values()))
            )
            raise SystemExit
            yield

        saved["run"].batches, saved["trial"].steps = batches, lambda: [1]
        text = (
            textwrap.dedent(functions)
            + "\nfor epoch in trial.steps():\n"
            + textwrap.indent(textwrap.dedent(step), "    ")
        )
        script = tmp_path / "train.py"
        script.write_text(text.replace("TRAIN", TRAIN).replace("SCORE", SCORE))
        names = {"data": [], "tqdm": lambda each: each, "time": MagicMock(), "Meter": MagicMock, "seen": 0}
        with pytest.raises(SystemExit):
            runpy.run_path(str(script), {**saved, **names, "self": SimpleNamespace(**saved)})
        return found[0]

    return read


LOOP = "for x, y in run.batches(data):\n    TRAIN\n"
COUNTED = "for i, (x, y) in enumerate(tqdm(run.batches(data))):\n"
SUMMED = "total = 0\n" + LOOP + "    total += loss.item() * len(x)\n"


@pytest.mark.parametrize(
    "step",
    [
        LOOP + "scheduler.step()\nSCORE",
        "model.train()\nbegan = time.time()\n" + LOOP + "SCORE\nprint(time.time() - began)",
        SUMMED + "print(total)\nSCORE",
        COUNTED + "    TRAIN\n    if i % 10 == 0:\n        print(i, loss)\nSCORE",
        "bar = tqdm(run.batches(data))\nfor x, y in bar:\n    TRAIN\n    bar.set_postfix(loss=loss)\nSCORE",
        LOOP + "    self.scheduler.step()\nloss = run.mean(criterion, data)\ntrial.report({'score': loss})",
    ],
)
def test_loop_that_leaves_nothing_of_weight_behind_is_free_to_move(read, step):
    assert read(step) == BatchLoop(resumes_midway=True)


@pytest.mark.parametrize(
    "step",
    [
        "scheduler.step()\n" + LOOP + "SCORE",
        "rate = optimizer.param_groups[0]['lr']\n" + LOOP + "trial.report({'score': rate})",
        COUNTED + "    criterion(run.model(x), y).backward()\n    if i % 4 == 3:\n        optimizer.step()\nSCORE",
        COUNTED + "    for group in optimizer.param_groups:\n        group['lr'] = i / 100\n    TRAIN\nSCORE",
        COUNTED + "    TRAIN\n    if i == 50:\n        break\nSCORE",
        "for x, y in run.batches(data):\n    criterion(run.model(x), y).backward()\noptimizer.step()\nSCORE",
        "for k, (x, y) in zip(range(9), run.batches(data)):\n    TRAIN\nSCORE",
        "total = 0\n" + LOOP + "    total += run.whole(loss)\ntrial.report({'score': total})",
        SUMMED + "dist.all_reduce(total)\ntrial.report({'score': total})",
        "x, y = next(run.batches(data))",
    ],
)
def test_loop_that_a_resume_would_change_pauses_only_between_steps(read, step):
    assert read(step) == BatchLoop(resumes_midway=False)


@pytest.mark.parametrize(
    ("step", "quoted"),
    [
        (SUMMED + "trial.report({'score': total / len(data)})", "total / len(data)"),
        (SUMMED + "metrics = {'score': total}\ntrial.report(metrics)", "metrics"),
        (SUMMED + "metrics = {}\nmetrics['score'] = total\ntrial.report(metrics)", "metrics"),
        (SUMMED + "scheduler.step(total)\nSCORE", "scheduler.step(total)"),
        ("meter = Meter()\n" + LOOP + "    meter.update(loss)\ntrial.report(dict(score=meter.avg))", "meter.avg"),
        (
            "self.all = []\n" + LOOP + "    self.all.append(loss)\ntrial.report({'score': sum(self.all)})",
            "sum(self.all)",
        ),
        (LOOP + "right = 0\nfor x, y in run.batches(data):\n    right += y\ntrial.report({'score': right})", "right"),
    ],
)
def test_score_from_one_share_is_found(read, step, quoted):
    assert read(step).decides_from_share == quoted


@pytest.mark.parametrize(
    "report", ["trial.report({'score': 1, 'loss': total})", "m = {'loss': total}\ntrial.report(m)"]
)
def test_other_metric_from_one_share_is_told_from_the_score(read, report):
    loop = read(SUMMED + report)
    assert (loop.decides_from_share, loop.reports_share is None) == (None, False)


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("loss = train(model)\nprint(loss)\nSCORE", BatchLoop(True)),
        ("loss = train(model)\ntrial.report({'score': loss})", BatchLoop(False, "loss")),
        ("trial.report({'score': -train(model)})", BatchLoop(False, "-train(model)")),
        ("trial.report({'score': float(1), 'loss': train(model)})", BatchLoop(False, None, "train(model)")),
        ("scheduler.step()\ntrain(model)\nSCORE", BatchLoop(False)),
    ],
)
def test_running_sum_is_followed_out_of_a_function(read, step, expected):
    assert read(step, "def train(model):\n" + textwrap.indent(SUMMED + "return total", "    ")) == expected
