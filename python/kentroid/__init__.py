"""Fast, exact k-means whose clusters hold from run to run, with scikit-learn's interface."""

from importlib import import_module
from typing import TYPE_CHECKING

from kentroid._native import VERSION as __version__

if TYPE_CHECKING:
    from kentroid import plot as plot
    from kentroid._functions import k_means as k_means
    from kentroid._functions import kmeans_plusplus as kmeans_plusplus
    from kentroid._kmeans import KMeans as KMeans

# Names are imported on first use: the command shares this package, and scikit-learn takes a second to load.
_HOMES = {
    "KMeans": "_kmeans",
    "k_means": "_functions",
    "kmeans_plusplus": "_functions",
}
__all__ = ["KMeans", "__version__", "k_means", "kmeans_plusplus"]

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
