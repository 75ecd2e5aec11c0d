"""The exact search against its targets, with every optimum checked.

python -m benchmarks.search [--quick] [optima] [collinear] [workers] [sharing] [start] [delays]

Each time is that of a whole call. The two sides of a ratio take turns, and each counts its best of
up to five. The exit status is 1 if an answer is wrong or a "must" is missed.
"""

import _thread
import argparse
import os
import subprocess
import sys
import tempfile
import threading
import timeit
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import geometric_mean
from typing import NamedTuple

from threadpoolctl import threadpool_limits

import toolkit
from benchmarks import reference
from benchmarks.reference import Case
from benchmarks.timing import race

search = partial(toolkit.best_subsets, workers=1, time_limit=None, progress=False)


class Figure(NamedTuple):
    name: str
    value: float
    must: float
    aim: float
    unit: str = "x"

    def reaches(self, mark, larger_is_better):
        return self.value >= mark if larger_is_better else self.value <= mark

    @property
    def verdict(self):
        larger = self.aim > self.must
        if not self.reaches(self.must, larger):
            return "MISSED"
        return "aim met" if self.reaches(self.aim, larger) else "met"


def check(right, what):
    if not right:
        sys.exit(f"WRONG: {what}")


def optima(quick):
    yardstick, ratios = reference.yardstick(), []
    yardstick.best(reference.matrix("wdbc")[:8, :8].copy(), 3, "rm")
    print(f"{'':28}{'yardstick':>12}{'ours':>12}{'ratio':>8}{'nodes':>12}{'a node':>10}")
    for case, row in reference.optima().items():
        if quick and case.size != 10:
            continue
        theirs = partial(yardstick.best, reference.matrix(case.name), case.size, case.criterion)
        (slow, fast), (_, found) = race(theirs, partial(search, **case.question()))
        best = found[case.size]
        close = abs(best.value - float(row["value"])) < 1e-11
        check(best.proven and close and best.indices == row["indices"], f"{case} gave {best}")
        print(
            f"{case!s:28}{slow:10.3f} s{fast:10.3f} s{slow / fast:7.1f}x{found.nodes:12,}"
            f"{fast / found.nodes * 1e6:7.1f} us"
        )
        ratios += [slow / fast] * (slow > 0.05)
    yield Figure(f"against the yardstick, mean of {len(ratios)}", geometric_mean(ratios), 4, 10)
    yield Figure("against the yardstick, the least", min(ratios), 1, 4)


def collinear(quick):
    cov, rows = reference.matrix("tecator")[40:58, 40:58], reference.rows("collinear")
    for row in rows:
        (best,) = search(cov=cov, sizes=int(row["size"]), criterion=row["criterion"])
        check(best.proven and best.indices == row["indices"], f"{row} gave {best}")
    print(f"all {len(rows)} optima of the collinear window are found and proven")
    return []


def workers(quick):
    """Two separate searches at once show what the machine's second core is worth."""
    cases, ratios = [Case("spectf", "rv", 10), Case("sonar", "rm", 8), Case("sonar", "gcd", 9)], []
    for case in cases[: 1 if quick else None]:
        ask = partial(search, **case.question())
        with ThreadPoolExecutor(2) as pool:
            calls = ask, partial(ask, workers=2), partial(twice, ask, pool)
            (one, two, both), found = race(*calls, patience=45, rounds=9)
        check(list(found[0]) == list(found[1]), f"{case} depends on the workers")
        print(
            f"{case!s:28}{one:8.2f} s with one worker, {two:.2f} s with two: {one / two:.2f}x, "
            f"where two separate searches gain {2 * one / both:.2f}x"
        )
        ratios.append(one / two)
    yield Figure("two workers against one", geometric_mean(ratios), 1.7, 1.9)


def twice(call, pool):
    return [future.result() for future in [pool.submit(call), pool.submit(call)]]


def sharing(quick):
    sizes, tops = [], []
    for criterion in ["rv", "gcd"] if quick else ["rm", "rv", "gcd"]:
        case = Case("spectf", criterion, 10)
        ask = partial(search, **case.question())
        calls = ask, partial(ask, sizes=range(1, 11)), partial(ask, top=10)
        (one, every, ten), found = race(*calls, patience=15)
        check(found[0][10] == found[1][10] == found[2][10], f"{case} depends on sizes or top")
        print(f"{case!s:28}{one:8.2f} s alone, {every:.2f} s from size 1, {ten:.2f} s for ten")
        sizes.append(every / one)
        tops.append(ten / one)
    yield Figure("sizes 1 to 10 against 10, the worst", max(sizes), 1.5, 1.1)
    yield Figure("top=10 against top=1, the worst", max(tops), 2, 1.3)


def start(quick):
    """The search is too short to count, so this is the time of importing, compiling and loading."""
    ours = (
        "import sys, numpy, toolkit; cov = numpy.loadtxt(sys.argv[1], delimiter=',');"
        "print(toolkit.best_subsets(cov=cov, sizes=10, criterion='rv')[10])"
    )
    scripts = [
        [reference.FOLDER / "yardstick.py", "cpuact", "rv", "10"],
        ["-c", ours, reference.matrix_file("cpuact")],
    ]
    with tempfile.TemporaryDirectory() as folder:
        options = {"env": os.environ | {"NUMBA_CACHE_DIR": folder}, "capture_output": True}
        calls = [
            partial(subprocess.run, [sys.executable, *s], check=True, **options) for s in scripts
        ]
        cold, warm = race(*calls, patience=0)[0], race(*calls, patience=15)[0]
    for name, (theirs, own), must, aim in ("empty", cold, 3, 1.5), ("filled", warm, 1.5, 1):
        print(f"{name} cache: the yardstick's script {theirs:.2f} s, ours {own:.2f} s")
        yield Figure(f"first answer, {name} cache", own / theirs, must, aim)


def delays(quick):
    swiss = toolkit.datasets.load("swiss")[0].to_numpy()
    tiny = min(timeit.repeat(partial(toolkit.best_subsets, swiss, 3), number=50, repeat=9)) / 50
    print(f"a tiny search, 3 of 6 columns from data: {tiny * 1e3:.2f} ms")
    endless, late = partial(search, **Case("sonar", "rm", 25).question(), workers=None), []
    with warnings.catch_warnings(action="ignore"):
        for stop in 0.3, 1.0:
            late.append(race(partial(endless, time_limit=stop), patience=0)[0][0] - stop)
            threading.Timer(stop, _thread.interrupt_main).start()
            late.append(race(endless, patience=0)[0][0] - stop)
    yield Figure("answer to Ctrl-C or the time limit", max(late), 0.5, 0.25, " s")


PARTS = {part.__name__: part for part in (optima, collinear, workers, sharing, start, delays)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="default: all")
    parser.add_argument("--quick", action="store_true", help="only the short cases")
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    search(cov=reference.matrix("wdbc"), sizes=3)  # compiles, and loads the BLAS to be limited
    with threadpool_limits(1):
        figures = [f for name in options.parts or PARTS for f in PARTS[name](options.quick)]
    print(f"\n{'':40}{'measured':>10}{'must':>8}{'aim':>8}")
    for f in figures:
        marks = "".join(f"{f'{mark:g}{f.unit}':>8}" for mark in (f.must, f.aim))
        print(f"{f.name:40}{f'{f.value:.2f}{f.unit}':>10}{marks}   {f.verdict}")
    sys.exit(any(f.verdict == "MISSED" for f in figures))


if __name__ == "__main__":
    main()
