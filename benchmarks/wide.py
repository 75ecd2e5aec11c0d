"""Proofs on wide tables, beside the plain search `perspective.py` and OKRidge, El0ps and l0bnb.

python -m benchmarks.wide [stick] [peers] [open] [huge] [reach] [--cap SECONDS] [--limit SECONDS]

The real tables and the stick are read from ../shared/reference. Without it only the chains run, and
a peer that is not installed is skipped. Times are of whole calls, with every compiler warm.
"""

import argparse
import contextlib
import csv
import gc
import io
import math
import multiprocessing
import runpy
import tracemalloc
import warnings
from functools import cache, partial
from importlib.util import find_spec
from statistics import geometric_mean
from time import perf_counter
from typing import NamedTuple
from unittest.mock import patch

import numba
import numpy as np
from threadpoolctl import threadpool_limits

import toolkit
from benchmarks.reference import FOLDER
from benchmarks.timing import race

CHAINS = [(2_000, 1_000, 0.5), (6_000, 3_000, 0.5), (500, 200, 0.8)]
GAP = 1e-4  # at which a peer may stop. Ours is that of a tie, 1e-12
PARTS = ["stick", "peers", "open", "huge"]


class Case(NamedTuple):
    name: str
    x: np.ndarray
    y: np.ndarray
    size: int
    ridge: float
    value: float | None = None  # the best that is known

    def __str__(self):
        return f"{self.name}, {self.size} at {self.ridge:g}".ljust(38)


def chain(n, p, rho, signal=1.0, size=10, ridge=0.0):
    """Correlations rho^|i - j|, ten evenly spaced slopes of 1, and that much signal to noise."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((p, n))
    for j in range(1, p):
        x[j] = rho * x[j - 1] + math.sqrt(1 - rho**2) * x[j]
    mean = x[:: p // 10].sum(axis=0)
    y = mean + rng.standard_normal(n) * mean.std() / math.sqrt(signal)
    return Case(f"chain {rho} {n:,} x {p:,}", np.ascontiguousarray(x.T), y, size, ridge)


@cache
def table(name):
    cells = np.loadtxt(FOLDER / "tables" / f"{name}.csv.gz", delimiter=",", skiprows=1)
    return np.ascontiguousarray(cells[:, 1:]), cells[:, 0].copy()


def listed(proven):
    """The rows of wide.csv that the stick proves, or the others."""
    path = FOLDER / "wide.csv"
    for row in csv.DictReader(path.read_text().splitlines()) if path.exists() else ():
        if bool(row["proven_by"]) == proven:
            numbers = int(row["size"]), float(row["ridge"]), float(row["value"])
            yield Case(row["table"], *table(row["table"]), *numbers)


def ours(case, workers=1, limit=600.0):
    asked = {"target": case.y, "ridge": case.ridge, "workers": workers, "time_limit": limit}
    with warnings.catch_warnings(action="ignore"):
        best = toolkit.best_subsets(case.x, case.size, progress=False, **asked)[case.size]
    assert case.value is None or not best.proven or best.value > case.value - 1e-9
    return best


def timed(call):
    start = perf_counter()
    answer = call()
    return perf_counter() - start, answer


# Each peer gets columns and a target of length 1, and returns once it has reached its gap. El0ps
# and l0bnb charge a price for each slope, and get a limit `most` to the size of one.


def okridge(x, y, size, ridge, price, most):
    from okridge.node import Node
    from okridge.tree import BNBTree

    Node.lower_solve = Node.lower_solve_fast  # 0.1.1 calls it by this name on wide tables
    BNBTree(x, y, lambda2=ridge, gap_tol=GAP).solve(size, gap_tol=GAP)


def el0ps(x, y, size, ridge, price, most):
    import pybnb
    from el0ps.datafit import Leastsquares
    from el0ps.penalty import Bigm, BigmL2norm
    from el0ps.solver import BnbSolver

    penalty = BigmL2norm(most, ridge / 2) if ridge else Bigm(most)
    with patch("pybnb.Solver", partial(pybnb.Solver, comm=None)):  # one core needs no MPI
        solver = BnbSolver(relative_gap=GAP)
    solver.solve(Leastsquares(y), penalty, x, price / 2)


def l0bnb(x, y, size, ridge, price, most):
    from l0bnb import BNBTree

    np.Inf = np.inf  # noqa: NPY201  (it was written for NumPy 1)
    BNBTree(x, y).solve(price / 2, max(ridge / 2, 1e-12), most, gap_tol=GAP)


def peer_arguments(case, best):
    """The price is halfway between the gains of the last member and of the next."""
    x, y = case.x - case.x.mean(axis=0), case.y - case.y.mean()
    x, y = np.asfortranarray(x / np.linalg.norm(x, axis=0)), y / np.linalg.norm(y)
    chosen = x[:, list(best.indices)]
    inverse = np.linalg.inv(chosen.T @ chosen + case.ridge * np.eye(case.size))
    slopes = inverse @ chosen.T @ y
    crossed = chosen.T @ x
    left = 1 + case.ridge - np.sum(crossed * (inverse @ crossed), axis=0)
    gains = np.delete((y @ x - slopes @ crossed) ** 2, best.indices) / np.delete(left, best.indices)
    price = (np.min(slopes**2 / inverse.diagonal()) + gains.max()) / 2
    return x, y, case.size, case.ridge, price, 1.5 * np.abs(slopes).max()


def quietly(peer, arguments):
    gc.freeze()  # OKRidge collects garbage at every node, and should not pay for our objects
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        return timed(partial(peer, *arguments))[0]


def capped(peer, arguments, cap):
    """A peer's seconds, or infinity at the cap. A fork can be stopped, and has its kernels."""
    context = multiprocessing.get_context("fork")
    seconds = context.Value("d", math.inf, lock=False)
    child = context.Process(target=lambda: setattr(seconds, "value", quietly(peer, arguments)))
    child.start()
    child.join(cap)
    if child.exitcode:
        raise RuntimeError(f"{peer.__name__} failed")
    child.kill()
    child.join()
    return seconds.value


