"""Whole logs: which values are the curve, and when the reader refuses to guess."""

import re
from pathlib import Path

import pytest

from tests.agent.output.reading import Reading, curve, halt, read

RISING = [(1, 0.5), (2, 0.6), (3, 0.7)]


def epochs(template, values=(0.5, 0.6, 0.7), start=1):
    return "".join(template.format(n=n, v=v) + "\n" for n, v in enumerate(values, start))


EACH = epochs("epoch {n} acc={v}")
LOGS = {
    "a date": epochs("03/14 08:0{n}:00 INFO acc: {v}"),
    "a date with no time": epochs("[03/14] acc: {v}"),
    "a date that changes": epochs("0{n}/12 23:59:59 acc: {v}"),
    "a weekday": "Mon acc=0.5\nTue acc=0.6\nWed acc=0.7\n",
    "a rank before each line": epochs("[0] acc={v}"),
    "a process id before each line": epochs("4711: acc={v}"),
    "a ratio that is no progress": "acc=0.5\nacc=0.6 patience: 1/5\nacc=0.7 patience: 2/5\n",
    "epochs with no word": epochs("[{n}/3] acc: {v}"),
    "epochs and batches with no word": epochs("[{n}/3][10/20] acc: 0.9\n[{n}/3][20/20] acc: {v}"),
    "epochs and batches in one bracket": epochs("[{n},  100] acc: 0.9\n[{n},  200] acc: {v}"),
    "rounds from 0": epochs("[{n}]\tacc:{v}", start=0),
    "steps from 0": epochs("step {n} acc={v}", start=0),
    "a note on some lines": "epoch 1 acc=0.5 (new best)\nepoch 2 acc=0.6\nepoch 3, new best: acc=0.7\n",
    "the best so far": epochs("epoch {n} acc={v}\nbest so far: acc=0.5"),
    "the best on the same line": epochs("epoch {n} acc={v} | best epoch 1, acc=0.5"),
    "the last value again": EACH + "Done. acc=0.70\n",
    "the best value again": EACH + "Restoring epoch 3\nFinal acc: 0.7\n",
    "loaded weights": "Loading init.pt from epoch 200 with acc=0.99\n" + EACH,
    "weights in unknown words": "init.pt got to epoch 200 with acc=0.99\n" + EACH,
    "weights and no epochs": "Source model acc=0.99\n" + epochs("acc={v}"),
    "weights named after the value": "acc=0.99 (pretrained)\n" + epochs("acc={v}"),
    "weights under a heading": "Evaluating the pre-trained model\nacc=0.99\n" + epochs("acc={v}"),
    "weights with no value": "Resumed from epoch 200\n" + epochs("acc={v}"),
    "an epoch 0 before training": "epoch 0 (before training) acc=0.99\n" + EACH,
    "a model called baseline": epochs("[baseline] epoch {n} acc={v}"),
    "training and validation lines": epochs("Epoch {n}/3\ntrain Loss: 1.0 acc: 0.99\nval Loss: 1.0 acc: {v}"),
    "both on one line": epochs("epoch {n} | train: acc=0.99 | valid: acc={v} | test: acc=0.1"),
    "both in JSON": epochs('{{"epoch": {n}, "train": {{"acc": 0.99}}, "val": {{"acc": {v}}}}}'),
    "the phase after the value": epochs("epoch={n} acc=0.99 split=train\nepoch={n} acc={v} split=val"),
    "the phase in a heading": epochs("Epoch {n}\nTraining...\nacc=0.99\nValidating...\nacc={v}"),
    "phases and no epochs": epochs("[train] acc=0.99\n[dev] acc={v}"),
    "a test after validation": epochs("epoch {n} [val] acc={v}") + "[test] acc=0.99\n",
    "owners": epochs("[{n}]\ttraining's acc: 0.99\tvalid_1's acc: {v}"),
    "a running mean": epochs("Epoch {n}\nEval [1/2] acc 0.90 (0.90)\nEval [2/2] acc 0.30 ({v})"),
    "a named mean": epochs("epoch {n} acc=0.1 (avg: {v})"),
    "a deviation": epochs("epoch {n} acc={v} (0.2)"),
    "a summary after batches": epochs("Epoch: [{n}][1/9] acc 0.9 (0.9)\nTest: [0/5] acc 0.9 (0.9)\n * acc {v}"),
    "headings from 1 and values from 0": "".join(f"Epoch {n + 1}/3\nepoch {n} acc=0.{n + 5}\n" for n in range(3)),
    "headings from 0 and values from 1": "".join(
        f"Epoch {n}\nepoch {n + 1} acc=0.{n + 5}\nEpoch {n}\n" for n in range(3)
    ),
    "one epoch in each run": epochs("Epoch 1/1\nacc={v}"),
    "columns": "epoch  loss  acc\n" + epochs("{n}      1.5   {v}"),
    "columns in a box": "| Epoch | Train Loss | acc |\n|---|---|---|\n" + epochs("| {n} | 1.5 | {v} |"),
    "commas": "acc,epoch,loss\n" + epochs("{v},{n},1.5"),
    "a data frame": "   epoch  acc\n" + epochs("{n}      {n}  {v}", start=0),
    "another table afterwards": "epoch  loss  acc\n"
    + epochs("{n}  1.5  {v}")
    + "class  p  r\n0  0.9  0.9\n9  0.9  0.9\n",
    "rows for each class": epochs("Epoch {n}\nClass  Images  acc\nall  9  {v}\ncat  4  0.99"),
    "a box for each step": epochs("+---+\n| loss | 1.5 |\n| acc  | {v} |\n+---+"),
    "groups in a box": epochs("| eval/  |   |\n|    acc | {v} |\n| train/  |   |\n|    acc | 0.99 |"),
    "a bar over the epochs": "".join(
        f"\rEpochs: 9%|#| {n}/3 [00:01<00:01, 1it/s, acc={v}]"
        for n, v in ((0, 0.5), (1, 0.5), (1, 0.6), (2, 0.6), (3, 0.7))
    ),
    "a seed for each epoch": epochs("epoch {n} seed {n} acc={v}"),
    "epochs that are named at their end": epochs("acc={v}\nEpoch {n} finished"),
    "records that end with their epoch": epochs('{{\n  "acc": {v},\n  "epoch": {n}\n}}'),
    "training and test batches that look alike": epochs("Epoch {n}\n[9/9] acc: 0.99\n[2/2] acc: {v}"),
    "one fold": "Fold 2\n" + EACH,
}


