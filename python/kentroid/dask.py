"""K-means on a Dask array or data frame. It needs ``pip install "kentroid[dask]"``.

Each pass is one small graph: a task for each block answers the library's request, and a tree of tasks merges the
replies. Tasks keep nothing between passes, so Dask may run them anywhere, and again after losing a worker.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from itertools import accumulate
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.base import get_scheduler, is_dask_collection, persist
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, Task, TaskRef
from sklearn.utils.validation import validate_data

from kentroid import _kmeans, _native
from kentroid._arrays import Data, Floats, as_centers, as_matrix, as_rows, as_weights, float_type
from kentroid._parts import naming

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["KMeans"]

# The replies that one task merges, and so holds at once.
_FAN_IN = 8


class KMeans(_kmeans.KMeans):
    """`kentroid.KMeans` for a Dask array or data frame, on whichever scheduler is current.

    Rows stay on their workers. Seeding and the search run in this process, on a weighted sample of bounded size,
    and Lloyd's iterations then run on every row. The result does not depend on the blocks or the workers.

    `labels_`, `predict` and `transform` are lazy Dask arrays. `n_threads` also counts the threads of each task,
    where None is 1. Size limits are refused. Any other input is fitted in this process.

    >>> import dask.array as da
    >>> from kentroid.dask import KMeans
    >>> X = da.from_array([[0, 0], [0, 1], [1, 0], [9, 9], [9, 8]], chunks=2)
    >>> KMeans(2).fit(X).labels_.compute().tolist()
    [0, 0, 0, 1, 1]
    """

    def fit(self, X: Data, y: object = None, sample_weight: Data = None) -> Self:
        """Find the clusters of X. If it fits in the workers' memory, it is kept there between passes."""
        if not is_dask_collection(X):
            return super().fit(X, sample_weight=sample_weight)
        array = _sized(_as_array(X))
        self._check_training(_header(X, array), array.shape)
        rows, weights = _held(array, _aligned(sample_weight, array))
        self._fit_parts(rows, lambda request: _pass(request, rows, weights, self.n_threads or 1))
        self.labels_ = self._labels(array)
        return self

    def predict(self, X: Data) -> Any:
        """The cluster of each row of X, lazily."""
        return self._labels(self._new_array(X)) if is_dask_collection(X) else super().predict(X)

    def score(self, X: Data, y: object = None, sample_weight: Data = None) -> float:
        """Minus the weighted sum of squared distances from the rows of X to their centers. It is computed at once."""
        if not is_dask_collection(X):
            return super().score(X, sample_weight=sample_weight)
        array = self._new_array(X) if sample_weight is None else _sized(self._new_array(X))
        weights = _aligned(sample_weight, array)
        return float(self._map("score", array, weights, np.float64, (1,) * array.numblocks[0]).sum().compute())

    def _transform(self, X: Data) -> Any:
        if not is_dask_collection(X):
            return super()._transform(X)
        array, centers = self._new_array(X), self._centers()
        dtype = float_type(array) if centers.dtype == np.float32 else np.float64
        return self._map("transform", array, None, dtype, array.chunks[0], (len(centers),))

    def _labels(self, array: da.Array) -> Any:
        return self._map("predict", array, None, np.int32, array.chunks[0])

    def _new_array(self, X: Data) -> da.Array:
        self._centers()
        array = _as_array(X)
        validate_data(self, _header(X, array), reset=False, skip_check_array=True)
        return array

    def _map(self, method: str, array: da.Array, weights: da.Array | None, dtype: Any, *chunks: Any) -> da.Array:
        """A method's result on each block, under the centers as they are now."""
        name, model = f"kentroid-{method}-{uuid4().hex}", f"kentroid-model-{uuid4().hex}"
        tasks: dict[Any, Any] = {model: DataNode(model, (self._centers().copy(), self.metric, self.n_threads or 1))}
        for index, block in enumerate(_blocks(array, weights)):
            key = (name, index, 0)[: 1 + len(chunks)]
            tasks[key] = Task(key, _apply, method, TaskRef(model), index, np.dtype(dtype), *block)
        meta = np.empty((0,) * len(chunks), dtype)
        return da.Array(_graph(name, tasks, array, weights), name, chunks, meta=meta)


