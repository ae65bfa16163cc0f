"""Looks for cliffs: the `same` track over a grid of shapes, on synthetic data. Not for Windows.

    python sweep.py                                       # the whole grid
    python sweep.py -n 100 10000 -d 1 64 --types float32  # a part of it
    python sweep.py --cells 20 --seed 7 --work 1e9        # 20 random cells, on other data

A cell is run where k <= n, the input is under 2 GB and n x d x k is at most --work. `ratio` is the
fastest peer's time over Kentroid's. A slow peer is stopped, and counts as taking the time that it had (`>`).
The worst cells are listed again at the end.
"""

import argparse
import itertools
import multiprocessing
import statistics
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np

from contenders import CONTENDERS, OURS
from race import give_peers_their_best_blas, start_centers
from timing import median_seconds


def synthetic(kind: str, n: int, d: int, dtype: str, seed: int) -> np.ndarray:
    """`blobs`: 40 overlapping clusters of unequal size and spread. `noise`: one Gaussian, where bounds help least."""
    rng = np.random.default_rng([seed, n, d])
    x = rng.standard_normal((n, d), np.dtype(dtype))
    if kind == "blobs":
        which = rng.choice(40, n, p=rng.dirichlet(np.full(40, 1.5)))
        x *= rng.uniform(0.5, 3, (40, 1)).astype(dtype)[which]
        x += rng.normal(0, 2, (40, d)).astype(dtype)[which]
    return x


def timed(run: Callable, x: np.ndarray, start: np.ndarray, budget: float, limit: float | None) -> float | None:
    """The median seconds of a run, or None past `limit`. A fork can be stopped, and its threads end with it."""

    def work() -> None:
        warm_up = synthetic("noise", 2000, x.shape[1] % 100 + 1, x.dtype.name, 0)
        run(warm_up, 8, warm_up[:8], 0)
        theirs.send("warm")
        theirs.send(median_seconds(partial(run, x, len(start), start, 0), budget, settle=False))

    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    theirs.close()
    try:
        ours.recv()
        return ours.recv() if ours.poll(limit and limit + budget) else None
    finally:
        child.kill()
        child.join()


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("-n", type=int, nargs="+", default=[100, 1000, 10_000, 100_000, 2_000_000])
    parser.add_argument("-d", type=int, nargs="+", default=[1, 2, 5, 16, 64, 300, 1536])
    parser.add_argument("-k", type=int, nargs="+", default=[2, 10, 64, 1000, 16_384])
    parser.add_argument("--types", nargs="+", choices=["float32", "float64"], default=["float32", "float64"])
    parser.add_argument("--data", choices=["blobs", "noise"], default="blobs")
    parser.add_argument("--peers", nargs="+", choices=CONTENDERS["same"], default=["sklearn", "intelex", "faiss"])
    parser.add_argument("--work", type=float, default=1e11, help="the largest n x d x k")
    parser.add_argument("--cells", type=int, help="run only this many cells, picked at random")
    parser.add_argument("--seed", type=int, default=0, help="of the data and the picked cells")
    parser.add_argument("--budget", type=float, default=0.1, help="seconds of repeats per contender and cell")
    parser.add_argument(
        "--stop", type=float, default=2, help="stop a peer at this many times Kentroid's time, or 0.5 s"
    )
    return parser.parse_args()


def main() -> None:
    args = arguments()
    warnings.simplefilter("ignore")
    give_peers_their_best_blas()
    cells = [
        (n, d, k, dtype)
        for n, d, k, dtype in itertools.product(args.n, args.d, args.k, args.types)
        if k <= n and n * d * np.dtype(dtype).itemsize < 2e9 and n * d * k <= args.work
    ]
    if args.cells:
        cells = [cells[i] for i in sorted(np.random.default_rng(args.seed).permutation(len(cells))[: args.cells])]
    runs = {name: CONTENDERS["same"][name]() for name in [OURS, *args.peers]}
    lines = []
    for n, d, k, dtype in cells:
        x = synthetic(args.data, n, d, dtype, args.seed)
        start = start_centers(x, k)
        seconds = {OURS: timed(runs[OURS], x, start, args.budget, None)}
        limit = max(args.stop * seconds[OURS], 0.5)
        seconds |= {name: timed(runs[name], x, start, args.budget, limit) for name in args.peers}
        ratio = min(seconds[name] or limit for name in args.peers) / seconds[OURS]
        times = "  ".join(f"{name} {' ' if s else '>'}{(s or limit) * 1e3:9.3f} ms" for name, s in seconds.items())
        lines.append((ratio, f"n={n:<8} d={d:<5} k={k:<6} {dtype}  ratio {ratio:6.2f}  {times}"))
        print(lines[-1][1], flush=True)
    if lines:
        print("\nWorst:", *(line for _, line in sorted(lines)[:5]), sep="\n")
        slower, mean = sum(r < 1 for r, _ in lines), statistics.geometric_mean(r for r, _ in lines)
        print(f"{len(lines)} cells, {slower} slower than a peer, geometric mean {mean:.2f}x")


if __name__ == "__main__":
    main()
