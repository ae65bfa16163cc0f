"""The main estimator."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from kentroid import _native
from kentroid._arrays import Data, Matrix, as_centers, as_rows, as_weights
from kentroid._base import BaseKMeans, Init
from kentroid._parameters import RandomState
from kentroid._parts import blocks, too_large, within

if TYPE_CHECKING:
    from typing_extensions import Self


class KMeans(BaseKMeans):
    """K-means clustering, in place of `sklearn.cluster.KMeans`.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    init : {"k-means++", "random", "farthest"}, array or callable, default="k-means++"
        How start centers are chosen. A callable is called as ``init(X, n_clusters, random_state=...)``.
        From an array, the clusters keep its order and every effort is "textbook".
    n_init : "auto" or int, default="auto"
        The number of starts, of which the best is kept. "auto" is 10 for "random" or a callable, otherwise 1;
        efforts other than "textbook" may add starts.
    max_iter : int, default=300
        The most iterations in one run of Lloyd's algorithm. It also scales the search; at 1 there is none.
    tol : float, default=1e-4
        A run stops once the centers' squared shift is at most this share of the mean column variance.
    verbose : int, default=0
        Whether to print progress.
    random_state : int, RandomState, Generator or None, default=None
        The same int gives the same bits on any number of threads and any processor.
    copy_x : bool, default=True
        Has no effect: X is never written to.
    algorithm : {"lloyd", "elkan"}, default="lloyd"
        Has no effect: exact algorithms give the same answer, so the fastest is picked.
    effort : {"auto", "textbook", "fast", "best"}, default="auto"
        "textbook" seeds and runs Lloyd's algorithm. "auto" adds a search that escapes local optima, and "best"
        searches much longer. "fast" may train on a sample, and still labels every row exactly.
    metric : {"euclidean", "cosine"}, default="euclidean"
        "cosine" clusters the rows' directions, with centers of unit length.
    size_min, size_max : int or None, default=None
        Limits on the number of rows in each cluster. They bind `fit`; `predict` gives the nearest center.
    fixed_centers : array or None, default=None
        Centers that stay where they are. They count toward `n_clusters`, and come first.
    n_threads : int or None, default=None
        None is ``OMP_NUM_THREADS`` if that is set, otherwise all cores.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        By falling weight. float32 for float32 input, otherwise float64. It may be assigned to.
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row.
    inertia_ : float
        The weighted sum of squared distances from the rows to their centers.
    n_iter_ : int
        The iterations of the longest run on all rows.
    converged_ : bool
        False if `max_iter` ended the fit.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names, if X had them.

    Examples
    --------
    >>> from kentroid import KMeans
    >>> KMeans(2).fit_predict([[0, 0], [0, 1], [1, 0], [9, 9], [9, 8]]).tolist()
    [0, 0, 0, 1, 1]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Init = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: RandomState = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        effort: str = "auto",
        metric: str = "euclidean",
        size_min: int | None = None,
        size_max: int | None = None,
        fixed_centers: ArrayLike | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.effort = effort
        self.metric = metric
        self.size_min = size_min
        self.size_max = size_max
        self.fixed_centers = fixed_centers
        self.n_threads = n_threads

    def fit(self, X: Data, y: object = None, sample_weight: Data = None) -> Self:
        """Find the clusters of X, an array, frame or sparse matrix with a row for each point. y is ignored."""
        if too_large(X):
            self._check_training(X, X.shape)
            weights = as_weights(sample_weight, X)
            self._fit_parts(X, lambda _: ((block, within(weights, rows)) for block, rows in blocks(X)))
            self.labels_ = self.predict(X)
            return self
        X = self._training_rows(X)
        weights, settings = as_weights(sample_weight, X), self._settings(X)
        return self._keep_fit(self._reporting(lambda to: settings.fit(as_rows(X), weights, self.n_threads, to)))

    def _fit_parts(self, X: Data, read: Callable[[bytes], Iterable[Any]]) -> None:
        """Fits rows that `read` goes through once for each pass. It leaves no labels."""
        settings = self._settings(X)
        fit, cut = self._reporting(lambda to: _native.fit_parts(settings, X.shape, read, self.n_threads, to))
        if cut:
            warnings.warn(
                "The sample was cut to fit in memory, so another machine may find other clusters.", stacklevel=3
            )
        self._keep_fit(fit)

    def _settings(self, X: Matrix) -> _native.KMeans:
        if self.algorithm == "elkan" and self.n_clusters == 1:
            warnings.warn("algorithm='elkan' doesn't make sense for a single cluster.", RuntimeWarning, stacklevel=3)
        fixed = None if self.fixed_centers is None else as_centers(self.fixed_centers, "fixed_centers")
        shared = self._shared(*self._starts(X, auto_starts=10, fixed=0 if fixed is None else len(fixed)))
        return _native.KMeans(shared, self.effort, self.size_min, self.size_max, fixed)
