"""Memory maps that are too large for memory, read a block at a time."""

import mmap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from kentroid import _native
from kentroid._arrays import Data, Matrix, as_matrix

T = TypeVar("T")

# As float64, which is the most that a block's copy can take.
BLOCK_BYTES = 64 << 20


def too_large(X: Data) -> bool:
    """Whether X is a matrix in a mapped file, of a size that has to be streamed."""
    if not isinstance(X, np.ndarray) or 8 * X.size <= BLOCK_BYTES or X.ndim != 2 or np.ma.isMaskedArray(X):
        return False
    owner: object = X
    while isinstance(owner, np.ndarray):
        owner = owner.base
    in_place = X.flags.c_contiguous and (X.dtype.kind == "f" or X.dtype == np.uint8)
    return isinstance(owner, mmap.mmap) and not _native.fits_in_memory(X.nbytes if in_place else 8 * X.size)


def blocks(X: Data) -> Iterator[tuple[Matrix, slice]]:
    """Each block of X, and its rows."""
    size = max(1, BLOCK_BYTES // 8 // X.shape[1])
    for start in range(0, len(X), size):
        yield as_matrix(X[start : start + size]), slice(start, start + size)


def each_block(X: Data, work: Callable[[Matrix, slice], T]) -> Iterator[T]:
    """The result of `work` on each of the `blocks`."""
    for block, rows in blocks(X):
        with naming(f"the block that starts at row {rows.start}"):
            result = work(block, rows)
        yield result


def stacked(X: Data, work: Callable[[Matrix], NDArray[Any]]) -> NDArray[Any]:
    """What `work` gives for each row of X, in one array."""
    results = each_block(X, lambda block, rows: (work(block), rows))
    first = next(results)
    out = np.empty((len(X), *first[0].shape[1:]), first[0].dtype)
    for result, rows in chain([first], results):
        out[rows] = result
    return out


def within(weights: NDArray[np.float64] | None, rows: slice) -> NDArray[np.float64] | None:
    return None if weights is None else weights[rows]


@contextmanager
def naming(block: str) -> Iterator[None]:
    """Makes an error say which block its row numbers count in."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In {block}: {error}") from None
