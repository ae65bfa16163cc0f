"""The default fit on a local Dask cluster, beside `dask-ml`'s and the default on one machine.

    python cluster.py blobs:100 sift:1024 [--only kentroid dask-ml] [--limit SECONDS]

Two worker processes of one thread each hold the rows in 8 blocks, and have made a small fit before the clock starts.
A fit includes computing its labels. `dask-ml` is stopped at the limit, if there is one.
"""

import argparse
import signal
import time
import warnings

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

import kentroid.dask
from race import inertia
from workdata import load


def estimator(name: str, k: int):
    if name == "kentroid":
        return kentroid.dask.KMeans(k, random_state=0)
    import dask_ml.cluster

    return dask_ml.cluster.KMeans(k, random_state=0)


def timed(name: str, k: int, blocks: da.Array, limit: int):
    def give_up(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(limit)
    began = time.perf_counter()
    try:
        model = estimator(name, k).fit(blocks)
        model.labels_.compute()
    finally:
        signal.alarm(0)
    return model, time.perf_counter() - began


def pass_cost(blocks: da.Array, centers: np.ndarray) -> str:
    """The time of one of Lloyd's iterations, and the sizes of its request and of one reply."""
    make_pass, passes = kentroid.dask._pass, []

    def measured(request: bytes, *args):
        began, replies = time.perf_counter(), make_pass(request, *args)
        passes.append((time.perf_counter() - began, len(request), len(replies[0])))
        return replies

    kentroid.dask._pass = measured
    kentroid.dask.KMeans(len(centers), init=centers, max_iter=5, tol=0).fit(blocks)
    kentroid.dask._pass = make_pass
    seconds, request, reply = np.median(passes[1:], axis=0)
    return f"a pass {seconds:.3f} s, request {request / 1e6:.2f} MB, reply {reply / 1e6:.2f} MB"


def race(client: Client, workload: str, names: list[str], limit: int) -> None:
    x, k = load(workload.split(":")[0]), int(workload.split(":")[1])
    parts = [client.scatter(part) for part in np.array_split(x, 8)]
    shapes = [part.shape for part in np.array_split(x, 8)]
    blocks = da.concatenate([da.from_delayed(p, s, x.dtype) for p, s in zip(parts, shapes, strict=True)]).persist()
    wait(blocks)
    client.rebalance()
    single = kentroid.KMeans(k, random_state=0).fit(x).inertia_
    for name in names:
        estimator(name, 2).fit(blocks[:: len(x) // 200])
        try:
            model, seconds = timed(name, k, blocks, limit)
        except TimeoutError:
            print(f"{workload:12} {name:9} over {limit} s", flush=True)
            continue
        gap = inertia(x, model.cluster_centers_) / single - 1
        line = f"{workload:12} {name:9} {seconds:.2f} s  {model.n_iter_} iterations  {gap:+.3%} from one machine"
        print(line, pass_cost(blocks, model.cluster_centers_) if name == "kentroid" else "", sep="  ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", nargs="+", metavar="DATA:K")
    parser.add_argument("--only", nargs="+", choices=["kentroid", "dask-ml"], default=["kentroid", "dask-ml"])
    parser.add_argument("--limit", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        for workload in args.workloads:
            race(client, workload, args.only, args.limit)


if __name__ == "__main__":
    main()
