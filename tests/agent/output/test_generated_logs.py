"""Logs made from a known curve, in random layouts and among lines of noise."""

import random

import pytest

from hypersweep.agent.output import reader
from tests.agent.output.reading import Reading

PREFIXES = ["", "", "2031-05-06 07:08:09,123 INFO ", "05/06 07:08:09 - trainer - ", "[I 07:08:09] ", "INFO:root:"]
EPOCHS = ["epoch {n}", "Epoch {n}/{total}", "Epoch [{n}/{total}]", "epoch: {n:03d}", "[Epoch {n}]", "epoch={n}"]
PAIRS = ["{name}={value}", "{name}: {value}", "{name} = {value}", "{name} {value}", "{name}=tensor({value})"]
NOISE = [
    "",
    "-" * 30,
    "Saving checkpoint to runs/train/last.pt",
    "UserWarning: the loader has 8 workers, but 2/16 cores are free",
    "lr=0.001 momentum: 0.9",
    "GET /health 200 in 3ms",
    "Downloading: 40%|##  | 4/10 [00:01<00:02, 3.1it/s]",
    "memory: 3/16 GiB",
    "New best model saved",
    "time per epoch: 12.5s",
    "patience 2/5",
    "12  45  7",
    "writing to folder 3",
]
OPENINGS = [
    "",
    "Namespace(epochs=9, epoch=90, seed=1, fold=0)\n",
    "Loaded weights of epoch 75 ({name}: 0.9999)\n",
    "Before training: {name}=0.9999\n",
]


def generate(seed):
    """A log, its objective, and the curve that it was made from."""
    pick = random.Random(seed)
    values = sorted(round(pick.uniform(0.1, 0.9), 4) for _ in range(pick.randint(2, 8)))
    layout = pick.choice(["line", "heading", "json", "columns", "box", "phases", "batches", "steps", "rounds", "bare"])
    name = "acc" if layout in ("phases", "batches") else pick.choice(["val_acc", "f1", "mAP50", "eval/top-1"])
    prefix, epoch, pair = pick.choice(PREFIXES), pick.choice(EPOCHS), pick.choice(PAIRS)
    first, gap = pick.randint(0, 1), pick.choice([" ", ", ", " | ", " - ", "\t"])
    split = pick.randint(2, len(values)) if layout in ("line", "heading", "json", "columns") else len(values)
    lines, steps = [], []
    for index, value in enumerate(values):
        n = first + (index if index < split else index - split)
        counter = prefix + epoch.format(n=n, total=split if index < split else len(values) - split)
        loss, ours, decoy = (
            pair.format(name=each, value=f"{number:.4f}")
            for each, number in (("loss", pick.random()), (name, value), (name, pick.uniform(0.9, 1)))
        )
        header = [f"epoch    loss    {name}"] * (n == first)
        printed = {
            "line": [gap.join([counter, loss, ours])],
            "heading": [counter, prefix + loss, prefix + ours],
            "json": [f'{{"{name}": {value}, "loss": 0.5, "epoch": {n}}}'],
            "columns": [*header, f"{n}    0.5000    {value:.4f}"],
            "box": ["+------+", "| loss | 0.5 |", f"| {name} | {value} |", "+------+"],
            "phases": [counter, f"{prefix}[train] {loss}{gap}{decoy}", f"{prefix}[valid] {ours}"],
            "batches": [f"{counter} [{done}/30] {decoy}" for done in (10, 20, 30)] + [f"{counter}{gap}{ours}"],
            "steps": [f"{prefix}step {(index + 1) * 750:,}{gap}{ours}"],
            "rounds": [f"[{index * 10}]\t{ours}"],
            "bare": [prefix + ours],
        }[layout]
        for line in printed:
            lines += [line, *pick.choices(NOISE, k=pick.choice([0, 0, 1, 3, 12]))]
        steps.append({"steps": (index + 1) * 750, "rounds": index * 10 + 1}.get(layout, index + 1))
    log = pick.choice(OPENINGS).format(name=name) + pick.choice(["\n", "\r\n"]).join(lines) + "\n"
    return log.encode(), name, list(zip(steps, values, strict=True))


def outcome(log, name, pieces):
    reading = Reading(name)
    for start in range(0, len(log), pieces):
        reading.feed(log[start : start + pieces])
    return reading.finish(), reading.halts


@pytest.mark.parametrize("count", [300, pytest.param(10_000, marks=pytest.mark.slow)])
def test_the_curve_is_found_or_rarely_refused(count):
    refusals = 0
    for seed in range(count):
        log, name, expected = generate(seed)
        found, halts = outcome(log, name, 1 + seed % 200)
        refusals += bool(halts)
        assert halts or found == expected, (seed, log.decode())
    assert refusals <= count / 50


def test_skipping_lines_in_a_flood_changes_no_result(monkeypatch):
    logs = [generate(seed) for seed in range(100)]
    whole = [outcome(log, name, len(log)) for log, name, _ in logs]
    monkeypatch.setattr(reader, "_OTHER_BYTES_A_SECOND", 1e-9)
    assert [outcome(log, name, 37) for log, name, _ in logs] == whole
