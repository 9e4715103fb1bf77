"""The CPU time that the agent's reader takes for 100 MB of a script's output: `python -m benchmarks.output`."""

import random
import time
from collections.abc import Callable

from hypersweep.agent.loop import Loop
from hypersweep.agent.output.missing_objective import MissingObjective
from hypersweep.agent.output.reader import Reader
from hypersweep.agent.protocol.orders import parse_orders

_CHUNK = 2**16
_DRAW = random.Random(0).random

# What comes between two values of the objective: a line, how many of them, and how many MB are read.
_LOGS: dict[str, tuple[Callable[[int, int], str], int, int]] = {
    "10,000 lines of a server's log": (
        lambda _, n: f"request id={_DRAW().hex()} took={n}ms status: 200\n",
        10_000,
        100,
    ),
    "1,000 lines of training loss": (lambda _, n: f"step {n} train loss={_DRAW():.4f} lr=0.001\n", 1000, 100),
    "1,000 drawings of a progress bar": (
        lambda _, n: f"\r 9%|█  | {n}/1000 [00:01<00:09, loss={_DRAW():.3f}]",
        1000,
        100,
    ),
    "1,000 lines that name the epoch": (lambda epoch, n: f"epoch {epoch} batch {n} loss={_DRAW():.4f}\n", 1000, 1),
    "Nothing": (lambda *_: "", 0, 1),
}


def _log(line: Callable[[int, int], str], count: int, megabytes: int) -> bytes:
    log, epoch = bytearray(), 0
    while len(log) < megabytes * 10**6:
        epoch += 1
        log += "".join([*(line(epoch, n) for n in range(count)), f"\nepoch {epoch} val_acc={_DRAW():.4f}\n"]).encode()
    return bytes(log)


def _ignore(*_: object) -> None:
    pass


def main() -> None:
    settings = parse_orders({"protocol": 1, "revision": 0, "settings": {"metric": "val_acc"}}).settings
    for name, shape in _LOGS.items():
        log = _log(*shape)
        reader = Reader(Loop(), settings, None, MissingObjective("val_acc", None, [], _ignore, _ignore), _ignore, print)
        began = time.process_time()
        for start in range(0, len(log), _CHUNK):
            reader.on_output(log[start : start + _CHUNK])
        print(f"{name:<36}{(time.process_time() - began) * 10**8 / len(log):7.1f} s")


if __name__ == "__main__":
    main()
