"""Times the command from a CSV to a labeled CSV, against Polars with scikit-learn.

Both are whole processes, start-up included. Each reads the table, standardizes its 20 columns, fits with its
defaults, and writes every row with its cluster and distance. The rows are overlapping blobs, written to four
decimals. A 200-row table is timed too, with and without -k.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

PEER = """
import json, sys
import numpy as np, polars as pl
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler

table = pl.read_csv(sys.argv[1])
rows = StandardScaler(copy=False).fit_transform(table.to_numpy(order="c", writable=True))
model = KMeans(int(sys.argv[2]), random_state=0, copy_x=False).fit(rows)
distance = model.transform(rows).min(axis=1).astype(np.float32)
table.with_columns(cluster=model.labels_, distance=distance).write_csv(sys.argv[3])
print(json.dumps({"inertia": model.inertia_}))
"""


def write_table(path: Path, rows: int, columns: int, k: int) -> None:
    rng = np.random.default_rng(0)
    values = rng.uniform(-3, 3, (k, columns))[rng.integers(k, size=rows)] + rng.normal(size=(rows, columns))
    values = (values + 10) * rng.choice([1, 10, 100], columns)
    pl.DataFrame(values, schema=[f"measure_{i}" for i in range(columns)]).write_csv(path, float_precision=4)


def race(commands: dict[str, list[str]], output: Path, runs: int) -> dict[str, float]:
    """Prints and returns each command's median seconds. They take turns, so that drift hits all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in commands}
    inertia = {}
    for _ in range(runs):
        for name, command in commands.items():
            output.unlink(missing_ok=True)
            began = time.perf_counter()
            printed = subprocess.run(command, check=True, capture_output=True).stdout
            seconds[name].append(time.perf_counter() - began)
            inertia[name] = json.loads(printed)["inertia"]
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    for name, median in medians.items():
        print(f"  {name:<22}{median:8.3f} s   inertia {inertia[name]:.7g}")
    return medians


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kentroid", default="kentroid", help="the command to time")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("-k", type=int, default=8)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        table, output = Path(folder, "table.csv"), Path(folder, "labeled.csv")
        ours = [args.kentroid, "fit", str(table), "-o", str(output), "--json"]
        write_table(table, args.rows, 20, args.k)
        print(f"{args.rows:,} x 20, {table.stat().st_size / 1e6:.0f} MB, k = {args.k}")
        peer = [sys.executable, "-c", PEER, str(table), str(args.k), str(output)]
        medians = race({"kentroid": [*ours, "-k", str(args.k)], "polars + scikit-learn": peer}, output, args.runs)
        print(f"  ratio {medians['polars + scikit-learn'] / medians['kentroid']:.2f}")
        write_table(table, 200, 5, 5)
        print("200 x 5")
        race({"kentroid -k 5": [*ours, "-k", "5"], "kentroid, choosing k": ours}, output, 21)


if __name__ == "__main__":
    main()
