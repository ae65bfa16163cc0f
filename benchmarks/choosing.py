"""Whether `choose_k` finds the true k, and its time beside a scikit-learn loop over the same k.

    python choosing.py --data DIR [NAME ...] [--no-peer]
    python choosing.py --clouds

The loop fits each k once, and takes the Calinski-Harabasz score and the silhouette of 2,000 rows.
README.md gives the layout of DIR. `--clouds` counts clear clusters in data that has none, and times a small table.
"""

import argparse
import itertools
import time
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import calinski_harabasz_score, silhouette_score

from kentroid import choose_k
from optima import LABELED, points
from timing import median_seconds


def loop_seconds(x: np.ndarray, ks: list[int]) -> float:
    began = time.perf_counter()
    for k in ks:
        labels = KMeans(k, random_state=0).fit(x).labels_
        if k > 1:
            calinski_harabasz_score(x, labels)
            silhouette_score(x, labels, sample_size=2000, random_state=0)
    return time.perf_counter() - began


def labeled(data: Path, name: str, seeds: int, peer: bool) -> None:
    x, true = points(data, name), len(np.unique(np.load(data / "points" / f"{name}.npz")["labels"]))
    choices = []
    seconds = [median_seconds(lambda: choices.append(choose_k(x, random_state=s)), 0) for s in range(seeds)]  # noqa: B023
    right = sum(choice.k == true and choice.clear_clusters for choice in choices)
    ours, ks = float(np.median(seconds)), [score.k for score in choices[0].scores]
    line = f"{name:10} k = {true:3}  right {right}/{seeds}  {len(ks)} fits  {ours:.3f} s"
    if peer:
        theirs = loop_seconds(x, ks)
        line += f"  scikit-learn {theirs:.2f} s  {theirs / ours:.0f}x"
    print(line, flush=True)


def clouds() -> None:
    rng = np.random.default_rng(0)
    shapes = list(itertools.product([30, 100, 300, 1000, 3000, 10_000], [1, 2, 3, 5, 10, 30])) * 2
    for name, draw in [("uniform", rng.random), ("Gaussian", rng.standard_normal)]:
        clear = [shape for shape in shapes if choose_k(draw(shape), random_state=0).clear_clusters]
        print(f"{name:10} clear clusters in {len(clear)} of {len(shapes)} clouds", *clear, flush=True)
    table = rng.standard_normal((200, 4))
    print(f"200 x 4: {1000 * median_seconds(lambda: choose_k(table, random_state=0), 0.5):.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=LABELED)
    parser.add_argument("--data", type=Path, help="the folder with points/")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--clouds", action="store_true")
    args = parser.parse_args()
    if args.clouds:
        clouds()
    for name in args.names if args.data else []:
        labeled(args.data, name, args.seeds, not args.no_peer)


if __name__ == "__main__":
    main()
