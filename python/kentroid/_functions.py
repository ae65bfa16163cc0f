"""Fitting and seeding as plain functions."""

from typing import Any, Literal, overload

import numpy as np
from numpy.typing import NDArray

from kentroid import _native
from kentroid._arrays import Data, Floats, Labels, as_matrix, as_rows, as_weights, dense, float_type
from kentroid._kmeans import KMeans
from kentroid._parameters import RandomState, check, check_enough_rows, draw_seed


@overload
def k_means(
    X: Data, n_clusters: int, *, sample_weight: Data = ..., return_n_iter: Literal[False] = ..., **parameters: Any
) -> tuple[Floats, Labels, float]: ...
@overload
def k_means(
    X: Data, n_clusters: int, *, sample_weight: Data = ..., return_n_iter: Literal[True], **parameters: Any
) -> tuple[Floats, Labels, float, int]: ...
def k_means(
    X: Data, n_clusters: int, *, sample_weight: Data = None, return_n_iter: bool = False, **parameters: Any
) -> tuple[Floats, Labels, float] | tuple[Floats, Labels, float, int]:
    """The centers, labels and inertia of X, and the iterations if asked. The parameters are those of `KMeans`."""
    model = KMeans(n_clusters, **parameters).fit(X, sample_weight=sample_weight)
    result = model.cluster_centers_, model.labels_, model.inertia_
    return (*result, model.n_iter_) if return_n_iter else result


def kmeans_plusplus(
    X: Data,
    n_clusters: int,
    *,
    sample_weight: Data = None,
    x_squared_norms: Data = None,
    random_state: RandomState = None,
    n_local_trials: int | None = None,
    n_threads: int | None = None,
) -> tuple[Floats, NDArray[np.intp]]:
    """Start centers by greedy k-means++, and their row numbers in X.

    Each center is the best of `n_local_trials` candidates, by default 2 + ln(n_clusters), drawn in proportion to
    weight times squared distance from the centers so far. `x_squared_norms` is accepted and not needed.
    """
    check("kmeans_plusplus", locals())
    X = as_matrix(X)
    check_enough_rows(X.shape[0], n_clusters)
    if x_squared_norms is not None and len(x_squared_norms) != X.shape[0]:
        raise ValueError(
            f"The length of x_squared_norms {len(x_squared_norms)} should be equal to "
            f"the length of n_samples {X.shape[0]}."
        )
    weights, seed = as_weights(sample_weight, X), draw_seed(random_state)
    chosen = np.array(
        _native.kmeans_plusplus(as_rows(X), weights, n_clusters, n_local_trials, seed, n_threads), np.intp
    )
    return dense(X[chosen]).astype(float_type(X), copy=False), chosen