@pytest.mark.parametrize("slowly", [False, True])
@pytest.mark.parametrize("name", LOGS)
def test_the_curve_is_found(name, slowly):
    assert curve("acc", LOGS[name], slowly=slowly) == RISING


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        ("step 1,000 acc=0.5\nstep 12,000/50,000 acc=0.6\n", [(1000, 0.5), (12000, 0.6)]),
        ("step 10k acc=0.5\nstep 12.5k acc=0.6\n", [(10000, 0.5), (12500, 0.6)]),
        ("iter 0: acc=0.9\niter 50: acc=0.5\niter 100: acc=0.6\n", [(50, 0.5), (100, 0.6)]),
        ("step 0 acc=0.5\n", [(1, 0.5)]),
        ("0:\tacc: 0.5\n20:\tacc: 0.6\n", [(1, 0.5), (21, 0.6)]),
        ("[5] acc: 0.5\n[10] acc: 0.6\nThe best round is:\n[7] acc: 0.61\n", [(5, 0.5), (10, 0.6)]),
        ("Loaded model.pt, acc=0.5\n", [(1, 0.5)]),
    ],
)
def test_steps_are_the_scripts_own_numbers(log, expected):
    assert curve("acc", log) == expected


@pytest.mark.parametrize(
    "log",
    [
        "".join(f"{{'val_acc': 0.{n + 4}, 'epoch': 0.{n}}}\n" for n in (1, 2, 3)),
        epochs("epoch 1 step {n}00 val_acc={v}"),
        epochs("epoch 1, check {n}: val_acc={v}"),
        "epoch 1 step 0 val_acc=0.9\n" + epochs("epoch 1 step {n}00/900 loss=1.5 val_acc={v}"),
        "Epoch 1\n" + epochs("batch {n}00 loss=1.5\nval_acc={v}"),
        "".join(
            f"\rEpoch 0: 9%|#| {n}/3 [00:01<00:01, 1it/s, val_acc=0.{n + 3}]" * (n > 1)
            + "\n\rValidation: 100%|#| 2/2 [00:01<00:00, 1it/s]"
            + f"\rEpoch 0: 9%|#| {n}/3 [00:01<00:01, 1it/s, val_acc=0.{n + 4}]"
            for n in (1, 2, 3)
        ),
    ],
)
@pytest.mark.parametrize("slowly", [False, True])
def test_each_evaluation_in_an_epoch_is_a_step(log, slowly):
    assert curve("val_acc", log, slowly=slowly) == RISING


def test_evaluations_in_an_epoch_are_reported_as_they_come():
    assert Reading("val_acc").feed(epochs("epoch 1 step {n}00 val_acc={v}")) == RISING


