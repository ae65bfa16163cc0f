"""K-means from small batches of rows."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kentroid import _native
from kentroid._arrays import Data, Matrix, as_rows, as_weights
from kentroid._base import BaseKMeans, Init, Starts
from kentroid._parameters import RandomState, check
from kentroid._progress import MiniBatchReporter

if TYPE_CHECKING:
    from typing_extensions import Self


class MiniBatchKMeans(BaseKMeans):
    """Mini-batch k-means, in place of `sklearn.cluster.MiniBatchKMeans`.

    Use it for `partial_fit`. For rows that are all at hand, see ``KMeans(effort="fast")`` too.
    Parameters and attributes that are not listed here are those of `KMeans`.

    Parameters
    ----------
    max_iter : int, default=100
        The most passes over the data.
    batch_size : int, default=1024
        The rows in each batch of `fit`.
    compute_labels : bool, default=True
        Whether to keep `labels_`. If not, `partial_fit` skips labeling, and its `inertia_` is an estimate.
    tol : float, default=0.0
        If positive, `fit` stops once a batch's squared shift of the centers is at most this share of the mean
        column variance.
    max_no_improvement : int or None, default=10
        `fit` stops after this many batches in a row that do not lower the smoothed inertia.
    init_size : int or None, default=None
        The rows sampled for choosing start centers. None is three batches.
    n_init : "auto" or int, default="auto"
        The number of starts, of which only the best is run. "auto" is 3 for "random" or a callable, otherwise 1.
    reassignment_ratio : float, default=0.01
        A center that has seen less than this share of the largest cluster's weight starts again elsewhere.

    Attributes
    ----------
    n_steps_ : int
        The batches seen.
    n_iter_ : int
        The passes over the data that `fit` began.

    Examples
    --------
    >>> from kentroid import MiniBatchKMeans
    >>> model = MiniBatchKMeans(2, init=[[0], [10]]).partial_fit([[0], [10]]).partial_fit([[2], [14]])
    >>> model.cluster_centers_.tolist()
    [[1.0], [12.0]]
    """

    _reporter_type = MiniBatchReporter
    _counts: NDArray[np.float64] | None = None
    n_steps_: int

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Init = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: RandomState = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
        metric: str = "euclidean",
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio
        self.metric = metric
        self.n_threads = n_threads

    def fit(self, X: Data, y: object = None, sample_weight: Data = None) -> Self:
        """Find the clusters of X, from batches drawn at random. y is ignored."""
        X = self._training_rows(X)
        weights, settings = as_weights(sample_weight, X), self._first_settings(X)
        fit, self.n_steps_ = self._reporting(lambda to: settings.fit(as_rows(X), weights, self.n_threads, to))
        return self._keep_fit(fit)

    def partial_fit(self, X: Data, y: object = None, sample_weight: Data = None) -> Self:
        """Move the centers toward one batch, X. The first batch needs at least `n_clusters` rows. y is ignored."""
        if hasattr(self, "cluster_centers_"):
            check(type(self).__name__, vars(self))
            X = self._new_rows(X)
            # There are centers already, so no method of starting is used.
            model, steps, settings = self._model(), getattr(self, "n_steps_", 0), self._settings("k-means++", None)
        else:
            X = self._training_rows(X)
            model, steps, settings = None, 0, self._first_settings(X)
        fit, self.n_steps_ = settings.partial_fit(
            model, steps, as_rows(X), as_weights(sample_weight, X), self.n_threads
        )
        return self._keep_fit(fit)

    def _first_settings(self, X: Matrix) -> _native.MiniBatchKMeans:
        if self.init_size is not None and self.init_size < self.n_clusters:
            warnings.warn(
                f"init_size={self.init_size} should be larger than n_clusters={self.n_clusters}. "
                "Using 3 * n_clusters rows, or all if there are fewer.",
                RuntimeWarning,
                stacklevel=3,
            )
        return self._settings(*self._starts(X, auto_starts=3))

    def _settings(self, init: Starts, n_init: int | None) -> _native.MiniBatchKMeans:
        return _native.MiniBatchKMeans(
            self._shared(init, n_init),
            self.batch_size,
            self.max_no_improvement,
            self.init_size,
            self.reassignment_ratio,
            bool(self.compute_labels),
        )

    def _model(self) -> _native.Model:
        centers, counts = self._centers(), self._counts
        if counts is None or len(counts) != len(centers):  # The centers were assigned.
            counts = np.zeros(len(centers))
        return _native.Model(centers, self.metric, counts)

    def _keep_model(self, model: _native.Model) -> None:
        super()._keep_model(model)
        self._counts = model.counts

    def _saved_names(self) -> list[str]:
        return [*super()._saved_names(), "n_steps_"]
