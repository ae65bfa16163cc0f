"""What the estimators share: checking input, keeping a fit, and using it on new rows."""

from __future__ import annotations

import json
import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from kentroid import _native
from kentroid._arrays import (
    Data,
    Floats,
    Labels,
    Matrix,
    as_centers,
    as_matrix,
    as_rows,
    as_weights,
    float_type,
    is_plain,
)
from kentroid._parameters import RULES, RandomState, Rule, check, check_enough_rows, draw_seed, legacy_generator
from kentroid._parts import each_block, stacked, too_large, within
from kentroid._progress import Reporter

if TYPE_CHECKING:
    from typing_extensions import Self

Init: TypeAlias = str | ArrayLike | Callable[..., ArrayLike]
Starts: TypeAlias = str | Floats | list[Floats]
T = TypeVar("T")


class BaseKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator, ABC):
    """An estimator whose fitted state is plain attributes, so that it pickles and can be assigned to."""

    _rules: ClassVar[Mapping[str, Rule]] = RULES
    _reporter_type: ClassVar[type[Reporter]] = Reporter
    # As JSON, in a model that the command fitted on a table.
    _preparation: str | None = None
    # The splits that labels follow, in a bisecting model.
    _tree: _native._Tree | None = None

    n_clusters: int
    init: Init
    n_init: int | str
    max_iter: int
    tol: float
    verbose: int
    random_state: RandomState
    n_threads: int | None
    metric: str

    cluster_centers_: Floats
    labels_: Labels
    inertia_: float
    n_iter_: int
    converged_: bool
    n_features_in_: int
    feature_names_in_: NDArray[np.object_]

    @abstractmethod
    def fit(self, X: Data, y: object = None, sample_weight: Data = None) -> Self:
        """Find the clusters of X."""

    def fit_predict(self, X: Data, y: object = None, sample_weight: Data = None) -> Labels:
        """Find the clusters of X, and return the cluster of each row."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Data, y: object = None, sample_weight: Data = None) -> Floats:
        """Find the clusters of X, and return the distance from each row to each center."""
        return self.fit(X, sample_weight=sample_weight)._transform(X)

    def predict(self, X: Data) -> Labels:
        """The cluster of each row of X."""
        if self.metric == "euclidean" and self._tree is None and not hasattr(self, "feature_names_in_"):
            labels = _native.predict_few(getattr(self, "cluster_centers_", None), X)
            if labels is not None:
                return labels
        if too_large(X):
            return stacked(X, self.predict)
        return self._model().predict(as_rows(self._new_rows(X)), self.n_threads)

    def transform(self, X: Data) -> Floats:
        """The distance from each row of X to each center: float32 if both are, otherwise float64."""
        return self._transform(X)

    def score(self, X: Data, y: object = None, sample_weight: Data = None) -> float:
        """Minus the weighted sum of squared distances from the rows of X to their centers."""
        if too_large(X):
            weights = as_weights(sample_weight, X)
            return sum(each_block(X, lambda block, rows: self.score(block, None, within(weights, rows))))
        model, X = self._model(), self._new_rows(X)
        return model.score(as_rows(X), as_weights(sample_weight, X), self.n_threads)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model for `kentroid.load` and the command. The file appears whole or not at all."""
        values = {name: getattr(self, name, ()) for name in self._saved_names()}
        # A callable or a generator cannot be saved, and start centers would double the size.
        kept: dict[str, Any] = {name: value for name, value in values.items() if value is None or np.isscalar(value)}
        if values.get("fixed_centers") is not None:
            kept["fixed_centers"] = as_centers(values["fixed_centers"], "fixed_centers")
        parameters = json.dumps(kept, default=lambda value: value.tolist())
        names = None if self._preparation else self._column_names()
        _native.save(path, self._model(), parameters, names, self._preparation)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _transform(self, X: Data) -> Floats:
        if too_large(X):
            return stacked(X, self._transform)
        return self._distances(self._new_rows(X))

    def _distances(self, X: Matrix) -> Floats:
        centers = self._centers()
        distances = np.empty((X.shape[0], len(centers)), float_type(X) if centers.dtype == np.float32 else np.float64)
        self._model().transform(as_rows(X), distances, self.n_threads)
        return distances

    def _model(self) -> _native.Model:
        return _native.Model(self._centers(), self.metric, None, self._tree)

    def _centers(self) -> Floats:
        if not hasattr(self, "cluster_centers_"):
            check_is_fitted(self)
        return as_centers(self.cluster_centers_, "cluster_centers_")

    def _column_names(self) -> list[str] | None:
        """The names of the centers' columns."""
        return list(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None

    def _saved_names(self) -> list[str]:
        """What a model file holds beside the model. How a machine runs it is left out."""
        return [name for name in self.get_params(deep=False) if name not in ("n_threads", "verbose")]

    def _usable_rows(self, X: Data) -> tuple[Matrix, NDArray[np.bool_]]:
        """The rows of X that can be labeled, in the units of the centers, and which those are."""
        matrix = self._new_rows(X)
        return matrix, np.ones(matrix.shape[0], np.bool_)

    def _new_rows(self, X: Data) -> Matrix:
        """X, checked against the columns of the fit."""
        if is_plain(X) and X.shape[1] == getattr(self, "n_features_in_", 0) and not hasattr(self, "feature_names_in_"):
            return X
        matrix = as_matrix(X, estimator=self)
        validate_data(self, X, reset=False, skip_check_array=True)
        return matrix

    def _training_rows(self, X: Data) -> Matrix:
        """X, checked along with the parameters. Its columns become the model's."""
        matrix = as_matrix(X, estimator=self)
        self._check_training(X, matrix.shape)
        return matrix

    def _check_training(self, X: Data, shape: tuple[int, ...]) -> None:
        """The same for rows of this shape that are not in memory. X gives their columns."""
        check(type(self).__name__, vars(self), self._rules)
        check_enough_rows(shape[0], self.n_clusters)
        if type(X) is np.ndarray:
            self.__dict__.pop("feature_names_in_", None)
        else:
            validate_data(self, X, skip_check_array=True)
        self.n_features_in_ = shape[1]

    def _shared(self, init: Starts, n_init: int | None) -> _native._Shared:
        """The parameters that every estimator passes to the library."""
        return self.n_clusters, init, n_init, draw_seed(self.random_state), self.max_iter, self.tol, self.metric

    def _starts(self, X: Matrix, auto_starts: int, fixed: int = 0) -> tuple[Starts, int | None]:
        """`init` and `n_init` for the library. Under n_init="auto", a callable is called `auto_starts` times."""
        init, n_init = self.init, None if isinstance(self.n_init, str) else self.n_init
        if isinstance(init, str):
            return init, n_init
        if callable(init):
            generator = legacy_generator(self.random_state)
            drawn = (init(X, self.n_clusters, random_state=generator) for _ in range(n_init or auto_starts))
            starts = [start_centers(centers, self.n_clusters, X, fixed).copy() for centers in drawn]
            return starts, len(starts)
        if n_init not in (None, 1):
            warnings.warn(
                f"Explicit initial center position passed: performing only one init in {type(self).__name__} "
                f"instead of n_init={n_init}.",
                RuntimeWarning,
                stacklevel=4,
            )
        return start_centers(init, self.n_clusters, X, fixed), 1

    def _reporting(self, run: Callable[[Reporter | None], T]) -> T:
        """Calls `run` with what prints its progress, under `verbose`."""
        if not self.verbose:
            return run(None)
        reporter = self._reporter_type()
        try:
            return run(reporter)
        finally:
            reporter.clear()

    def _keep_model(self, model: _native.Model) -> None:
        self.cluster_centers_, self._tree = model.centers, model.tree

    def _keep_fit(self, fit: _native.Fit) -> Self:
        self._keep_model(fit.model)
        if fit.labels is None:
            self.__dict__.pop("labels_", None)
        else:
            self.labels_ = fit.labels
        self.inertia_ = fit.inertia
        self.n_iter_ = fit.iterations
        self.converged_ = fit.converged
        if fit.empty_clusters:
            k = self._n_features_out
            warnings.warn(
                f"Number of distinct clusters ({k - fit.empty_clusters}) found smaller than n_clusters ({k}). "
                "Possibly due to duplicate points in X.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return self


def start_centers(centers: Data, k: int, X: Matrix, fixed: int = 0) -> Floats:
    """The caller's k start centers for X, checked. Those that are fixed may be left out."""
    matrix = as_centers(centers, "init")
    if len(matrix) not in (k, k - fixed):
        wanted = f"clusters {k}"
    elif matrix.shape[1] != X.shape[1]:
        wanted = f"features of the data {X.shape[1]}"
    else:
        return matrix
    raise ValueError(f"The shape of the initial centers {matrix.shape} does not match the number of {wanted}.")
