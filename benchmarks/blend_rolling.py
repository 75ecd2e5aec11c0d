"""How the time of `rolling_blend` grows with the rows, on one core, with a fit at every row.

python -m benchmarks.blend_rolling [--rows N]
"""

import argparse
import sys
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.blend_gaps import with_gaps
from benchmarks.blend_speed import pool
from benchmarks.timing import race
from toolkit.blending import rolling_blend

MODELS = 10
START = 2  # so that ten times the rows are ten times the fits
MOST_GROWTH = 13
CASES = {
    "ridge": {},
    "convex": {"method": "convex"},
    "convex, a window of half the rows": {"method": "convex", "window": 0.5},
    "convex, a tenth missing": {"method": "convex", "missing": "fill"},
}


def job(rows: int, options: dict) -> partial:
    outputs, y = pool(rows, MODELS, noise=0.3)
    if "missing" in options:
        outputs = with_gaps(outputs, np.random.default_rng(0))
    if "window" in options:
        options = options | {"window": int(options["window"] * rows)}
    return partial(rolling_blend, outputs, y, start=START, progress=False, **options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200, help="of the shorter table")
    rows = parser.parse_args().rows
    print(f"{10 * rows:,} rows of {MODELS} models against {rows:,}: at most {MOST_GROWTH}x")
    growths = []
    with threadpool_limits(1):
        for name, options in CASES.items():
            few, many = race(job(rows, options), job(10 * rows, options), patience=2, rounds=3)[0]
            growths.append(many / few)
            print(f"{name:<36}{many / few:5.1f}x the time{100 * many / rows:7.2f} ms a row")
    sys.exit(max(growths) > MOST_GROWTH)


if __name__ == "__main__":
    main()
