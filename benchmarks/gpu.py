"""The exact search on an NVIDIA card, with every optimum checked.

python -m benchmarks.gpu [--minutes M] [PART ...]

    core     the hard cases on the card against one core, which gets M minutes each (default 2)
    twenty   sonar rm 20, for eight minutes at most
    sizes    every size of sonar by rm in one call, for five minutes at most

and, only if named, this one, which is small enough for NUMBA_ENABLE_CUDASIM=1:

    small    each criterion on six variables, against the processor

Times are of whole calls, after compilation. In `core` the card has one core beside it. The exit
status is 1 if an answer is wrong or a "must" is missed.
"""

import argparse
import math
import sys
import warnings
from functools import partial
from statistics import geometric_mean

from threadpoolctl import threadpool_limits

import toolkit
from benchmarks import arguments, reference
from benchmarks.figures import at_least, at_most, check, summarise
from benchmarks.hard import confirm, search
from benchmarks.reference import WARM_UP, Case
from toolkit.subsets.exact.cuda import support

LONG = 10  # seconds on one core, above which a case counts
BUNDLED = [  # the hard cases of a clone that has no reference
    *(Case("sonar", "rm", size) for size in (12, 15, 20, 25, 30, 35, 40)),
    *(Case("sonar", "rv", size) for size in (12, 40)),
    *(Case("tecator", "rm", size) for size in (8, 12)),
]

on_card = partial(search, device="cuda")


def compare(case, first, second):
    """Check two answers against each other."""
    check(min(first.bound, second.bound) > max(first.value, second.value) - 1e-11, f"{case}")
    if first.proven and second.proven:
        check(first.indices == second.indices, f"{case}: {first} and {second}")


def core(minutes):
    """A core that is cut off counts that time. A case that neither finishes does not count."""
    search(**WARM_UP.question())
    print(f"{'':28}{'one core':>12}{'card':>12}{'speed':>9}")
    ratios = []
    for case in list(reference.hard()) or BUNDLED:
        slow = search(**case.question(), workers=1, time_limit=60 * minutes)
        limit = None if slow.proven else 60 * minutes
        fast = on_card(**case.question(), workers=1, time_limit=limit)
        confirm(case, fast[case.size])
        compare(case, slow[case.size], fast[case.size])
        times = "".join(f"{a.seconds:9.1f} s{' *'[not a.proven]}" for a in (slow, fast))
        if slow.seconds > LONG and fast.proven:
            ratios.append(slow.seconds / fast.seconds)
            times += f"{ratios[-1]:8.1f}x"
        print(f"{case!s:28}{times}")
    print("* unfinished")
    mean = geometric_mean(ratios) if ratios else math.nan
    yield at_least(f"against one core, mean of {len(ratios)}", mean, 20, 100)


def twenty(_):
    case = Case("sonar", "rm", 20)
    found = on_card(**case.question(), time_limit=8 * 60)
    confirm(case, found[20])
    print(f"{case!s:28}{found.seconds:8.1f} s{found.nodes:15,} nodes, proven: {found.proven}")
    minutes = found.seconds / 60 if found.proven else math.inf
    yield at_most("sonar rm 20, proven in", minutes, 8, unit=" min")


def sizes(_):
    found = on_card(cov=reference.matrix("sonar"), sizes=range(1, 61), time_limit=5 * 60)
    for size in found.sizes:
        confirm(Case("sonar", "rm", size), found[size])
    left = [size for size in found.sizes if not found[size].proven]
    verdict = f"aim missed, open: {left}" if left else "aim met"
    print(f"{'every size of sonar by rm':28}{found.seconds:8.1f} s   {verdict}")
    return []


def small(_):
    data, _ = toolkit.datasets.load("wdbc")
    for criterion in "rm", "rv", "norm", "gcd", "pillai":
        asked = {"data": data.iloc[:, :6], "sizes": 3, "criterion": criterion}
        asked |= {"target": data.iloc[:, 10:14]} if criterion == "pillai" else {}
        found = on_card(**asked)
        check(found.proven, f"{criterion} is not proven")
        compare(criterion, search(**asked)[3], found[3])
        print(f"{criterion:8}{found[3].indices} {found[3].value:.9f}, as on the processor")
    return []


USUAL = {"core": core, "twenty": twenty, "sizes": sizes}
PARTS = USUAL | {"small": small}


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--minutes", type=float, default=2)
    options = arguments.parse(parser, PARTS)
    warnings.filterwarnings("ignore", "The search reached")
    try:
        runtime = support.load().runtime
    except (ImportError, RuntimeError) as error:
        sys.exit(str(error))
    print("Numba's simulator" if runtime.SIMULATED else runtime.cuda.get_current_device().name)
    with threadpool_limits(1):
        figures = [f for name in options.parts or USUAL for f in PARTS[name](options.minutes)]
    sys.exit(not summarise(figures))


if __name__ == "__main__":
    main()
