"""The rest of the family, each job beside the library that people use for it today.

    python family.py [JOB ...] [--budget SECONDS] [--effort EFFORT] [--only kentroid|peer]

Both sides get the same rows, and their own defaults unless a job's docstring says otherwise. A side runs with
seeds 0, 1, ... until its budget is spent, five times at most. Time and inertia are medians over those runs, and
inertia is measured here, in float64, from the centers and labels.
"""

import argparse
import statistics
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

from race import give_peers_their_best_blas

give_peers_their_best_blas()

import numpy as np  # noqa: E402
from sklearn import cluster  # noqa: E402

import kentroid  # noqa: E402
from timing import SETTLE_SECONDS  # noqa: E402
from workdata import gloss_texts, load  # noqa: E402


@dataclass
class Job:
    """Two ways to an answer from a seed, and the inertia of such an answer."""

    peer_name: str
    peer: Callable[[int], Any]
    ours: Callable[[int], Any]
    inertia: Callable[[Any], float]


def error(x: np.ndarray, centers: np.ndarray, labels: np.ndarray) -> float:
    parts = np.array_split(np.arange(len(x)), 32)
    return float(sum(np.square(x[rows] - centers[labels[rows]], dtype=np.float64).sum() for rows in parts))


def nearest_error(x: np.ndarray, centers: np.ndarray) -> float:
    model = kentroid.KMeans(len(centers))
    model.cluster_centers_ = centers
    return -model.score(x)


def both(run: Callable[[ModuleType, int], Any], inertia: Callable[[Any], float]) -> Job:
    return Job("scikit-learn", partial(run, cluster), partial(run, kentroid), inertia)


def sparse(k: int, effort: str | None) -> Job:
    """TF-IDF of the WordNet glosses."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    x = TfidfVectorizer().fit_transform(gloss_texts())

    def inertia(model: Any) -> float:
        centers, labels, cells = model.cluster_centers_, model.labels_, x.tocoo()
        products = cells.data @ centers[labels[cells.row], cells.col]
        return float(cells.data @ cells.data - 2 * products + np.square(centers).sum(1)[labels].sum())

    return Job(
        "scikit-learn",
        lambda seed: cluster.KMeans(k, random_state=seed).fit(x),
        lambda seed: kentroid.KMeans(k, effort=effort or "auto", random_state=seed).fit(x),
        inertia,
    )


def estimator(name: str, data: str, k: int, _: str | None) -> Job:
    x = load(data)
    return both(
        lambda library, seed: getattr(library, name)(k, random_state=seed).fit(x),
        lambda model: error(x, model.cluster_centers_, model.labels_),
    )


def partial_fit(data: str, k: int, _: str | None) -> Job:
    """One pass over the shuffled rows, in batches of 1,024."""
    x = np.random.default_rng(0).permutation(load(data))

    def run(library: ModuleType, seed: int) -> Any:
        model = library.MiniBatchKMeans(k, random_state=seed)
        for start in range(0, len(x), 1024):
            model.partial_fit(x[start : start + 1024])
        return model

    return both(run, lambda model: nearest_error(x, model.cluster_centers_))


def like_faiss(effort: str | None, max_iter: int) -> dict[str, Any]:
    """Faiss's own method, one random start, with the iterations that reach its inertia. Or else just the effort."""
    return {"effort": effort} if effort else {"effort": "textbook", "init": "random", "n_init": 1, "max_iter": max_iter}


def cosine(effort: str | None) -> Job:
    """k = 256 on `glosses`. Faiss trains on all rows and then labels them. We run `like_faiss`."""
    import faiss

    x = load("glosses")

    def peer(seed: int) -> tuple[np.ndarray, np.ndarray]:
        model = faiss.Kmeans(x.shape[1], 256, spherical=True, max_points_per_centroid=len(x), seed=seed)
        model.train(x)
        return model.centroids, model.assign(x)[1]

    def ours(seed: int) -> tuple[np.ndarray, np.ndarray]:
        model = kentroid.KMeans(256, metric="cosine", random_state=seed, **like_faiss(effort, 25)).fit(x)
        return model.cluster_centers_, model.labels_

    return Job("Faiss", peer, ours, lambda answer: error(x, *answer))


