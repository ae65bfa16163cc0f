"""A model that the command fitted on a table, and that prepares new tables in the same way."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from kentroid import _native
from kentroid._arrays import Data, Floats, Labels, Matrix, as_rows, as_weights, contiguous
from kentroid._kmeans import KMeans

if TYPE_CHECKING:
    from typing_extensions import Self


class TableKMeans(KMeans):
    """What `load` returns for a model of a table: a `KMeans` that first scales, fills and codes the columns.

    A frame's columns are matched by name, in any order, and others are ignored. An array holds the columns of
    `feature_names_in_`, in that order. A row that the command would skip gets the label -1 and NaN distances, and
    adds nothing to a score. `cluster_centers_` and distances are in the prepared units.
    Fitting it again drops the preparation.
    """

    def predict(self, X: Data) -> Labels:
        """The cluster of each row of X, or -1 for a row that is skipped."""
        rows, kept = self._usable_rows(X)
        labels = np.full(len(kept), -1, np.int32)
        if kept.any():
            labels[kept] = self._model().predict(as_rows(rows), self.n_threads)
        return labels

    def score(self, X: Data, y: object = None, sample_weight: Data = None) -> float:
        """Minus the weighted sum of squared distances from the rows that are kept to their centers."""
        rows, kept = self._usable_rows(X)
        weights = as_weights(sample_weight, kept)
        if not kept.any():
            return 0.0
        return self._model().score(as_rows(rows), None if weights is None else weights[kept], self.n_threads)

    def _transform(self, X: Data) -> Floats:
        rows, kept = self._usable_rows(X)
        distances = np.full((len(kept), self._n_features_out), np.nan)
        if kept.any():
            distances[kept] = self._distances(rows)
        return distances

    def _keep_fit(self, fit: _native.Fit) -> Self:
        self._preparation = None
        return super()._keep_fit(fit)

    def _column_names(self) -> list[str] | None:
        if self._preparation is None:
            return super()._column_names()
        return _native.Preparation(self._preparation).feature_names

    def _usable_rows(self, X: Data) -> tuple[Matrix, NDArray[np.bool_]]:
        if self._preparation is None:
            return super()._usable_rows(X)
        preparation = _native.Preparation(self._preparation)
        columns = zip(_columns(X, preparation), preparation.columns, strict=True)
        missing = preparation.missing_numbers
        rows, kept, unseen = preparation.apply([_cells(column, width, missing) for column, (_, width) in columns])
        for (name, _), count in zip(preparation.columns, unseen, strict=True):
            if count:
                warnings.warn(f"{count} cells of {name!r} hold a category that the model has not seen.", stacklevel=3)
        return rows, kept


def _columns(X: Data, preparation: _native.Preparation) -> list[Any]:
    """The columns of X that the preparation reads, in its order."""
    names = list(getattr(X, "columns", ()))
    if any(isinstance(name, str) for name in names) and len(names) != preparation.unnamed_width:
        return [X[names[place]] for place in preparation.find([str(name) for name in names])]
    table = np.asarray(X.toarray() if issparse(X) else X)
    if table.ndim == 2 and table.shape[1] == preparation.unnamed_width and preparation.positions:
        return [table[:, place] for place in preparation.positions]
    columns = preparation.columns
    ends = np.cumsum([width or 1 for _, width in columns])
    if table.shape[1:] != (ends[-1],):
        raise ValueError(
            f"X has the shape {table.shape}, but the model needs a data frame, or an array of "
            f"{ends[-1]} columns: {', '.join(name for name, _ in columns)}."
        )
    return [
        table[:, end - width : end].astype(np.float64) if width else table[:, end - 1]
        for (_, width), end in zip(columns, ends, strict=True)
    ]


def _cells(column: Any, width: int | None, missing: list[float]) -> NDArray[np.float64] | list[str]:
    """A column as numbers, as text, or as a matrix if it holds vectors of `width`."""
    cells = np.asarray(column)
    if cells.dtype == np.float32 and not width:  # -99.9 as a float32 is not -99.9.
        cells = np.where(np.isin(cells, np.array(missing, np.float32)), np.nan, cells)
    if cells.dtype.kind in "fiu":
        return contiguous(cells.astype(np.float64, copy=False))
    values = cells.tolist()
    if width:
        return np.array([cell if np.ndim(cell) else [np.nan] * width for cell in values], np.float64)
    # str() turns NaN and pandas' NA into words that mean "missing"; "None" could be a category.
    return ["" if cell is None else str(cell) for cell in values]
