import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.agent.output.reading import Reading, curve, read


@pytest.mark.parametrize(
    ("metric", "line", "value"),
    [
        ("loss", "loss=-3.2e-06", -3.2e-06),
        ("loss", "loss = 417.25", 417.25),
        ("loss", "loss: .5", 0.5),
        ("loss", "loss=2E+8", 2e8),
        ("loss", "loss=1.e-3", 1e-3),
        ("loss", "The final result is loss=0.25.", 0.25),
        ("loss", "loss=1,acc=2", 1),
        ("loss", "loss: 1,234.5", 1234.5),
        ("loss", "loss=-inf", -math.inf),
        ("loss", "loss=np.float32(0.25)", 0.25),
        ("loss", "loss: tensor(0.25, device='cuda:0', grad_fn=<NllLossBackward0>)", 0.25),
        ("loss", "loss=tensor([0.25])", 0.25),
        ("loss", "\x1b[32mloss\x1b[0m=\x1b[1m0.25\x1b[0m", 0.25),
        ("loss", "2030-01-31T08:00:00Z INFO:root:loss=0.25", 0.25),
        ("loss", "\ufeffloss=0.25\r", 0.25),
        ("loss", '{"time": "12:30:05", "loss": 0.25}', 0.25),
        ("loss", '{"loss": "0.25"}', 0.25),
        ("loss", '{"metrics": {"loss": 0.25}}', 0.25),
        ("eval_loss", "{'eval_loss': '0.25', 'eval_runtime': '1.5'}", 0.25),
        ("acc", "acc: 91.5%", 91.5),
        ("Accuracy", "Test set: Average loss: 0.0400, Accuracy: 9900/10000 (99%)", 0.99),
        ("val/loss", "train/loss=1 val/loss=0.25 best_val/loss=3", 0.25),
        ("AP[iou=0.75]", "AP[iou=0.5]=0.9 AP[iou=0.75]=0.25", 0.25),
        ("Test Loss", "Train Loss: 1.0, Test Loss: 0.25", 0.25),
        ("mean squared error", "mean squared error: 0.25", 0.25),
        ("val loss", "train loss 1.5, val loss 0.25", 0.25),
        ("Acc@1", " * Acc@1 76.130 Acc@5 92.862", 76.13),
        ("Validation-accuracy", "Train-accuracy=1 Validation-accuracy=0.25", 0.25),
        ("précision", '{"pr\\u00e9cision": 0.25}', 0.25),
        ("loss", "val loss: 1.0 loss: 0.25 val_loss: 2", 0.25),
    ],
)
def test_a_value_is_read_exactly(metric, line, value):
    assert curve(metric, line + "\n") == [(1, value)]


def test_nan_is_a_value():
    [(_, value)] = curve("loss", "loss: nan\n")
    assert math.isnan(value)


@pytest.mark.parametrize(
    "line",
    [
        "train/loss=1",
        "val_loss=1",
        "val-loss=1",
        "val loss: 1",
        "loss_scale=1",
        "loss=info",
        "loss: 1.2.3",
        "loss=[1, 2]",
    ],
)
def test_other_names_and_other_values_are_not_the_objective(line):
    assert curve("loss", line + "\n") == []


KERAS_2 = (
    "Epoch {0}/2\n\r 1/50 [..............................] - ETA: 9s - loss: 9.0000\b\b\b\b\r"
    "50/50 [==============================] - 1s 2ms/step - loss: 0.{0}000 - val_loss: 1.{0}000\n"
)
KERAS_3 = (
    "Epoch {0}/2\n\r\x1b[1m50/50\x1b[0m \x1b[32m━━━━\x1b[0m \x1b[1m0s\x1b[0m 2ms/step - loss: 9.0000\b\b\b\r"
    "\x1b[1m50/50\x1b[0m \x1b[32m━━━━\x1b[0m \x1b[1m1s\x1b[0m 3ms/step - loss: 0.{0}000 - val_loss: 1.{0}000\n"
)
LIGHTNING = (
    "\rEpoch {0}:  10%|█  | 5/50 [00:01<00:09, 5it/s, loss=9]\rEpoch {0}: 100%|███| 50/50 [00:09<00:00, loss=0.{1}]"
)


