"""Choosing the number of clusters."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from kentroid._arrays import Data, as_rows, as_weights
from kentroid._kmeans import KMeans
from kentroid._parameters import check

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Score(NamedTuple):
    """How well k clusters fit. Higher is better for the last two, which are NaN where they are not defined."""

    k: int
    inertia: float
    calinski_harabasz: float
    silhouette: float


@dataclass(frozen=True)
class Choice:
    """What `choose_k` found."""

    k: int
    """The chosen number of clusters."""
    clear_clusters: bool
    """Whether gaps part the clusters. If not, they are useful segments of one cloud, and k is a convenience."""
    alternatives: list[int]
    """Other values of k that are worth a look."""
    scores: list[Score] = field(repr=False)
    """One for each k that was tried, by rising k."""
    model: KMeans = field(repr=False)
    """The fit with k clusters."""

    def __str__(self) -> str:
        if self.clear_clusters:
            return f"{self.k} clear clusters"
        others = f" Other choices: {', '.join(map(str, self.alternatives))}." if self.alternatives else ""
        return f"No clear clusters. {self.k} segments divide the rows.{others}"

    def plot(self) -> Figure:
        """Draws each score against k, with the choice marked. It needs matplotlib."""
        from kentroid.plot import scores

        return scores(self)


def choose_k(X: Data, ks: Iterable[int] | None = None, *, sample_weight: Data = None, **parameters: Any) -> Choice:
    """Finds how many clusters X has, among `ks` if they are given. The parameters are those of `KMeans`.

    >>> from kentroid import choose_k
    >>> from sklearn.datasets import make_blobs
    >>> print(choose_k(make_blobs(500, centers=5, random_state=20)[0], random_state=0))
    5 clear clusters
    """
    model = KMeans(1, **parameters)
    if not isinstance(model.init, str):
        raise ValueError("choose_k needs init to be the name of a method, since given centers suit only one k.")
    if ks is not None:
        ks = list(ks)
        for k in ks:
            check("choose_k", {"n_clusters": k})
    X = model._training_rows(X)
    weights, settings = as_weights(sample_weight, X), model._settings(X)
    found = model._reporting(lambda to: settings.choose_k(as_rows(X), weights, ks, model.n_threads, to))
    model.n_clusters, clear_clusters, alternatives, scores, fit = found
    return Choice(model.n_clusters, clear_clusters, alternatives, [Score(*s) for s in scores], model._keep_fit(fit))
