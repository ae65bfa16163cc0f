"""Fitting and seeding as plain functions."""

from collections.abc import Iterable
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


def fit_many(
    arrays: Iterable[Data], n_clusters: int, *, sample_weights: Iterable[Data] | None = None, **parameters: Any
) -> list[KMeans]:
    """One fitted `KMeans` for each array, with the arrays shared among the threads.

    Each model is what ``KMeans(n_clusters, **parameters).fit(array)`` gives. `sample_weights` has an entry for
    each array, which may be None.

    >>> from kentroid import fit_many
    >>> [model.cluster_centers_.tolist() for model in fit_many([[[1], [3]], [[5, 5]]], 1)]
    [[[2.0]], [[5.0, 5.0]]]
    """
    if callable(parameters.get("init")):
        raise ValueError("fit_many takes no callable init. Name a method, or fit each array with KMeans.")
    arrays = list(arrays)
    weights = [None] * len(arrays) if sample_weights is None else list(sample_weights)
    if len(weights) != len(arrays):
        raise ValueError(f"sample_weights has {len(weights)} entries for {len(arrays)} arrays.")
    if not arrays:
        return []
    models, problems = [KMeans(n_clusters, **parameters) for _ in arrays], []
    for index, model in enumerate(models):
        try:
            arrays[index] = X = model._training_rows(arrays[index])
            problems.append((as_rows(X), as_weights(weights[index], X)))
        except ValueError as error:
            raise ValueError(f"In array {index}: {error}") from error
    first = models[0]
    settings = first._settings(arrays[0])
    fits = first._reporting(lambda to: settings.fit_many(problems, first.n_threads, to))
    return [model._keep_fit(fit) for model, fit in zip(models, fits, strict=True)]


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
