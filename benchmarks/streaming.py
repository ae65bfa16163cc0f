"""Fits 8 GB of float32 with the command, in an address space that the operating system caps at 1 GiB.

    python streaming.py DIR [make] [fit] [speed] [bits] [-k 64] [--command kentroid]

`make` writes the files into DIR. `fit` is the default fit, with labels written out. `speed` times one pass, as the
difference between fits of 1 and 4 iterations, beside reading the files and beside the same work in memory.
`bits` compares a streamed fit from given centers with one in memory, so it needs 13 GB. Linux only.
"""

import argparse
import json
import os
import resource
import subprocess
import time
from pathlib import Path

import numpy as np

from kentroid import KMeans
from timing import median_seconds

FILES, ROWS, COLS, CAP = 8, 1_953_125, 128, 1 << 30


def files(args: argparse.Namespace) -> list[Path]:
    return [args.folder / f"part{i}.npy" for i in range(FILES)]


def make(args: argparse.Namespace) -> None:
    args.folder.mkdir(exist_ok=True)
    rng = np.random.default_rng(0)
    centers = rng.random((200, COLS), np.float32)
    for path in files(args):
        rows = rng.random((ROWS, COLS), np.float32)
        for block in np.array_split(rows, 500):
            block += centers[rng.integers(len(centers), size=len(block))]
        np.save(path, rows)


def start(args: argparse.Namespace) -> np.ndarray:
    centers = np.array(np.load(files(args)[0], mmap_mode="r")[: args.k])
    np.save(args.folder / "start.npy", centers)
    return centers


def run(args: argparse.Namespace, *options: object) -> tuple[dict, float, int]:
    """The command's summary, its seconds and its peak resident bytes."""
    line = [args.command, "fit", *files(args), "-k", args.k, "--memory", "1G", "--json", *options]
    began = time.perf_counter()
    child = subprocess.Popen(
        list(map(str, line)),
        stdout=subprocess.PIPE,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP)),
    )
    output, (_, status, usage) = child.stdout.read(), os.wait4(child.pid, 0)
    assert status == 0, f"the command ended with status {status}"
    return json.loads(output), time.perf_counter() - began, 1024 * usage.ru_maxrss


def from_start(args: argparse.Namespace, iterations: int, *options: object) -> tuple[dict, float, int]:
    return run(args, "--init", args.folder / "start.npy", "--max-iter", iterations, "--tol", 0, *options)


def fit(args: argparse.Namespace) -> None:
    summary, seconds, peak = run(args, "-o", args.folder / "labels.npy")
    print(f"{summary['rows']:,} rows, {summary['iterations']} iterations, {seconds:.1f} s, peak {peak >> 20} MiB")


def speed(args: argparse.Namespace) -> None:
    def read() -> None:
        buffer = bytearray(8 << 20)
        for path in files(args):
            with path.open("rb", buffering=0) as file:
                while file.readinto(buffer):
                    pass

    model, rows = KMeans(args.k, init=start(args), max_iter=1), np.load(files(args)[0])
    model.fit(rows[:10_000])
    reading, labeling = median_seconds(read, 2), FILES * median_seconds(lambda: model.predict(rows), 1)
    streamed = (from_start(args, 4)[1] - from_start(args, 1)[1]) / 3
    share = max(reading, labeling) / streamed
    print(f"a pass {streamed:.2f} s, reading {reading:.2f} s, labeling in memory {labeling:.2f} s: {share:.0%}")


def bits(args: argparse.Namespace) -> None:
    model = KMeans(args.k, init=start(args), max_iter=3, tol=0)
    summary = from_start(args, 3, "-o", args.folder / "labels.npy")[0]
    model.fit(np.concatenate([np.load(path, mmap_mode="r") for path in files(args)]))
    assert summary["inertia"] == model.inertia_
    assert np.array_equal(np.load(args.folder / "labels.npy"), model.labels_)
    assert np.array_equal(np.float32(summary["centers"]), model.cluster_centers_)
    print("the same centers, labels and inertia")


def main() -> None:
    steps = {step.__name__: step for step in (make, fit, speed, bits)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("steps", nargs="+", choices=steps)
    parser.add_argument("-k", type=int, default=64)
    parser.add_argument("--command", default="kentroid")
    args = parser.parse_args()
    for step in args.steps:
        steps[step](args)


if __name__ == "__main__":
    main()
