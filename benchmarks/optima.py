"""How close a default fit comes to the best solutions known, and how long it takes.

    python optima.py --data DIR kentroid kentroid-best sklearn sklearn-x10 bkmeans [--each]

`gap` is the mean inertia above DIR/best_known.csv over its instances. `found` is the share of runs
on the labeled benchmark sets that put exactly one center in every true cluster (centroid index 0).
README.md gives the layout of DIR and the sources of the data.
"""

import argparse
import csv
import time
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from contenders import CONTENDERS
from race import inertia

LABELED = "s1 s2 s3 s4 a1 a2 a3 birch1 birch2 unbalance d31 dim032".split()


def points(data: Path, name: str) -> np.ndarray:
    return np.load(data / "points" / f"{name}.npz")["x"].astype(float)


def gaps(fit: Callable, data: Path) -> Iterable[tuple[str, float, float]]:
    """(instance, relative gap, seconds) for each row of the table of best known solutions."""
    for seed, row in enumerate(csv.DictReader((data / "best_known.csv").read_text().splitlines())):
        x = points(data, row["instance"])
        began = time.perf_counter()
        centers = fit(x, int(row["k"]), None, seed)
        seconds = time.perf_counter() - began
        yield f"{row['instance']}:{row['k']}", inertia(x, centers) / float(row["best"]) - 1, seconds


def finds_every_cluster(fit: Callable, data: Path, name: str, seed: int) -> bool:
    x, labels = points(data, name), np.load(data / "points" / f"{name}.npz")["labels"]
    truth = np.array([x[labels == c].mean(0) for c in np.unique(labels)])
    apart = np.linalg.norm(truth[:, None] - fit(x, len(truth), None, seed), axis=2)
    return len(set(apart.argmin(0))) == len(set(apart.argmin(1))) == len(truth)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("contenders", nargs="+", choices=CONTENDERS["default"])
    parser.add_argument("--data", type=Path, required=True, help="the folder with points/ and best_known.csv")
    parser.add_argument("--each", action="store_true", help="print every instance")
    parser.add_argument("--seeds", type=int, default=10, help="runs per labeled set")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in args.contenders:
        fit = CONTENDERS["default"][name]()
        instances, gap, seconds = zip(*gaps(fit, args.data), strict=True)
        if args.each:
            for i, g, s in zip(instances, gap, seconds, strict=True):
                print(f"  {i:24} {g:8.3%} {s:8.3f} s")
        found = np.mean([finds_every_cluster(fit, args.data, s, i) for s in LABELED for i in range(args.seeds)])
        print(
            f"{name:14} gap {np.mean(gap):.3%}  worst {max(gap):.2%}  lowest {min(gap):.3%}  "
            f"within 0.01% {sum(g < 1e-4 for g in gap)}/{len(gap)}  {sum(seconds):.1f} s  found {found:.0%}",
            flush=True,
        )


if __name__ == "__main__":
    main()
