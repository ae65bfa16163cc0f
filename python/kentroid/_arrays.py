"""Users' data, laid out as the extension module takes it.

Values are not looked at here. The library finds NaN and infinity in its first pass, and names their place.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils import check_array

Data: TypeAlias = Any
"""An array, a list of rows, a data frame or a SciPy sparse matrix."""
Matrix: TypeAlias = Any
"""A NumPy matrix in C order or canonical compressed sparse rows, of a type that the library reads."""
Floats: TypeAlias = NDArray[np.floating[Any]]
Labels: TypeAlias = NDArray[np.int32]
Rows: TypeAlias = NDArray[Any] | tuple[NDArray[np.uintp], NDArray[np.uint32], NDArray[Any], int]

# The library reads these in place. Any other type becomes the first.
_TYPES = (np.float64, np.float32, np.float16, np.uint8)
_DTYPES = frozenset(map(np.dtype, _TYPES))


def is_plain(X: Data) -> bool:
    """Whether X is ready as it is. scikit-learn's validation takes longer than a small fit."""
    if type(X) is not np.ndarray:
        return False
    flags = X.flags
    return X.ndim == 2 and X.dtype in _DTYPES and X.size > 0 and flags.c_contiguous and flags.aligned


def as_matrix(X: Data, name: str = "X", estimator: object = None) -> Matrix:
    """X, copied only if its type or layout calls for it."""
    if is_plain(X):
        return X
    if np.ma.isMaskedArray(X) and np.ma.is_masked(X):  # type: ignore[no-untyped-call, unused-ignore]
        raise ValueError(f"{name} has masked values. Fill them, or leave their rows out.")
    if isinstance(X, np.ndarray) and not X.dtype.isnative:
        X = X.astype(X.dtype.newbyteorder("="))
    X = check_array(
        X, accept_sparse="csr", dtype=_TYPES, order="C", ensure_all_finite=False, input_name=name, estimator=estimator
    )
    if not issparse(X):
        return contiguous(X)
    if X.shape[1] > np.iinfo(np.uint32).max:
        raise ValueError(f"{name} has {X.shape[1]} columns, above the limit of 2**32 - 1.")
    if not X.has_canonical_format:
        X = X.astype(float_type(X))  # a copy, in which repeated entries cannot wrap around
        X.sum_duplicates()
    return X


def as_rows(X: Matrix) -> Rows:
    """A matrix as the extension module's argument."""
    if type(X) is np.ndarray:
        return X
    columns = contiguous(X.indices[: X.nnz])
    columns = columns.view(np.uint32) if columns.itemsize == 4 else columns.astype(np.uint32)
    return X.indptr.astype(np.uintp), columns, contiguous(X.data[: X.nnz]), X.shape[1]


def as_centers(centers: Data, name: str) -> NDArray[Any]:
    """Centers as a dense matrix."""
    return centers if is_plain(centers) else dense(as_matrix(centers, name))


def as_weights(sample_weight: Data, X: Matrix) -> NDArray[np.float64] | None:
    """One float64 weight for each row of X. A single number stands for all."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, np.float64)
    if weights.ndim == 0:
        return np.full(X.shape[0], weights)
    if weights.shape != X.shape[:1]:
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {X.shape[:1]}: one weight for each row.")
    return contiguous(weights)


def contiguous(values: NDArray[Any]) -> NDArray[Any]:
    """An array that Rust can borrow as a slice."""
    return np.require(np.asarray(values), requirements=["C", "A"])


def dense(X: Matrix) -> NDArray[Any]:
    """A few rows, as an array in C order."""
    return contiguous(X.toarray() if issparse(X) else X)


def float_type(X: Matrix) -> type[np.floating[Any]]:
    """The type of centers that are fitted to X."""
    return np.float32 if X.dtype == np.float32 else np.float64
