"""The middle sizes of 40 to 100 variables, with every optimum checked.

python -m benchmarks.hard [--minutes M] [PART ...]

    stick    rm against the reference's plain search under the spectral bound, if that is there
    rm       sonar rm 12 against the first release
    rv       rv against the first release, which is cut off at five minutes
    stopped  searches stopped after two seconds, against method="swap"

and, only if named, these, which take all cores and may take an hour or more:

    twenty   sonar rm 20
    sizes    every size of sonar by rm, each for M minutes at most (default 1)
    open     the reference's cases that it has not proven, likewise

Ratios are of whole calls on one core. The exit status is 1 if an answer is wrong or a "must" is
missed.
"""

import argparse
import sys
import warnings
from functools import partial
from statistics import geometric_mean

from threadpoolctl import threadpool_limits

import toolkit
from benchmarks import arguments, reference, release
from benchmarks.figures import at_least, check, summarise
from benchmarks.reference import WARM_UP, Case
from benchmarks.timing import race

CUT_OFF = 300  # seconds
RV = [Case("waveform", "rv", 20), Case("spectf", "rv", 28), Case("sonar", "rv", 40)]
STOPPED = [Case("sonar", "rm", 20), Case("sonar", "rv", 20), Case("tecator", "rm", 12), RV[2]]
SMALL = Case("wdbc", "rv", 6)

search = partial(toolkit.best_subsets, time_limit=None, progress=False)


def confirm(case, best):
    """Check a value and its bound against the reference, or else against method="swap"."""
    if row := reference.hard().get(case):
        known, optimal = float(row["value"]), bool(row["proven_by"])
    else:
        known, optimal = search(**case.question(), method="swap")[case.size].value, False
    check(best.bound > known - 1e-11, f"{case}: {known} lies above the bound of {best}")
    check(not best.proven or best.value > known - 1e-11, f"{case}: {known} beats {best}")
    if optimal and best.proven:
        check(best.indices == row["indices"], f"{case} gave {best}")
    return known


def stick(_):
    if not reference.PRESENT:
        print(f"no stick: there is no {reference.FOLDER}")
        return
    theirs, ratios = reference.spectral_stick().search, []
    theirs(reference.matrix("sonar")[:9, :9].copy(), 4)
    print(f"{'':28}{'stick':>12}{'ours':>12}{'speed':>8}")
    for case, row in reference.hard().items():
        if "stick" in row["proven_by"]:
            # The stick is given swap's value for nothing. Ours has to find its own start.
            start = search(**case.question(), method="swap")[case.size].value - 1e-7
            (slow, fast), (_, found) = race(
                partial(theirs, reference.matrix(case.name), case.size, start),
                partial(search, **case.question(), workers=1),
                patience=4,
            )
            check(found.proven, f"{case} is not proven")
            confirm(case, found[case.size])
            ratios.append(slow / fast)
            print(f"{case!s:28}{slow:10.2f} s{fast:10.2f} s{slow / fast:7.1f}x")
    yield at_least(f"against the stick, mean of {len(ratios)}", geometric_mean(ratios), 4, 10)


def against_release(cases, time_limit):
    """The ratios of the release's times to ours. A search that is cut off counts that time."""
    print(f"{'':28}{'release':>12}{'ours':>12}{'speed':>8}")
    ratios = []
    with release.Release(release.FIRST) as old:
        old.answer(**SMALL.question())  # compiles
        for case in cases:
            asked = case.question() | {"time_limit": time_limit}
            theirs, ours = release.race_release(old, rounds=1, **asked)
            confirm(case, ours)
            check(not (theirs.proven and ours.proven) or ours.indices == theirs.indices, f"{case}")
            ratios.append(theirs.seconds / ours.seconds)
            times = "".join(f"{a.seconds:9.1f} s{' *'[not a.proven]}" for a in (theirs, ours))
            print(f"{case!s:28}{times}{ratios[-1]:7.1f}x")
    return ratios


def rm(_):
    (ratio,) = against_release([Case("sonar", "rm", 12)], None)
    yield at_least("sonar rm 12 against the release", ratio, 3, 15)


def rv(_):
    ratios = against_release([case for case in RV if reference.available(case.name)], CUT_OFF)
    print("* unfinished")
    yield at_least(f"rv against the release, mean of {len(ratios)}", geometric_mean(ratios), 4, 30)


def stopped(_):
    for case in STOPPED:
        best = search(**case.question(), time_limit=2)[case.size]
        swapped = search(**case.question(), method="swap")[case.size]
        check(best.value >= swapped.value - 1e-12, f"{case}: swap's {swapped} beats {best}")
        confirm(case, best)
        print(f"{case!s:28}{best.value:.9f}, bound {best.bound:.9f}; swap {swapped.value:.9f}")
    return []


def attempt(case, minutes):
    """Search on all cores, say how it ended, and tell whether it was proven."""
    found = search(**case.question(), time_limit=minutes and 60 * minutes)
    best = found[case.size]
    verdict = "proven" if best.proven else f"open, bound {best.bound:.9f}"
    beaten = ", better than was known" * (best.value > confirm(case, best) + 1e-11)
    print(f"{case!s:28}{found.seconds:8.1f} s{found.nodes:15,} {best.value:.12f} {verdict}{beaten}")
    return best.proven


def twenty(_):
    check(attempt(Case("sonar", "rm", 20), None), "sonar rm 20 is not proven")
    return []


def sizes(minutes):
    left = [k for k in range(1, 61) if not attempt(Case("sonar", "rm", k), minutes)]
    print("open:", left)
    return []


def open_cases(minutes):
    for case, row in reference.hard().items():
        if not row["proven_by"]:
            attempt(case, minutes)
    return []


USUAL = {"stick": stick, "rm": rm, "rv": rv, "stopped": stopped}
PARTS = USUAL | {"twenty": twenty, "sizes": sizes, "open": open_cases}


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--minutes", type=float, default=1)
    options = arguments.parse(parser, PARTS)
    warnings.filterwarnings("ignore", "The search reached")
    search(**WARM_UP.question())
    with threadpool_limits(1):
        figures = [f for name in options.parts or USUAL for f in PARTS[name](options.minutes)]
    sys.exit(not summarise(figures))


if __name__ == "__main__":
    main()
