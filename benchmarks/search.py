"""The exact search against the latest release, with every optimum checked.

python -m benchmarks.search [--quick] [PART ...]

    optima     the time of each case over the release's; both must give the same subset
    start      likewise for a first search of 30 columns, from an empty cache and a filled one
    lesson     a first lesson from an empty cache, over the time to import the libraries
    compile    what `python -m toolkit compile` takes, if it is named
    enumerate  pruned searches against method="enumerate", on plain and on nearly singular tables
    yardstick  against the reference's plain leaps and bounds, if the reference is there
    workers, sharing, delays

Each time is that of a whole call on one core. The two sides of a ratio take turns, and each counts
its best. The exit status is 1 if an answer is wrong or a "must" is missed.
"""

import _thread
import argparse
import os
import signal
import subprocess
import sys
import tempfile
import threading
import timeit
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from statistics import geometric_mean

from threadpoolctl import threadpool_limits

import toolkit
from benchmarks import arguments, reference, release
from benchmarks.figures import at_least, at_most, check, summarise
from benchmarks.reference import WARM_UP, Case
from benchmarks.release import race_release
from benchmarks.timing import race

search = partial(toolkit.best_subsets, workers=1, time_limit=None, progress=False)


SMALL = Case("wdbc", "rv", 6)  # for a first answer

LESSON = """
import numpy as np, pandas as pd, toolkit
rng = np.random.default_rng(0)
x = pd.DataFrame(rng.normal(size=(80, 10)) + rng.normal(size=(80, 1))).add_prefix("x")
table = x.assign(y=x.x0 - x.x1 + rng.normal(size=80))
found = [toolkit.best_subsets(x, criterion=name) for name in ("rm", "rv", "det")]
found.append(toolkit.best_subsets(x, 4, quotas=[(["x0", "x1", "x2"], 2, None)]))
found.append(toolkit.best_model(table, formula="y ~ ."))
found.append(toolkit.best_model(x, target=table.y > 0, criterion="deviance"))
print(*found, found[-1].summary(), toolkit.blend(x, table.y))
assert all(one.proven for one in found)
"""


def short(case):
    return case.size == 10


def confirm(case, best):
    """Check an answer against the reference's optimum, if there is one."""
    check(best.proven, f"{case} is not proven")
    if row := reference.optima().get(case):
        close = abs(best.value - float(row["value"])) < 1e-11
        check(close and best.indices == row["indices"], f"{case} gave {best}")


def optima(quick):
    cases, ratios = [case for case in reference.cases() if short(case) or not quick], {}
    print(f"{'':28}{'release':>12}{'ours':>12}{'speed':>8}{'its nodes':>12}{'ours':>12}")
    with release.Release() as old:
        race_release(old, rounds=1, **SMALL.question())  # compiles
        race_release(old, rounds=1, **WARM_UP.question())
        for case in cases:
            theirs, ours = race_release(old, patience=1.5, rounds=25, **case.question())
            same = ours.indices == theirs.indices and abs(ours.value - theirs.value) < 1e-11
            check(same, f"{case} gave {ours}, and the release {theirs}")
            confirm(case, ours)
            ratios[case] = theirs.seconds / ours.seconds
            print(
                f"{case!s:28}{theirs.seconds:10.4f} s{ours.seconds:10.4f} s{ratios[case]:7.2f}x"
                f"{theirs.nodes:12,}{ours.nodes:12,}"
            )
    worst = min(ratios, key=ratios.get)
    print(
        f"all {len(cases)} optima are the release's" + ", and the reference's" * reference.PRESENT
    )
    mean = geometric_mean(ratios.values())
    yield at_least(f"speed over the release's, mean of {len(cases)}", mean, 0.95)
    print(f"the least is {ratios[worst]:.2f}x, for {worst}")


def start(quick):
    """A new process imports, compiles and searches. Another then finds the cache filled."""
    sources = release.folder(), release.ROOT
    calls = [partial(from_nothing, source, SMALL) for source in sources]
    (theirs, ours), found = race(*calls, patience=0 if quick else 50, rounds=3)
    check(found[0].indices == found[1].indices, f"{SMALL} gave {found}")
    print(f"{SMALL}, empty cache: the release {theirs:.1f} s, ours {ours:.1f} s")
    yield at_most("a first search of 30 columns, over the release's", ours / theirs, 1, 0.5)
    calls = [partial(release.first_answer, one, None, **SMALL.question()) for one in sources]
    theirs, ours = race(*calls, patience=10)[0]
    print(f"{SMALL}, filled cache: the release {theirs:.2f} s, ours {ours:.2f} s")


def from_nothing(source, case):
    with tempfile.TemporaryDirectory() as cache:
        return release.first_answer(source, cache, **case.question())


def with_an_empty_cache(*arguments):
    with tempfile.TemporaryDirectory() as cache:
        variables = os.environ | {"NUMBA_CACHE_DIR": cache, "PYTHONPATH": str(release.ROOT)}
        subprocess.run([sys.executable, *arguments], env=variables, check=True, capture_output=True)
        return sum(path.stat().st_size for path in Path(cache).rglob("*.nbc"))


def lesson(_):
    """Three criteria, a quota, a BIC, a logistic model and a blend, each run in a new process."""
    scripts = "import numba, pandas, scipy.stats", LESSON
    (imports, ours), _ = race(
        *(partial(with_an_empty_cache, "-c", s) for s in scripts), patience=12
    )
    print(f"a first lesson: {ours:.2f} s, where importing the libraries takes {imports:.2f} s")
    yield at_most("a first lesson, over the imports", ours / imports, 4, 2)


