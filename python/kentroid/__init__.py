"""Fast, exact k-means whose clusters hold from run to run, with scikit-learn's interface."""

from importlib import import_module
from typing import TYPE_CHECKING

from kentroid._native import VERSION as __version__

if TYPE_CHECKING:
    from kentroid import plot as plot
    from kentroid._bisecting import BisectingKMeans
    from kentroid._choose import Choice, Score, choose_k
    from kentroid._functions import fit_many, k_means, kmeans_plusplus
    from kentroid._kmeans import KMeans
    from kentroid._load import load
    from kentroid._minibatch import MiniBatchKMeans

# Names are imported on first use: the command shares this package, and scikit-learn takes a second to load.
_HOMES = {
    "BisectingKMeans": "_bisecting",
    "Choice": "_choose",
    "KMeans": "_kmeans",
    "MiniBatchKMeans": "_minibatch",
    "Score": "_choose",
    "choose_k": "_choose",
    "fit_many": "_functions",
    "k_means": "_functions",
    "kmeans_plusplus": "_functions",
    "load": "_load",
}
__all__ = [
    "BisectingKMeans",
    "Choice",
    "KMeans",
    "MiniBatchKMeans",
    "Score",
    "__version__",
    "choose_k",
    "fit_many",
    "k_means",
    "kmeans_plusplus",
    "load",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in ("dask", "plot"):
            return import_module(f"kentroid.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'kentroid' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"kentroid.{_HOMES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "plot"]
