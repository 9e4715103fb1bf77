"""An ordinary training script, which knows nothing of HyperSweep: it fits a line by gradient descent."""

import argparse
import time

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.1)
parser.add_argument("--batch", type=int, default=8)
parser.add_argument("--epochs", type=int, default=10)
args = parser.parse_args()

points = [(i / args.batch, 3 * i / args.batch) for i in range(args.batch)]
slope = 0.0
for epoch in range(1, args.epochs + 1):
    for done in range(0, 101, 25):
        print(f"\r{done:3d}%|{'#' * (done // 10):10}|", end="")
        time.sleep(0.05)
    slope -= args.lr * sum(2 * (slope * x - y) * x for x, y in points) / len(points)
    print(f"\nepoch {epoch} val_loss={(slope - 3) ** 2:.6f}")
