"""Model averages: the exact sum beside its peers, a long sum, a sample, and published values.

python -m benchmarks.averaging [stick] [peer] [long] [sample] [published] [coverage] [--quick]

The tables ozone35 and growth41 and the stick come with the reference material. Without it, columns
of sonar stand in for the tables, the stick is skipped, and no target applies to them. The peer is
R's BMS, or a loop of `lstsq` if that is not installed. `coverage` runs only if it is named.
"""

import argparse
import subprocess
import sys
import warnings
from functools import partial
from importlib.util import module_from_spec, spec_from_file_location
from itertools import product
from time import perf_counter

import numpy as np
from scipy import special
from threadpoolctl import threadpool_limits

import toolkit
from benchmarks import arguments, peers, reference
from benchmarks.timing import race

average = partial(toolkit.average_models, progress=False)

START_UP = 2.0  # seconds that R gets to start, which its limit does not count
BMS = """
asked <- list(z, mcmc = "enumerate", g = "UIP", mprior = "uniform", nmodel = 20, user.int = FALSE)
timed(found <- do.call(bms, asked))
cat(round(1e6 * coef(found, order.by.pip = FALSE)[, "PIP"]), "\\n")
"""
BLMA = """0.708666 0.190628 0.920714 0.725304 0.370120 0.158227 0.270575 0.606431
    0.369240 0.219215 0.558379 0.173866 0.999227 0.902706 0.176339"""
BAS = """0.9335 0.3277 0.9910 0.7247 0.4602 0.2935 0.3298 0.4963 0.8346 0.3481 0.7752 0.5254
    0.9992 0.9541 0.5433"""


def table(name, columns):
    """A label, the first so many columns, and the target."""
    if reference.PRESENT:
        values = np.loadtxt(
            reference.FOLDER / "tables" / f"{name}.csv.gz", delimiter=",", skiprows=1
        )
    else:
        name, values = "sonar", toolkit.datasets.load("sonar")[0].to_numpy()
    return f"{name}, {columns} columns", values[:, 1 : columns + 1], values[:, 0]


def report(options, label, figures, met, target):
    """Print a row, and return whether it passes."""
    judged = reference.PRESENT and not options.quick
    verdict = f"   [{target}: {'met' if met else 'MISSED'}]" * judged
    print(f"{label:24}{figures}{verdict}")
    return met or not judged


def stick(options):
    if not reference.PRESENT:
        print("The stick is not present: skipped.")
        return True
    spec = spec_from_file_location("stick", reference.FOLDER / "averaging.py")
    theirs = sys.modules["stick"] = module_from_spec(spec)
    spec.loader.exec_module(theirs)
    label, x, y = table("ozone35", 26 if options.quick else 30)
    theirs.inclusion(x[:, :9], y)
    seconds, (expected, found) = race(
        lambda: theirs.inclusion(x, y), lambda: average(x, target=y, workers=1), patience=15
    )
    ratio, error = seconds[0] / seconds[1], np.abs(found.inclusion - expected).max()
    figures = f"one core: stick {seconds[0]:.2f} s / {seconds[1]:.2f} s = {ratio:.1f}x"
    figures += f", differing by {error:.0e}"
    return report(options, label, figures, ratio >= 3, "must 3x, aim 10x") and error < 1e-5


def lstsq_loop(x, y):
    n, p = x.shape
    x, y = x - x.mean(axis=0), y - y.mean()
    models = np.array([*product([False, True], repeat=p)])
    losses = [np.square(y - x[:, m] @ np.linalg.lstsq(x[:, m], y)[0]).sum() for m in models]
    return special.softmax(-(n * np.log(losses) + np.log(n) * models.sum(axis=1)) / 2) @ models


def peer(options):
    """BMS weighs by a g-prior of unit information, which is near BIC but not the same."""
    label, x, y = table("ozone35", 16 if options.quick else 22)
    (ours,), (found,) = race(lambda: average(x, target=y, workers=1))
    if version := peers.version("BMS"):
        name = f"BMS {version}"
        seconds, expected = bms(x, y, options.limit)
    else:
        name = "lstsq"
        (seconds,), (expected,) = race(lambda: lstsq_loop(x, y), rounds=1)
    figures = f"one core: {name} {seconds:.1f} s / {ours * 1e3:.0f} ms = {seconds / ours:,.0f}x"
    if expected is None:
        figures += " or more, since it was stopped unfinished"
    else:
        figures += f", differing by {np.abs(found.inclusion - expected).max():.0e}"
    return report(options, label, figures, seconds / ours >= 50, "must 50x, aim 500x")