@pytest.mark.parametrize(
    "output",
    [
        "epoch 1 loss=0.1\nepoch 2 loss=0.2\n",
        "epoch 0 loss=0.1\r\nepoch 1 loss=0.2\r\n",
        "Epoch [1/2], loss: 0.1\nEpoch [2/2], loss: 0.2",
        "Epoch: 001 | loss: 0.1\nEpoch: 002 | loss: 0.2\nBest loss=0.0 at epoch 1\n",
        "loss=0.1\nloss=0.2\n",
        "Before training: loss=9\nepoch 1 loss=0.1\nepoch 2 loss=0.2\n",
        "step 1 loss=0.1\nstep 2 loss=0.2\n",
        "Namespace(epoch=90, step=5)\nloss=0.1\nloss=0.2\n",
        "Epoch 1/2\n-----\nloss: 9\nloss: 0.1\nEpoch 2/2\n-----\nloss: 9\nloss: 0.2\n",
        "epoch 1 [10/20] loss=9\nepoch 1 [20/20] loss=0.1\nepoch 2 [10/20] loss=9\nepoch 2 [20/20] loss=0.2\n",
        "epoch 0 step 7 loss=9\nepoch 0 step 8 loss=0.1\nepoch 1 step 9 loss=9\nepoch 1 step 10 loss=0.2\n",
        "epoch 1 loss=0.1\nepoch 1 loss=0.1\nepoch 2 loss=0.2\nepoch 2 loss=0.2\n",
        "{'loss': 9, 'epoch': 0.0}\n{'loss': 9, 'epoch': 0.5}\n{'loss': 0.1, 'epoch': 1.0}\n"
        "{'loss': 0.2, 'epoch': 1.9}\n",
        "{'loss': '9', 'eval_runtime': '1', 'epoch': 0}\n{'loss': '0.1', 'epoch': '1'}\n"
        "{'loss': '0.2', 'epoch': '2'}\n",
        '{"epoch": 1, "step": 50, "loss": 0.1}\n{"epoch": 2, "step": 100, "loss": 0.2}\n',
        "".join(f"\r 50%|█ | 1/2 [00:01<00:01, 1.0it/s, loss=9]epoch {n} loss=0.{n}\n" for n in (1, 2)),
        "".join(f"\rEpochs: {50 * n}%|█ | {n}/2 [00:01<00:01, 1.0it/s, loss=0.{n}]" for n in (0, 1, 2)),
        "".join(f"\r 50%|█ | 1/2 [1it/s, loss=9]\r100%|██| 2/2 [1it/s, loss=0.{n}]\n" for n in (1, 2)),
        KERAS_2.format(1) + KERAS_2.format(2),
        KERAS_3.format(1) + KERAS_3.format(2),
        LIGHTNING.format(0, 1) + LIGHTNING.format(1, 2),
    ],
)
def test_each_step_gets_its_last_value_however_the_output_is_cut(output):
    assert curve("loss", output) == [(1, 0.1), (2, 0.2)]
    reading = Reading("loss")
    for byte in output.encode():
        reading.feed(bytes([byte]))
    assert reading.finish() == [(1, 0.1), (2, 0.2)]


def test_a_value_a_step_is_reported_without_waiting_for_the_next_step():
    reading = Reading("val_loss")
    assert reading.feed(KERAS_3.format(1) + KERAS_3.format(2)) == [(1, 1.1), (2, 1.2)]
    assert reading.reports[0]["metrics"] == {"loss": 0.1, "val_loss": 1.1}


def test_the_first_value_is_reported_once_nothing_follows_it():
    reading = Reading("loss")
    reading.feed("epoch 1 loss=0.1\n")
    reading.loop.run_once()
    assert reading.feed("") == [(1, 0.1)]


def test_a_step_that_a_crash_broke_off_has_no_result():
    reading = Reading("loss")
    reading.feed("epoch 1 batch 1 loss=9\nepoch 1 batch 2 loss=0.1\nepoch 2 batch 1 loss=9\n")
    assert reading.finish(completed=False) == [(1, 0.1)]


def test_rare_validation_keeps_its_epochs():
    output = "".join(f"Epoch {n}/20\nloss=1\n" + (f"val_loss={n}\n" if n % 10 == 0 else "") for n in range(1, 21))
    assert curve("val_loss", output) == [(10, 10), (20, 20)]


@pytest.mark.parametrize(
    ("output", "options", "expected"),
    [
        ("loss=9 got 0.5 today\n", {"pattern": r"got (\S+)"}, [(1, 0.5)]),
        ("{metricName: loss, metricValue: 0.5}\n", {"pattern": r"Name: (\w+), metricValue: ([\d.]+)"}, [(1, 0.5)]),
        ("epoch 1 round 3 loss=0.5\nepoch 1 round 4 loss=0.4\n", {"stepName": "round"}, [(3, 0.5), (4, 0.4)]),
        ("Round 1\nloss=9\nloss=0.5\nRound 2\nloss=0.4\n", {"stepName": "Round"}, [(1, 0.5), (2, 0.4)]),
        ("epoch 1 step=10 loss=0.5\nepoch 1 step=20 loss=0.4\n", {"stepName": "step"}, [(10, 0.5), (20, 0.4)]),
    ],
)
def test_a_custom_pattern_or_step_name_replaces_the_usual_ones(output, options, expected):
    assert curve("loss", output, **options) == expected


def test_a_flood_of_other_lines_hides_no_value():
    noise = "request id=17 took=3ms status: 200\n" * 20_000
    assert curve("loss", f"epoch 1 loss=0.1\n{noise}epoch 2 loss=0.2\n") == [(1, 0.1), (2, 0.2)]


WORDS = [
    "epoch",
    "step",
    "loss",
    "=",
    ": ",
    " ",
    "0",
    "1",
    "7",
    ".",
    "/",
    "e9",
    "-",
    "\n",
    "\r",
    '{"',
    '"',
    "}",
    "%|",
    "[",
]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*WORDS, "\nepoch ", " loss=1\n"]), max_size=60))
def test_steps_are_whole_and_rise_whatever_is_printed(words):
    steps = [step for step, _ in read("loss", "".join(words)).feed("")]
    assert all(type(step) is int and step >= 1 for step in steps)
    assert steps == sorted(set(steps))