def test_a_step_name_makes_epochs_the_steps_again():
    log = "".join(f"{{'val_acc': 0.{n}, 'epoch': {n / 2}}}\n" for n in (1, 2, 3, 4))
    assert curve("val_acc", log, stepName="epoch") == [(1, 0.2), (2, 0.4)]


def fit(values, start=1, total=None):
    return epochs(f"Epoch {{n}}/{total or len(values)}\n9/9 - 1s - loss: 1.5 - val_acc: {{v}}", values, start)


@pytest.mark.parametrize(
    "second",
    [
        fit((0.8, 0.9)),
        fit((0.72, 0.75, 0.9)),
        fit((0.8, 0.9), start=3, total=4),
        fit((0.8, 0.9), start=4, total=5),
        "Fine-tuning\n" + fit((0.4, 0.6, 0.9)),
        fit((0.1, 0.1, 0.1)),
    ],
)
def test_a_second_fit_goes_on_from_the_first(second):
    values = [0.5, 0.6, 0.7, *map(float, re.findall(r"val_acc: (\S+)", second))]
    reading = read("val_acc", fit((0.5, 0.6, 0.7)) + second)
    assert (reading.feed(""), reading.halts) == (list(enumerate(values, 1)), [])
    assert not any(report.get("final") for report in reading.reports)


def test_a_second_fit_that_max_steps_would_hide_halts():
    reason, message = halt("val_acc", fit((0.5, 0.6, 0.7)) + fit((0.8, 0.9)), maxSteps=3)
    assert reason == "SeveralRuns" and "raise maxSteps" in message


@pytest.mark.parametrize("scoring", ["best", "last"])
@pytest.mark.parametrize(
    ("log", "score"),
    [
        (epochs("Fold {n}/3: acc={v}", (0.25, 1.0, 0.25)), 0.5),
        (epochs("--- fold {n} ---\nacc={v}", (0.25, 1.0, 0.25)) + "Average acc=0.51\nstd acc=0.3\n", 0.51),
        ("1st fold acc=0.25\n2nd fold acc=1.0\n3rd fold acc=0.25\n", 0.5),
        (epochs("seed={n} acc={v}", (0.25, 1.0, 0.25)), 0.5),
        ("fold  acc\n" + epochs("{n}  {v}", (0.25, 1.0, 0.25)), 0.5),
    ],
)
def test_one_value_for_each_fold_gives_their_mean(log, score, scoring):
    assert curve("acc", log, scoring=scoring, slowly=True) == [(1, score)]


@pytest.mark.parametrize("max_steps", [None, 3])
@pytest.mark.parametrize("heading", ["Fold {}", "=== split {} of 2 ===", "Run {}"])
def test_folds_with_epochs_halt_until_the_scoring_is_last(heading, max_steps):
    log = f"{heading.format(1)}\n{EACH}{heading.format(2)}\n{epochs('epoch {n} acc={v}', (0.75, 0.8, 0.9))}"
    reason, message = halt("acc", log, maxSteps=max_steps)
    assert reason == "SeveralFolds" and "spec.folds" in message and "epoch 1 acc=0.75" in message
    assert curve("acc", log, scoring="last", maxSteps=max_steps)[-1] == (max_steps or 4, 0.8)


def test_runs_that_start_from_scratch_halt_even_with_no_label():
    log = fit((0.5, 0.6, 0.7)) + fit((0.45, 0.7, 0.9))
    assert halt("val_acc", log)[0] == "SeveralFolds"
    assert curve("val_acc", log + "mean val_acc: 0.8\n", scoring="last")[-1] == (7, 0.8)


@pytest.mark.parametrize("max_steps", [None, 3])
@pytest.mark.parametrize(
    "training", [epochs("epoch {n}/3 acc={v}"), epochs("Epoch {n}\nacc={v}"), epochs("[val] epoch {n} acc={v}")]
)
@pytest.mark.parametrize("late", ["acc=0.65", "Final acc: 0.65", "Loaded best.pt\nacc=0.65", "Loaded model, acc=0.65"])
def test_a_final_evaluation_halts_until_the_scoring_is_last(training, late, max_steps):
    reason, message = halt("acc", training + late, maxSteps=max_steps)
    assert reason == "FinalEvaluation" and "acc=0.7" in message and late.splitlines()[-1] in message
    assert curve("acc", training + late, scoring="last", maxSteps=max_steps)[-1] == (max_steps or 4, 0.65)


