"""What one thread and one message cost in a pass at k = 65,536 on 768 columns: the basis of docs/scale.md's estimate.

It needs about 6 GB.
"""

import contextlib
import time

import numpy as np

from kentroid import KMeans, _native

K, COLS, ROWS = 65_536, 768, 5_000


class Measured(Exception):
    pass


def main() -> None:
    x = np.random.default_rng(0).standard_normal((K + ROWS, COLS), np.float32) / np.float32(COLS**0.5)

    def seconds(request: bytes, rows: int) -> tuple[float, int]:
        began, reply = time.perf_counter(), _native.answer(request, x[-rows:], None, 0, 1)
        return time.perf_counter() - began, len(reply)

    def read(request: bytes) -> list:
        if len(request) < K * COLS:
            return [(x, None)]
        (fixed, _), (total, reply) = seconds(request, 16), seconds(request, ROWS)
        print(f"{1e3 * (total - fixed) / ROWS:.2f} ms a row, and {fixed:.1f} s a task")
        print(f"request {len(request) / 1e9:.2f} GB, reply {reply / 1e9:.2f} GB")
        raise Measured

    with contextlib.suppress(Measured):
        KMeans(K, init=x[:K])._fit_parts(x, read)


if __name__ == "__main__":
    main()
