"""How soon an exact search answers its time limit and Ctrl-C, and what a tiny search costs.

    python -m benchmarks.stopping

Ctrl-C is a real signal with SIGINT's handler, from an interval timer, so it needs a Unix.
"""

import signal
import timeit
import warnings
from time import perf_counter
from typing import Any

import numpy as np

import toolkit

SEARCHING = 1.2  # seconds between the end of the preparation and the stop
CASES: list[tuple[int, dict[str, Any]]] = [
    (60, {}),
    (60, {"top": 1000}),
    (160, {}),
    (160, {"criterion": "gcd"}),
    (200, {}),
    (200, {"criterion": "r2", "target": 0}),
    (200, {"criterion": "det"}),
    (500, {"criterion": "rv"}),
    (1400, {}),  # last, since its threads finish their node after the call has returned
]


def seconds(data: np.ndarray, limit: float | None, options: dict[str, Any]) -> float:
    start = perf_counter()
    found = toolkit.best_subsets(data, range(15, 21), time_limit=limit, progress=False, **options)
    assert not found.proven
    return perf_counter() - start


def main() -> None:
    warnings.filterwarnings("ignore", "The search")
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    swiss = toolkit.datasets.load("swiss")[0]
    toolkit.best_subsets(swiss, criterion="det")
    for sizes in (3, range(1, 7)):
        times = timeit.repeat(lambda s=sizes: toolkit.best_subsets(swiss, s), number=1, repeat=500)
        print(f"swiss, sizes={sizes}: {1e3 * np.median(times):.2f} ms")
    print("Seconds, for sizes 15 to 20 of random columns")
    print("columns  at time_limit=0  past the limit  after Ctrl-C")
    for columns, options in CASES:
        data = np.random.default_rng(0).normal(size=(columns + 100, columns))
        least = seconds(data, 0, options)
        limit = least + SEARCHING
        late = seconds(data, limit, options) - limit
        limit += least  # the last call's threads may still be slowing the preparation
        signal.setitimer(signal.ITIMER_REAL, limit)
        deaf = seconds(data, None, options) - limit
        print(
            f"{columns:7}  {least:15.2f}  {late:14.2f}  {deaf:12.2f}  {options or ''}", flush=True
        )


if __name__ == "__main__":
    main()