def _as_array(X: Data) -> da.Array:
    """X as a matrix whose blocks are whole rows."""
    if hasattr(X, "columns"):
        others = [name for name, dtype in X.dtypes.items() if dtype.kind not in "biuf"]
        if others:
            raise ValueError(f"X has columns that are not numbers: {others}. Drop them, or encode them.")
        X = X.astype(np.float32 if all(dtype == np.float32 for dtype in X.dtypes) else np.float64).to_dask_array()
    if not isinstance(X, da.Array) or X.ndim != 2:
        raise ValueError("Expected a Dask data frame or a 2D Dask array, with a row for each point.")
    array = _sized(X) if X.numblocks[1] > 1 or np.isnan(X.shape[1]) else X
    return array.rechunk({1: -1}) if array.numblocks[1] > 1 else array


def _header(X: Data, array: da.Array) -> Data:
    """No rows, with the columns of X."""
    return X._meta if hasattr(X, "columns") else np.empty((0, array.shape[1]))


def _sized(array: da.Array) -> da.Array:
    """The array with the sizes of its blocks known, which may take a pass."""
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array


def _aligned(sample_weight: Data, array: da.Array) -> Data:
    """The weights, in the blocks of a sized array."""
    if sample_weight is None:
        return None
    weights = sample_weight.to_dask_array() if hasattr(sample_weight, "to_dask_array") else sample_weight
    weights = _sized(da.asarray(weights))
    if weights.ndim == 0:
        return da.broadcast_to(weights, array.shape[:1], chunks=array.chunks[:1])
    if weights.shape != array.shape[:1]:
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {array.shape[:1]}: one for each row.")
    return weights.rechunk(array.chunks[:1])


def _held(array: da.Array, weights: da.Array | None) -> tuple[da.Array, da.Array | None]:
    """The same rows, computed once and kept if they take under half of the memory. Else each pass computes them."""
    client = getattr(get_scheduler(collections=[array]), "__self__", None)
    if "distributed" in sys.modules and isinstance(client, sys.modules["distributed"].Client):
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        fits = 2 * array.nbytes <= sum(worker["memory_limit"] or 0 for worker in workers)
    else:
        fits = _native.fits_in_memory(int(array.nbytes))
    return persist(array, weights) if fits else (array, weights)


def _blocks(array: da.Array, weights: da.Array | None) -> Iterator[tuple[TaskRef, TaskRef | None]]:
    for index in range(array.numblocks[0]):
        yield TaskRef((array.name, index, 0)), None if weights is None else TaskRef((weights.name, index))


def _graph(name: str, tasks: dict[Any, Any], array: Data, weights: Data) -> HighLevelGraph:
    return HighLevelGraph.from_collections(name, tasks, [array] if weights is None else [array, weights])


def _pass(request: bytes, array: da.Array, weights: da.Array | None, threads: int) -> list[bytes]:
    """The reply of all blocks."""
    token, sizes = uuid4().hex, array.chunks[0]
    asked, name = f"kentroid-request-{token}", f"kentroid-merge-{token}"
    tasks: dict[Any, Any] = {asked: DataNode(asked, request)}
    replies: list[Any] = []
    for size, end, block in zip(sizes, accumulate(sizes), _blocks(array, weights), strict=True):
        if size:
            replies.append(key := (f"kentroid-answer-{token}", len(replies)))
            tasks[key] = Task(key, _answer, TaskRef(asked), end - size, threads, *block)
    while len(replies) > 1:
        merged, replies = replies, []
        for start in range(0, len(merged), _FAN_IN):
            replies.append(key := (name, len(tasks)))
            tasks[key] = Task(key, _merge, *map(TaskRef, merged[start : start + _FAN_IN]))
    return [Delayed(replies[0], _graph(name, tasks, array, weights), layer=name).compute(optimize_graph=False)]


def _answer(request: bytes, first_row: int, threads: int, block: Data, weights: Data) -> bytes:
    rows = as_matrix(block)
    return _native.answer(request, as_rows(rows), as_weights(weights, rows), first_row, threads)


def _merge(first: bytes, *others: bytes) -> bytes:
    return _native.merge_replies(first, others)


def _apply(method: str, model: tuple[Floats, str, int], index: int, dtype: Any, block: Data, weights: Data) -> Any:
    centers, metric, threads = model
    shapes = {"predict": block.shape[:1], "transform": (block.shape[0], len(centers)), "score": (1,)}
    out = np.zeros(shapes[method], dtype)
    if block.shape[0]:
        native, rows = _native.Model(as_centers(centers, "centers"), metric), as_matrix(block)
        with naming(f"block {index}"):
            if method == "transform":
                native.transform(as_rows(rows), out, threads)
            elif method == "predict":
                out[:] = native.predict(as_rows(rows), threads)
            else:
                out[:] = native.score(as_rows(rows), as_weights(weights, rows), threads)
    return out