def against_stick(cases):
    if not (FOLDER / "perspective.py").exists():
        return "not run: there is no stick"
    search = runpy.run_path(str(FOLDER / "perspective.py"))["search"]
    search(cases[0].x[:, :9], cases[0].y, 3, 1.0)
    ratios = []
    for case in cases:
        stick = partial(search, case.x, case.y, case.size, case.ridge)
        (mine, theirs), (best, found) = race(partial(ours, case), stick, patience=5.0, rounds=3)
        assert best.proven
        assert abs(1 - found[1] - best.value) < 1e-8
        ratios.append(theirs / mine)
        print(f"{case} {mine:8.3f} s, stick {theirs:7.2f} s: {ratios[-1]:6.1f}x", flush=True)
    return f"{geometric_mean(ratios):.1f}x"


def against_peers(cases, cap):
    peers = [peer for peer in (el0ps, l0bnb, okridge) if find_spec(peer.__name__)]
    if not peers:
        return "not run: no peer is installed"
    numba.config.THREADING_LAYER = "workqueue"  # the one that survives a fork
    numba.set_num_threads(1)
    for ridge in (0.0, 0.3):
        small = chain(200, 20, 0.5, signal=5.0, ridge=ridge)
        for peer in peers:
            quietly(peer, peer_arguments(small, ours(small)))
    ratios, stopped = [], 0
    for case in cases:
        [mine], [best] = race(partial(ours, case), patience=0.5, rounds=3)
        arguments = peer_arguments(case, best)
        least, winner = max(cap, 2 * mine), None
        for peer in peers:  # each needs only as long as the fastest so far
            if (seconds := capped(peer, arguments, least)) < least:
                least, winner = seconds, peer.__name__
        ratios.append(least / mine)
        stopped += winner is None
        print(f"{case} {mine:8.3f} s, {winner or 'all over':8} {least:6.2f} s: {ratios[-1]:6.1f}x")
    names = ", ".join(peer.__name__ for peer in peers)
    mean = f"{'over ' * bool(stopped)}{geometric_mean(ratios):.0f}x"
    return f"{mean} ({names}; all were stopped on {stopped} of {len(cases)})"


def outcome(case, workers, limit):
    seconds, best = timed(partial(ours, case, workers, limit))
    verdict = f"proven in {seconds:.2f} s" if best.proven else f"gap {best.bound - best.value:.3f}"
    print(f"{case} {verdict}, value {best.value:.12f}", flush=True)
    return verdict


def huge(limit):
    case = chain(1_000, 100_000, 0.5, signal=5.0, ridge=0.3)
    verdict = outcome(case, 2, limit)
    tracemalloc.start()
    ours(case, 2, limit)
    copies = tracemalloc.get_traced_memory()[1] / case.x.nbytes
    tracemalloc.stop()
    return f"{verdict}, with {copies:.1f} times the table's memory"


def reach(limit):
    """The table of docs/ridge.md."""
    for p in (100, 1_000, 10_000, 100_000):
        case = chain(200, p, 0.5, signal=5.0)
        for ridge in (1.0, 0.3, 0.1, 0.01):
            outcome(case._replace(ridge=ridge), 2, limit)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", help=f"of {[*PARTS, 'reach']}; all but the last if none"
    )
    parser.add_argument("--cap", type=float, default=20.0, help="for a peer on one case")
    parser.add_argument("--limit", type=float, default=600.0, help="for one of our long searches")
    options = parser.parse_args()
    parts = options.parts or PARTS
    ours(chain(60, 20, 0.5, ridge=1.0))
    ours(chain(600, 500, 0.0, signal=50.0))
    rows = []
    if "stick" in parts or "peers" in parts:
        cases = [*listed(proven=True), *(chain(*shape) for shape in CHAINS)]
    with threadpool_limits(1):
        if "stick" in parts:
            rows.append(("one core, against the stick", "3x", "15x", against_stick(cases)))
        if "peers" in parts:
            found = against_peers(cases, options.cap)
            rows.append(("against the fastest peer", "10x", "100x", found))
    if "open" in parts:
        found = "; ".join(outcome(case, 2, options.limit) for case in listed(proven=False))
        rows.append(
            ("the open rows, two cores", "one in 600 s", "both in 60 s", found or "not run")
        )
    if "huge" in parts:
        rows.append(("1,000 x 100,000, two cores", "30 s", "5 s", huge(options.limit)))
    if "reach" in parts:
        reach(options.limit)
    for row in [("", "must", "aim", "measured"), *rows] if rows else ():
        print("{:30}{:14}{:14}{}".format(*row))


if __name__ == "__main__":
    main()
