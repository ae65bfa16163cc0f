"""How often one k-means run finds five plain clusters, and what a miss looks like.

    python examples/five_blobs.py [PICTURE]

The rows are scikit-learn's make_blobs(centers=5, random_state=20, cluster_std=1).
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib import pyplot

from kentroid import KMeans, plot

SEEDS = 200
METHODS = {
    "random": {"effort": "textbook", "init": "random", "n_init": 1},
    "k-means++": {"effort": "textbook", "init": "k-means++"},
    "farthest": {"effort": "textbook", "init": "farthest"},
    "random, n_init=10": {"effort": "textbook", "init": "random", "n_init": 10},
    "k-means++, n_init=10": {"effort": "textbook", "init": "k-means++", "n_init": 10},
    "the default": {},
}


def fits(rows: np.ndarray) -> dict[str, list[KMeans]]:
    return {
        name: [KMeans(5, random_state=seed, **options).fit(rows) for seed in range(SEEDS)]
        for name, options in METHODS.items()
    }


def share_at_optimum(runs: dict[str, list[KMeans]]) -> dict[str, float]:
    best = min(model.inertia_ for models in runs.values() for model in models)
    return {name: np.mean([model.inertia_ < best * 1.0001 for model in models]) for name, models in runs.items()}


def main(picture: str = "five_blobs.png") -> None:
    rows = np.loadtxt(Path(__file__).with_suffix(".csv"), delimiter=",", skiprows=1)
    # Among 100 rows an outlier deserves a center. With each row there 20 times, it does not.
    with_outliers = np.r_[np.repeat(rows, 20, axis=0), [[30, 30], [-35, 20]]]
    runs = fits(rows)
    clean, spoiled = share_at_optimum(runs), share_at_optimum(fits(with_outliers))
    print(f"Share of {SEEDS} seeds that reach the lowest inertia\n")
    print(f"{'':22}{'five blobs':>12}{'with two outliers':>20}")
    for name in METHODS:
        print(f"{name:22}{clean[name]:12.1%}{spoiled[name]:20.1%}")

    unlucky = sorted(runs["random"], key=lambda model: model.inertia_)[SEEDS * 3 // 4]
    figure, axes = pyplot.subplots(1, 2, figsize=(9, 4), sharey=True, layout="constrained")
    shown = {"An unlucky random start": unlucky, "The default": runs["the default"][0]}
    for ax, (title, model) in zip(axes, shown.items(), strict=True):
        plot.clusters(model, rows, ax=ax).set(title=f"{title}: inertia {model.inertia_:.4f}", xlabel="x", ylabel="y")
    figure.savefig(picture)
    print(f"\nDrew {picture}")


if __name__ == "__main__":
    main(*sys.argv[1:])
