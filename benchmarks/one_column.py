"""The exact fit of one column, beside the `ckmeans` package.

python one_column.py [ROWS [K]]
"""

import sys

import ckmeans
import numpy as np

from kentroid import KMeans
from timing import median_seconds


def race(name: str, x: np.ndarray, k: int) -> None:
    fits, groups = [], []
    ours = median_seconds(lambda: fits.append(KMeans(k).fit(x[:, None])), 1)
    theirs = median_seconds(lambda: groups.append(ckmeans.ckmeans(x, k)), 1)
    optimum = sum(len(group) * np.var(group) for group in groups[0])
    gap = fits[0].inertia_ / optimum - 1
    print(f"{name:10} kentroid {ours:.3f} s  ckmeans {theirs:.3f} s  {theirs / ours:.1f}x  inertia {gap:+.1e}")


if __name__ == "__main__":
    rows, k = [*map(int, sys.argv[1:]), *(1_000_000, 16)[len(sys.argv) - 1 :]]
    rng = np.random.default_rng(0)
    for draw in rng.standard_normal, rng.uniform, rng.lognormal:
        race(draw.__name__.removeprefix("standard_"), draw(size=rows), k)
