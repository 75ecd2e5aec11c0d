"""Time and memory of each job at a usual size and at ten times that, on one core. Linux only.

python -m benchmarks.sizes
"""

import multiprocessing
import resource
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import toolkit


def table(rows, columns):
    """Five factors and noise, made in place so that the peak memory is the table's own."""
    rng = np.random.default_rng(0)
    values, mixing = rng.normal(size=(rows, columns)), rng.normal(size=(5, columns))
    for block in np.array_split(values, 100):
        block += rng.normal(size=(len(block), 5)) @ mixing
    return values


def search(rows=10_000, columns=30, **options):
    return partial(toolkit.best_subsets, table(rows, columns), 10, workers=1, **options)


def blending(function, rows=10_000, models=50):
    outputs = table(rows, models)
    return partial(function, outputs, outputs[:, :5].mean(axis=1) + table(rows, 1)[:, 0])


def nullable(rows):
    return partial(toolkit.pca, pd.DataFrame(table(rows, 30)).astype("Float64"))


def repair(columns):
    rounded = np.corrcoef(table(columns // 2, columns).T).round(2)
    return partial(toolkit.nearest_correlation, rounded)


def resampling(function, rows):
    return partial(function, table(rows, 20), 5, workers=1, progress=False)


def saving(top):
    found = toolkit.best_subsets(table(1_000, 20), top=top)

    def there_and_back():
        with tempfile.TemporaryDirectory() as folder:
            found.save(Path(folder) / "search.json")
            toolkit.load(Path(folder) / "search.json")

    return there_and_back


# What is done, with n for the size that grows; its usual value; and what prepares the job.
JOBS = [
    ("exact, 10 of 30 columns, n rows", 10_000, search),
    ("exact, 10 of 30 columns, `top=n`", 100, lambda n: search(top=n)),
    ("`swap`, 10 of n columns, 200 rows", 500, lambda n: search(200, n, method="swap")),
    ("`subset_stability`, 5 of 20, n rows", 1_000, partial(resampling, toolkit.subset_stability)),
    ("`held_out_values`, 5 of 20, n rows", 1_000, partial(resampling, toolkit.held_out_values)),
    ("`pca`, 5,000 rows, n columns", 100, lambda n: partial(toolkit.pca, table(5_000, n))),
    ("`pca`, 30 nullable columns, n rows", 10_000, nullable),
    ("`nearest_correlation`, n columns", 30, repair),
    ("`blend`, 50 models, n rows", 100_000, partial(blending, toolkit.blend)),
    ("`blend`, n models, 10,000 rows", 50, lambda n: blending(toolkit.blend, models=n)),
    (
        "`compare_blends`, 10 models, n rows",
        1_000,
        lambda n: blending(toolkit.compare_blends, n, 10),
    ),
    ("save and load, 10 sizes, `top=n`", 100, saving),
]


def measure(number, n):
    """Seconds, and the megabytes by which the job raised the peak of its process."""
    job = JOBS[number][2](n)
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    job()
    seconds = time.perf_counter() - start
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e3


def main():
    threadpool_limits(1)
    print("| job | n | seconds | at 10 n | MB | at 10 n |\n" + "| --- " * 6 + "|")
    for number, (name, usual, prepare) in enumerate(JOBS):
        prepare(max(usual // 10, 20))()  # imports and compiles, before the fork
        figures = []
        for n in usual, 10 * usual:
            with multiprocessing.get_context("fork").Pool(1) as fresh:
                figures.append(fresh.apply(measure, (number, n)))
        times, peaks = zip(*figures, strict=True)
        cells = [name, f"{usual:,}", *(f"{t:.2g}" for t in times), *(f"{m:.0f}" for m in peaks)]
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
