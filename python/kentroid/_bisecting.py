"""K-means by splitting one cluster at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kentroid import _native
from kentroid._arrays import Data, Floats, Matrix, as_rows, as_weights
from kentroid._base import BaseKMeans, start_centers
from kentroid._parameters import CALLABLE, COUNT, METHOD, RULES, RandomState, legacy_generator

if TYPE_CHECKING:
    from typing_extensions import Self


class BisectingKMeans(BaseKMeans):
    """Bisecting k-means, in place of `sklearn.cluster.BisectingKMeans`.

    A row's label follows the tree of splits, so it need not be that of the nearest center.
    Parameters and attributes that are not listed here are those of `KMeans`.

    Parameters
    ----------
    init : {"random", "k-means++", "farthest"} or callable, default="random"
        How the two start centers of a split are chosen. A callable gets the rows of the cluster to be split.
    n_init : int, default=1
        The number of starts for each split, of which the best is kept.
    bisecting_strategy : {"biggest_inertia", "largest_cluster"}, default="biggest_inertia"
        Which cluster is split next.

    Examples
    --------
    >>> from kentroid import BisectingKMeans
    >>> BisectingKMeans(3, random_state=0).fit_predict([[0], [1], [2], [20], [21], [900]]).tolist()
    [0, 0, 0, 1, 1, 2]
    """

    _rules = RULES | {"init": METHOD | CALLABLE, "n_init": COUNT}
    n_init: int

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: str | Callable[..., ArrayLike] = "random",
        n_init: int = 1,
        random_state: RandomState = None,
        max_iter: int = 300,
        verbose: int = 0,
        tol: float = 1e-4,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        bisecting_strategy: str = "biggest_inertia",
        metric: str = "euclidean",
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.random_state = random_state
        self.max_iter = max_iter
        self.verbose = verbose
        self.tol = tol
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.bisecting_strategy = bisecting_strategy
        self.metric = metric
        self.n_threads = n_threads

    def fit(self, X: Data, y: object = None, sample_weight: Data = None) -> Self:
        """Find the clusters of X, by splitting until there are `n_clusters`. y is ignored."""
        X = self._training_rows(X)
        weights, start = as_weights(sample_weight, X), self._start_of_split(X)
        shared = self._shared(self.init if isinstance(self.init, str) else "random", self.n_init)
        settings = _native.BisectingKMeans(shared, self.bisecting_strategy)
        return self._keep_fit(self._reporting(lambda to: settings.fit(as_rows(X), weights, start, self.n_threads, to)))

    def _start_of_split(self, X: Matrix) -> Callable[[NDArray[np.uint32]], Floats] | None:
        """A callable `init`, as a function of the numbers of a cluster's rows."""
        init = self.init
        if not callable(init):
            return None
        generator = legacy_generator(self.random_state)
        return lambda rows: start_centers(init(X[rows], 2, random_state=generator), 2, X)