def bms(x, y, limit):
    """Its seconds and its inclusion probabilities; or, if it is stopped, the limit and None."""
    try:
        seconds, (line,) = peers.run_r(
            "BMS", BMS, np.column_stack([y, x]), 0, limit=limit + START_UP
        )
    except subprocess.TimeoutExpired:
        return limit, None
    return seconds, np.array(line.split(), float) / 1e6


def long(options):
    label, x, y = table("ozone35", 29 if options.quick else 35)
    began = perf_counter()
    found = average(x, target=y, workers=2)
    seconds = perf_counter() - began
    figures = f"two cores: {'exact' if found.exact else 'NOT EXACT'} in {seconds:.1f} s"
    return report(options, label, figures, found.exact and seconds <= 60, "must 60 s, aim 15 s")


def sample(options):
    label, x, y = table("growth41", 41)
    began = perf_counter()
    found = average(x, target=y, workers=2, tolerance=0.02 if options.quick else 0.002)
    seconds, error = perf_counter() - began, found.inclusion_error.max()
    proven = sum(model.proven for model in found.models)
    figures = f"two cores: standard errors up to {error:.4f} in {seconds:.1f} s"
    figures += f", {proven} ranks proven"
    return report(options, label, figures, error <= 0.002 and seconds <= 60, "0.002 in 60 s")


def published(options):
    x, y = toolkit.datasets.load("uscrime")
    x = np.log(x.drop(columns="So")).assign(So=x.So)[x.columns]
    rows = [("blma", BLMA, 6, y, "uniform"), ("BAS", BAS, 4, np.log(y), "beta-binomial")]
    agreed = []
    for name, text, digits, target, prior in rows:
        found = average(x, target=target, prior=prior).inclusion
        agreed.append([f"{value:.{digits}f}" for value in found] == text.split())
        print(f"{'uscrime, as ' + name:24}{'all' if agreed[-1] else 'NOT ALL'} {digits} digits")
    return all(agreed)


def coverage(options):
    """Each slope is 0 or else normal, and neighbouring columns have a correlation of 0.5."""
    print("coverage of 95% intervals, with its standard error: the average; the best model alone")
    designs = [(None, 200, 15, 0.5), (None, 50, 15, 0.5), (None, 30, 15, 0.5), (None, 50, 15, 0)]
    designs += [(family, n, 8, 0.5) for family in ("binomial", "poisson") for n in (100, 400)]
    rng = np.random.default_rng(0)
    for family, n, p, share in designs:
        root = np.linalg.cholesky(0.5 ** np.abs(np.subtract.outer(range(p), range(p))))
        covered = []
        for _ in range(20 if options.quick else 300):
            x = rng.normal(size=(n + 200, p)) @ root.T
            predictor = x @ (0.4 * rng.normal(size=p) * (rng.random(p) < share))
            y, truth = outcomes(rng, predictor, family)
            with warnings.catch_warnings(action="ignore"):
                found = average(x[:n], target=y[:n], family=family, top=1, workers=1)
            intervals = (fit.predict_interval(x[n:]) for fit in (found, found.models[0]))
            covered.append(
                [np.mean((i.lower <= truth[n:]) & (truth[n:] <= i.upper)) for i in intervals]
            )
        means = 100 * np.mean(covered, axis=0)
        errors = 100 * np.std(covered, axis=0) / np.sqrt(len(covered))
        label = f"{family or 'least squares'}, {n} x {p}, {share:.0%} active"
        print(f"  {label:38}{means[0]:.1f} ({errors[0]:.1f}); {means[1]:.1f} ({errors[1]:.1f})")
    return True


def outcomes(rng, predictor, family):
    """The target, and what an interval should hold."""
    if family is None:
        y = predictor + rng.normal(size=len(predictor))
        return y, y
    mean = special.expit(predictor) if family == "binomial" else np.exp(predictor)
    return rng.binomial(1, mean) if family == "binomial" else rng.poisson(mean), mean


TIMED = {part.__name__: part for part in (stick, peer, long, sample, published)}
PARTS = TIMED | {"coverage": coverage}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="smaller cases, with no target")
    parser.add_argument("--limit", type=float, default=600, help="BMS's seconds")
    options = arguments.parse(parser, PARTS)
    _, x, y = table("ozone35", 24)
    for method in ("auto", "sample"):  # compiles or loads the kernels
        average(x, target=y, method=method, tolerance=0.1)
    with threadpool_limits(1):
        met = [PARTS[name](options) for name in options.parts or TIMED]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
