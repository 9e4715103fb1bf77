"""Knows nothing of HyperSweep: it takes flags, prints its score and saves in the folder that it is given."""

import argparse
import json
import time
from pathlib import Path

import gate

parser = argparse.ArgumentParser()
parser.add_argument("--x", type=float)
parser.add_argument("--out", type=Path)
args = parser.parse_args()

for epoch, progress in enumerate([0.5, 0.75, 1.0], 1):
    gate.wait()
    time.sleep(0.1)
    (args.out / "model.json").write_text(json.dumps({"trained": epoch, "score": args.x * progress}))
    print(f"epoch {epoch} score={args.x * progress!r} trained={epoch}")