def equal_sizes(data: str, effort: str | None) -> Job:
    """20,000 random rows in 50 clusters of 400. The peer makes one start, not its default of ten."""
    from k_means_constrained import KMeansConstrained

    x = np.random.default_rng(0).permutation(load(data))[:20_000].astype(np.float64)
    sizes = {"size_min": 400, "size_max": 400}

    def inertia(model: Any) -> float:
        assert (np.bincount(model.labels_) == 400).all()
        return error(x, model.cluster_centers_, model.labels_)

    return Job(
        "k-means-constrained",
        lambda seed: KMeansConstrained(50, n_init=1, random_state=seed, **sizes).fit(x),
        lambda seed: kentroid.KMeans(50, effort=effort or "auto", random_state=seed, **sizes).fit(x),
        inertia,
    )


def codebooks(effort: str | None) -> Job:
    """48 codebooks of 256 on `glosses`. Our time includes cutting the columns apart. We run `like_faiss`."""
    import faiss

    x = load("glosses")
    parts = np.hsplit(x, 48)

    def peer(seed: int) -> Any:
        quantizer = faiss.ProductQuantizer(x.shape[1], 48, 8)
        quantizer.cp.seed = seed
        quantizer.train(x)
        return faiss.vector_to_array(quantizer.centroids).reshape(48, 256, -1)

    def ours(seed: int) -> Any:
        models = kentroid.fit_many(parts, 256, random_state=seed, **like_faiss(effort, 20))
        return [model.cluster_centers_ for model in models]

    return Job("Faiss", peer, ours, lambda books: sum(map(nearest_error, parts, books)))


def transform(data: str, k: int, _: str | None) -> Job:
    """Distances to the same centers, from at most 200,000 rows."""
    x = load(data)[:200_000]
    centers = x[:: len(x) // k][:k] + 1e-3
    models = {library: library.KMeans(k, init=centers, max_iter=1).fit(centers) for library in (cluster, kentroid)}
    return both(
        lambda library, _: models[library].transform(x),
        lambda distances: float(np.square(distances.min(1), dtype=np.float64).sum()),
    )


JOBS: dict[str, Callable[[str | None], Job]] = {
    "sparse:20": partial(sparse, 20),
    "sparse:500": partial(sparse, 500),
    "minibatch:sift": partial(estimator, "MiniBatchKMeans", "sift", 256),
    "minibatch:blobs": partial(estimator, "MiniBatchKMeans", "blobs", 100),
    "partial_fit:sift": partial(partial_fit, "sift", 256),
    "partial_fit:blobs": partial(partial_fit, "blobs", 100),
    "bisecting": partial(estimator, "BisectingKMeans", "sift", 256),
    "cosine": cosine,
    "sizes:cities": partial(equal_sizes, "cities"),
    "sizes:blobs": partial(equal_sizes, "blobs"),
    "codebooks": codebooks,
    "transform:sift": partial(transform, "sift", 256),
    "transform:blobs": partial(transform, "blobs", 100),
    "transform:fashion": partial(transform, "fashion", 10),
}


def measure(run: Callable[[int], Any], inertia: Callable[[Any], float], budget: float) -> tuple[float, float]:
    times: list[float] = []
    inertias = []
    while len(times) < 5 and sum(times) < budget:
        time.sleep(SETTLE_SECONDS)
        began = time.perf_counter()
        answer = run(len(times))
        times.append(time.perf_counter() - began)
        inertias.append(inertia(answer))
    return statistics.median(times), statistics.median(inertias)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"the start of any of: {', '.join(JOBS)}")
    parser.add_argument("--budget", type=float, default=10, help="seconds for each side of a job")
    parser.add_argument("--effort", help="in place of the job's own")
    parser.add_argument("--only", choices=["kentroid", "peer"])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in (name for name in JOBS if name.startswith(tuple(options.jobs or [""]))):
        job = JOBS[name](options.effort)
        sides = [("kentroid", "kentroid", job.ours), ("peer", job.peer_name, job.peer)]
        results = {
            label: measure(run, job.inertia, options.budget)
            for side, label, run in sides
            if options.only in (None, side)
        }
        cells = [f"{label} {seconds:.3f} s, inertia {inertia:.6g}" for label, (seconds, inertia) in results.items()]
        if options.only is None:
            ours, theirs = results.values()
            cells.append(f"{theirs[0] / ours[0]:.1f}x, inertia {ours[1] / theirs[1] - 1:+.2%}")
        print(f"{name:18}", " | ".join(cells), flush=True)


if __name__ == "__main__":
    main()
