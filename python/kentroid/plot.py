"""Pictures of clusters. They need matplotlib: `pip install "kentroid[plot]"`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from kentroid._arrays import Data, Matrix, as_rows
from kentroid._base import BaseKMeans
from kentroid._choose import Choice

try:
    from matplotlib import colormaps, pyplot
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
except ModuleNotFoundError as error:
    raise ModuleNotFoundError('Plots need matplotlib: pip install "kentroid[plot]"', name=error.name) from error

__all__ = ["clusters", "scores"]

_MOST_NUMBERED_CENTERS = 30


def clusters(
    model: BaseKMeans, X: Data, *, labels: ArrayLike | None = None, ax: Axes | None = None, max_rows: int = 10_000
) -> Axes:
    """Draws the rows of X colored by cluster, with the centers marked, on `ax` or a new figure.

    Above two columns, the axes are the first two principal components. Above `max_rows`, a fixed sample is drawn.
    The colors come from `model.predict`, or from `labels`: pass `model.labels_` to see a fit under size limits.
    """
    native, (X, kept) = model._model(), model._usable_rows(X)
    if labels is not None and np.shape(labels) != kept.shape:
        raise ValueError(f"labels has the shape {np.shape(labels)}, but X has {len(kept)} rows.")
    total = X.shape[0]
    shown = np.sort(np.random.default_rng(0).choice(total, min(total, max_rows), replace=False))
    X = X[shown]
    colors = native.predict(as_rows(X), model.n_threads) if labels is None else np.asarray(labels)[kept][shown]
    X = normalize(X.astype(np.float64)) if model.metric == "cosine" else X.astype(np.float64)
    rows, centers, names = _flatten(X, native.centers, model._column_names())

    ax = ax or pyplot.subplots(layout="constrained")[1]
    palette = colormaps["tab10" if len(centers) <= 10 else "tab20"]
    size = np.clip(20_000 / len(rows), 3, 25)
    ax.scatter(rows[:, 0], rows[:, 1], size, palette(colors % palette.N), alpha=0.7, linewidths=0)
    numbered = len(centers) <= _MOST_NUMBERED_CENTERS
    ax.scatter(
        centers[:, 0], centers[:, 1], 90 if numbered else 25, "black", marker="X", edgecolors="white", linewidths=0.8
    )
    for number, (x, y) in enumerate(centers if numbered else ()):
        ax.annotate(str(number), (x, y), xytext=(6, 6), textcoords="offset points", fontweight="bold")
    # Column names are text, even with dollar signs in them.
    ax.set_xlabel(names[0], parse_math=False)
    ax.set_ylabel(names[1], parse_math=False)
    if X.shape[1] == 1:
        ax.set_yticks([])
    sample = f"{len(rows):,} of " if len(rows) < total else ""
    ax.set_title(f"{len(centers):,} clusters, {sample}{total:,} rows")
    return ax


def scores(choice: Choice) -> Figure:
    """Draws each of `choose_k`'s scores against k, with the choice marked."""
    figure, axes = pyplot.subplots(1, 3, figsize=(11, 3.5), layout="constrained")
    ks, *columns = zip(*choice.scores, strict=True)
    for ax, values, title in zip(axes, columns, ("Inertia", "Calinski-Harabasz", "Silhouette (sampled)"), strict=True):
        ax.plot(ks, values, marker=".")
        ax.axvline(choice.k, color="black", linestyle=":")
        ax.set(title=title, xlabel="k")
        ax.locator_params(axis="x", integer=True)
    figure.suptitle(str(choice))
    return figure


def _flatten(X: Matrix, centers: NDArray[Any], names: list[str] | None) -> tuple[NDArray[Any], NDArray[Any], list[str]]:
    """The rows and centers in a plane, and the names of its axes."""
    n, d = X.shape
    if d > 2 and n > 2:
        pca = PCA(2, random_state=0).fit(X)
        shares = enumerate(np.nan_to_num(pca.explained_variance_ratio_), start=1)
        return pca.transform(X), pca.transform(centers), [f"component {i} ({s:.0%} of variance)" for i, s in shares]
    rows = X[:, :2].toarray() if issparse(X) else X[:, :2]
    names = names or ["column 0", "column 1"]
    if d == 1:  # Spread the rows out, so that their density shows.
        return np.c_[rows, np.random.default_rng(0).uniform(-1, 1, n)], np.c_[centers, 0 * centers], [names[0], ""]
    return rows, centers[:, :2], names
