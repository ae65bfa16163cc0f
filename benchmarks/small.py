"""The cost of small calls, where the wrapping weighs more than the arithmetic.

    python small.py

Faiss gets float32, its own type. A fit includes building the estimator and labelling the rows.
"""

from collections.abc import Callable

import numpy as np

from race import give_peers_their_best_blas
from timing import median_seconds


def main() -> None:
    give_peers_their_best_blas()
    import faiss
    from sklearn import cluster, datasets

    import kentroid

    def faiss_fit(x: np.ndarray, k: int) -> np.ndarray:
        model = faiss.Kmeans(x.shape[1], k, seed=0)
        model.train(x)
        return model.assign(x)[1]

    def predict_one(x: np.ndarray, k: int) -> dict[str, Callable]:
        row, centers = x[-1:], x[:k]
        ours, theirs = (lib.KMeans(k, init=centers, max_iter=1).fit(centers) for lib in (kentroid, cluster))
        index = faiss.IndexFlatL2(x.shape[1])
        index.add(centers)
        assert ours.predict(row)[0] == theirs.predict(row)[0] == index.search(row, 1)[1].item()
        return {
            "kentroid": lambda: ours.predict(row),
            "faiss": lambda: index.search(row, 1),
            "sklearn": lambda: theirs.predict(row),
        }

    iris = datasets.load_iris().data.astype(np.float32)
    wide = np.random.default_rng(0).random((1000, 128), np.float32)
    jobs = {
        "textbook fit of Iris": {
            "kentroid": lambda: kentroid.KMeans(3, effort="textbook", random_state=0).fit(iris),
            "faiss": lambda: faiss_fit(iris, 3),
            "sklearn": lambda: cluster.KMeans(3, random_state=0).fit(iris),
        },
        "predict one row, k=3, d=4": predict_one(iris, 3),
        "predict one row, k=256, d=128": predict_one(wide, 256),
    }
    for job, calls in jobs.items():
        seconds = {name: median_seconds(call, budget=0.3) for name, call in calls.items()}
        cells = "  ".join(f"{name} {s * 1e6:7.1f} us" for name, s in seconds.items())
        print(f"{job:30} {cells}  {seconds['faiss'] / seconds['kentroid']:5.1f}x faiss", flush=True)


if __name__ == "__main__":
    main()