@pytest.mark.parametrize(
    "template",
    [
        "epoch {n} plain acc={v}\nepoch {n} ema acc=0.9{n}",
        "epoch {n} acc={v}\nacc=0.9{n}",
        "cifar acc={v}\nsvhn acc=0.9{n}",
        "[{n}]\tvalid_0's acc: {v}\tvalid_1's acc: 0.9{n}",
        "Epoch {n}\nTest: [2/2] acc: 0.40 ({v})\nTest (EMA): [2/2] acc: 0.40 (0.9{n})",
    ],
)
def test_two_series_halt_and_each_pattern_in_the_message_picks_one(template):
    reason, message = halt("acc", epochs(template))
    first, second = (each.replace("''", "'") for each in re.findall(r"to '(.+?)' for the", message))
    assert reason == "AmbiguousMetric"
    assert curve("acc", epochs(template), pattern=first) == RISING
    assert curve("acc", epochs(template), pattern=second) == [(1, 0.91), (2, 0.92), (3, 0.93)]


def test_a_mean_after_values_with_no_label_halts_even_if_it_equals_the_last():
    assert halt("acc", epochs("acc={v}", (0.5, 0.7, 0.6)) + "mean acc=0.6\n")[0] == "FinalEvaluation"


def test_boosting_runs_of_different_lengths_that_each_start_from_scratch_halt():
    log = epochs("[{n}] loss:{v}", (0.9, 0.5, 0.3), 0) + epochs("[{n}] loss:{v}", (0.91, 0.5, 0.3, 0.2), 0)
    assert halt("loss", log)[0] == "SeveralFolds"


def test_values_for_parts_of_the_data_halt():
    assert halt("val_acc", epochs("rank {n} epoch 1 val_acc={v}"))[0] == "AmbiguousMetric"


def test_batches_by_step_beside_a_summary_by_epoch_halt():
    assert halt("loss", epochs("step {n}1 loss=9\nstep {n}2 loss=9\nepoch {n} loss={v}"))[0] == "AmbiguousMetric"


def test_a_best_value_that_was_reported_before_its_step_was_over_halts():
    assert halt("acc", epochs("Epoch {n}\nacc=0.99\nacc={v}"), slowly=True)[0] == "AmbiguousMetric"


def test_a_named_counter_that_appears_late_may_start_again():
    log = "[1/2] acc=0.1\n[2/2] acc=0.2\nstep 5\n[1/2] acc=0.3\nstep 1\n[1/2] acc=0.4\n"
    assert [value for _, value in curve("acc", log, stepName="step")][-2:] == [0.3, 0.4]


def test_the_guides_formats_are_read_as_it_says():
    guide = (Path(__file__).parents[3] / "docs/tasks/output.md").read_text()
    formats = re.findall(r"^\| `(.+)` \| `(.+)` \| (\d+) \| ([\d.]+) \|$", guide, re.MULTILINE)
    assert len(formats) == 11
    for line, metric, step, value in formats:
        assert curve(metric, line) == [(int(step), float(value))]


def test_rare_validation_under_the_training_metrics_name_halts():
    log = epochs("[train] epoch {n} acc={v}") + "[val] acc=0.4\n[train] epoch 4 acc=0.8\n"
    assert halt("acc", log)[0] == "AmbiguousMetric"


def test_a_pattern_that_captures_nothing_is_named_as_the_cause():
    reading = read("acc", "score 0.5\n", pattern=r"score (\d*?)")
    assert not reading.reports and "matched 'score 0.5', but its group captured no number" in reading.missing.message


def test_a_pattern_cannot_cut_a_number_short():
    assert curve("loss", "got 2.5e-05\n", pattern=r"got ([\d.]+)") == [(1, 2.5e-05)]


@pytest.mark.parametrize("log", ["epoch 1 acc=0.5\n", "acc=0.5\n", "Epoch 1/9\n9/9 - acc: 0.5\n"])
def test_a_whole_step_counts_when_the_script_then_crashes(log):
    reading = Reading("acc")
    reading.feed(log)
    assert reading.finish(completed=False) == [(1, 0.5)]


def test_a_report_has_the_line_that_it_was_read_from():
    assert read("acc", "epoch  acc\n1      0.5\n").reports[0]["line"] == "1 0.5"
    line = read("acc", f"{'padding=1 ' * 99}acc=0.5 {'padding=1 ' * 99}").reports[0]["line"]
    assert len(line) == 200 and line.endswith("acc=0.5")


def test_the_reader_knows_when_the_announced_epochs_are_done():
    reading, ends = Reading("val_acc"), []
    for line in (fit((0.5, 0.6)) + "Epoch 1/5\n").splitlines(keepends=True):
        reading.feed(line)
        ends.append(reading.reader.at_end)
    assert ends == [False, False, False, True, False]