def compile_all(_):
    (seconds,), (size,) = race(partial(with_an_empty_cache, "-m", "toolkit", "compile"), rounds=1)
    print(f"every kernel: {seconds:.0f} s on {os.cpu_count()} cores, {size / 1e6:.0f} MB")
    return []


def enumerated(quick):
    """The window of tecator has a condition number of 1e11."""
    window = reference.matrix("tecator")[40:58, 40:58]
    tables = [("wdbc", reference.matrix("wdbc"), 6 if quick else 8), ("tecator 40-57", window, 10)]
    for (name, cov, largest), criterion in product(tables, ["rm", "rv", "gcd"]):
        ask = partial(search, cov=cov, sizes=range(1, largest + 1), criterion=criterion)
        (slow, fast), found = race(partial(ask, method="enumerate"), ask, patience=1)
        subsets = [[best.indices for best in one if best.proven] for one in found]
        check(subsets[0] == subsets[1] and len(subsets[1]) == largest, f"{name} gave {subsets}")
        print(
            f"{name} {criterion}, sizes 1 to {largest}: as enumerated, {slow / fast:.1f}x as fast"
        )
    for row in reference.rows("collinear"):
        (best,) = search(cov=window, sizes=int(row["size"]), criterion=row["criterion"])
        check(best.proven and best.indices == row["indices"], f"{row} gave {best}")
    return []


def yardstick(quick):
    if not reference.PRESENT:
        print(f"no yardstick: there is no {reference.FOLDER}")
        return
    stick, ratios = reference.yardstick(), []
    stick.best(reference.matrix("wdbc")[:8, :8].copy(), 3, "rm")
    print(f"{'':28}{'yardstick':>12}{'ours':>12}{'speed':>8}")
    for case in (case for case in reference.cases() if short(case) or not quick):
        theirs = partial(stick.best, reference.matrix(case.name), case.size, case.criterion)
        (slow, fast), (_, found) = race(theirs, partial(search, **case.question()), patience=2)
        confirm(case, found[case.size])
        print(f"{case!s:28}{slow:10.3f} s{fast:10.3f} s{slow / fast:7.1f}x")
        ratios += [slow / fast] * (slow > 0.05)
    yield at_least(f"against the yardstick, mean of {len(ratios)}", geometric_mean(ratios), 4, 10)
    yield at_least("against the yardstick, the least", min(ratios), 1, 4)


def workers(quick):
    """Two separate searches at once show what the machine's second core is worth."""
    cases, ratios = [Case("sonar", "rv", 8), Case("sonar", "rm", 9), Case("sonar", "gcd", 9)], []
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
    yield at_least("two workers against one", geometric_mean(ratios), 1.7, 1.9)


def twice(call, pool):
    return [future.result() for future in [pool.submit(call), pool.submit(call)]]


def sharing(quick):
    sizes, tops = [], []
    for criterion in ["rv", "gcd"] if quick else ["rm", "rv", "gcd"]:
        case = Case("spectf" if reference.available("spectf") else "ionosphere", criterion, 10)
        ask = partial(search, **case.question())
        calls = ask, partial(ask, sizes=range(1, 11)), partial(ask, top=10)
        (one, every, ten), found = race(*calls, patience=15)
        check(found[0][10] == found[1][10] == found[2][10], f"{case} depends on sizes or top")
        print(f"{case!s:28}{one:8.2f} s alone, {every:.2f} s from size 1, {ten:.2f} s for ten")
        sizes.append(every / one)
        tops.append(ten / one)
    yield at_most("sizes 1 to 10 against 10, the worst", max(sizes), 1.5, 1.1)
    yield at_most("top=10 against top=1, the worst", max(tops), 2, 1.3)


def delays(quick):
    swiss = toolkit.datasets.load("swiss")[0].to_numpy()
    tiny = min(timeit.repeat(partial(toolkit.best_subsets, swiss, 3), number=50, repeat=9)) / 50
    print(f"a tiny search, 3 of 6 columns from data: {tiny * 1e3:.2f} ms")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts deaf to it
    endless, late = partial(search, **Case("sonar", "rm", 25).question(), workers=None), []
    with warnings.catch_warnings(action="ignore"):
        for stop in 0.3, 1.0:
            late.append(race(partial(endless, time_limit=stop), patience=0)[0][0] - stop)
            threading.Timer(stop, _thread.interrupt_main).start()
            late.append(race(endless, patience=0)[0][0] - stop)
    yield at_most("answer to Ctrl-C or the time limit", max(late), 0.5, 0.25, " s")


PARTS = {
    "optima": optima,
    "start": start,
    "lesson": lesson,
    "enumerate": enumerated,
    "yardstick": yardstick,
    "workers": workers,
    "sharing": sharing,
    "delays": delays,
}


def main():
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=layout)
    parser.add_argument("--quick", action="store_true", help="only the short cases")
    every = PARTS | {"compile": compile_all}  # that one runs only if it is named
    options = arguments.parse(parser, every)
    search(**SMALL.question())  # compiles, and loads the BLAS to be limited
    with threadpool_limits(1):
        figures = [f for name in options.parts or PARTS for f in every[name](options.quick)]
    sys.exit(not summarise(figures))


if __name__ == "__main__":
    main()
