"""What constraints cost the exact search, and the searches that ties or large sizes make hard.

python -m benchmarks.constraints [--quick] [PART ...]

    quotas  12 of sonar's 60, with three from each quarter, against 12 unconstrained (8 if --quick)
    kinds   8 of sonar's 60 under each kind of constraint, against 8 unconstrained
    walls   exchangeable columns, and sizes near the number of columns

Each time is that of a whole call on one core, compilation apart. The exit status is 1 if an answer
is wrong or a "must" is missed.
"""

import argparse
import sys
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import toolkit
from benchmarks import arguments, reference
from benchmarks.figures import at_most, check, summarise
from benchmarks.timing import race

search = partial(toolkit.best_subsets, workers=1, time_limit=None, progress=False)


def quarters(size):
    return {"quotas": [(range(j, j + 15), size // 4, size // 4) for j in range(0, 60, 15)]}


def against_unconstrained(size, kinds):
    """Print each kind's time and nodes, and return its time over that of the plain search."""
    sonar = partial(search, cov=reference.matrix("sonar"))
    for given in ({}, quarters(8)):  # compiles
        sonar(sizes=8, **given)
    kinds = {"unconstrained": {}} | kinds
    seconds, answers = race(*(partial(sonar, sizes=size, **given) for given in kinds.values()))
    for name, time, found in zip(kinds, seconds, answers, strict=True):
        check(found[size].proven, f"{name} is not proven")
        if len(found[size].indices) == size:
            check(found[size].value <= answers[0][size].value + 1e-12, f"{name} beats the optimum")
        cells = f"{time:9.2f} s{time / seconds[0]:7.2f}x{found.nodes:13,} nodes"
        print(f"sonar rm {size}, {name:32}{cells}")
    return [time / seconds[0] for time in seconds[1:]]


def quotas(quick):
    size = 8 if quick else 12
    (ratio,) = against_unconstrained(size, {f"{size // 4} from each quarter": quarters(size)})
    return [at_most(f"sonar {size} by quarters, over unconstrained", ratio, 1)]


def kinds(quick):
    costs = 1 + np.arange(60) * 7 % 10
    given = {
        "2 from each quarter": quarters(8),
        "costs of 1 to 10, budget 24": {"costs": costs, "budget": 24},
        "each odd column needs an even": {"requires": {j: [j - 1] for j in range(1, 60, 2)}},
        "30 groups of two": {"groups": {f"g{j}": [j, j + 1] for j in range(0, 60, 2)}},
    }
    against_unconstrained(8, given)
    return []


def walls(quick):
    equal = 0.5 * np.eye(30) + 0.5
    labels = np.repeat(np.arange(18), [10, 10, 10, *[1] * 15])
    blocks = reference.matrix("sonar")[np.ix_(3 * labels, 3 * labels)] + np.eye(45)
    wide = np.random.default_rng(0).normal(size=(600, 360))
    cases = {
        **{
            f"equal correlations, {by} 14 of 30": {"cov": equal, "sizes": 14, "criterion": by}
            for by in ("rm", "rv", "det")
        },
        "3 blocks of 10 and 15 others, rm 14": {"cov": blocks, "sizes": 14},
        "sonar det 55 of 60": {"cov": reference.matrix("sonar"), "sizes": 55, "criterion": "det"},
        "rm 359 of 360": {"data": wide, "sizes": 359},
    }
    figures = []
    for name, given in cases.items():
        search(**given)  # compiles
        (seconds,), (found,) = race(partial(search, **given), patience=1)
        check(found[given["sizes"]].proven, f"{name} is not proven")
        print(f"{name:44}{seconds:9.3f} s{found.nodes:13,} nodes")
        figures.append(at_most(name, seconds, 5, unit=" s"))
    return figures


PARTS = {part.__name__: part for part in (quotas, kinds, walls)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--quick", action="store_true")
    options = arguments.parse(parser, PARTS)
    with threadpool_limits(1):
        figures = [f for name in options.parts or PARTS for f in PARTS[name](options.quick)]
    sys.exit(not summarise(figures))
