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

def kmeans_plusplus(
    rows: Rows, weights: _Weights, k: int, trials: int | None, seed: int, threads: int | None
) -> list[int]: ...
def run_command(args: list[str]) -> int: ...
