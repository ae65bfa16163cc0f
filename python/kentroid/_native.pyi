import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from kentroid._arrays import Floats, Labels, Rows
from kentroid._progress import Reporter

_Weights = NDArray[np.float64] | None
_Tree = tuple[Floats, list[list[int]]]
_Shared = tuple[int, str | Floats | list[Floats], int | None, int, int, float, str]

VERSION: str

@final
class Model:
    def __init__(self, centers: Floats, metric: str, counts: _Weights = None, tree: _Tree | None = None) -> None: ...
    @property
    def centers(self) -> Floats: ...
    @property
    def counts(self) -> _Weights: ...
    @property
    def tree(self) -> _Tree | None: ...
    @property
    def metric(self) -> str: ...
    def predict(self, rows: Rows, threads: int | None) -> Labels: ...
    def score(self, rows: Rows, weights: _Weights, threads: int | None) -> float: ...
    def transform(self, rows: Rows, out: NDArray[Any], threads: int | None) -> None: ...

@final
class Fit:
    model: Model
    labels: Labels | None
    inertia: float
    iterations: int
    converged: bool
    empty_clusters: int

@final
class KMeans:
    def __init__(
        self,
        shared: _Shared,
        effort: str,
        size_min: int | None,
        size_max: int | None,
        fixed_centers: Floats | None,
    ) -> None: ...
    def fit(self, rows: Rows, weights: _Weights, threads: int | None, reporter: Reporter | None) -> Fit: ...
    def fit_many(
        self, problems: Sequence[tuple[Rows, _Weights]], threads: int | None, reporter: Reporter | None
    ) -> list[Fit]: ...
    def choose_k(
        self, rows: Rows, weights: _Weights, ks: list[int] | None, threads: int | None, reporter: Reporter | None
    ) -> tuple[int, bool, list[int], list[tuple[int, float, float, float]], Fit]: ...

@final
class MiniBatchKMeans:
    def __init__(
        self,
        shared: _Shared,
        batch_size: int,
        max_no_improvement: int | None,
        init_size: int | None,
        reassignment_ratio: float,
        compute_labels: bool,
    ) -> None: ...
    def fit(self, rows: Rows, weights: _Weights, threads: int | None, reporter: Reporter | None) -> tuple[Fit, int]: ...
    def partial_fit(
        self, model: Model | None, steps: int, rows: Rows, weights: _Weights, threads: int | None
    ) -> tuple[Fit, int]: ...

@final
class BisectingKMeans:
    def __init__(self, shared: _Shared, strategy: str) -> None: ...
    def fit(
        self,
        rows: Rows,
        weights: _Weights,
        start: Callable[[NDArray[np.uint32]], Floats] | None,
        threads: int | None,
        reporter: Reporter | None,
    ) -> Fit: ...

@final
class Preparation:
    def __init__(self, text: str) -> None: ...
    @property
    def columns(self) -> list[tuple[str, int | None]]: ...
    @property
    def feature_names(self) -> list[str]: ...
    @property
    def unnamed_width(self) -> int | None: ...
    @property
    def positions(self) -> list[int] | None: ...
    @property
    def missing_numbers(self) -> list[float]: ...
    def find(self, names: list[str]) -> list[int]: ...
    def apply(self, columns: list[NDArray[np.float64] | list[str]]) -> tuple[Floats, NDArray[np.bool_], list[int]]: ...

def save(
    path: str | os.PathLike[str],
    model: Model,
    parameters: str,
    feature_names: list[str] | None,
    preparation: str | None,
) -> None: ...
def load(path: str | os.PathLike[str]) -> tuple[Model, str, list[str] | None, str | None]: ...
def kmeans_plusplus(
    rows: Rows, weights: _Weights, k: int, trials: int | None, seed: int, threads: int | None
) -> list[int]: ...
def fit_parts(
    settings: KMeans,
    shape: tuple[int, int],
    read: Callable[[bytes], Iterable[bytes | tuple[Rows, _Weights]]],
    threads: int | None,
    reporter: Reporter | None,
) -> tuple[Fit, bool]: ...
def answer(request: bytes, rows: Rows, weights: _Weights, first_row: int, threads: int | None) -> bytes: ...
def merge_replies(first: bytes, others: Sequence[bytes]) -> bytes: ...
def fits_in_memory(bytes: int) -> bool: ...
def predict_few(centers: object, rows: object) -> Labels | None: ...
def run_command(args: list[str]) -> int: ...
