"""The least BIC beside R's lmSelect, and logistic subsets beside statsmodels, on one core.

python -m benchmarks.models [lmSelect] [statsmodels] [wdbc] [--limit SECONDS] [--quick]

lmSelect is skipped if the R package lmSubsets is not installed. Its time is that of the call
alone, run once. It is cut off at the limit, or after 150 times our time if that is over 15 s, and
the ratio is then a lower bound. statsmodels fits every subset, or with --quick a random thirtieth
of them. Our time is the least of a few whole calls. Each part takes about two minutes at most.
"""

import argparse
import math
import subprocess
import sys
import warnings
from itertools import combinations
from time import perf_counter
from unittest.mock import patch

import numpy as np
import statsmodels.api as sm
from threadpoolctl import threadpool_limits

import toolkit
from benchmarks import arguments, peers
from benchmarks.timing import race

ONE_CORE = {"workers": 1, "progress": False}
START_UP = 3  # seconds that R gets beyond the limit, to start and to read the table

LM_SELECT = """
frame <- setNames(data.frame(z), paste0("x", 1:ncol(z) - 1))
timed(found <- lmSelect(x0 ~ ., frame, penalty = "BIC"))
cat(sub("x", "", variable.names(found)[-1]), "\\n")
"""


def classes(name):
    """A bundled table as an array, and its two classes as 0 and 1."""
    x, y = toolkit.datasets.load(name)
    return x.to_numpy(), np.unique(y, return_inverse=True)[1].astype(float)


def regressions():
    """Tables whose first column is the target."""
    sonar, mine = classes("sonar")
    x, y = (part.to_numpy(float) for part in toolkit.datasets.load("diabetes"))
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    squares = [column**2 for column in x.T if len(np.unique(column)) > 2]
    products = [a * b for a, b in combinations(x.T, 2)]
    yield "sonar, column 0 on 59", sonar
    yield "diabetes, 64 columns", np.column_stack([y, x, *squares, *products])
    yield "sonar, the class on 60", np.column_stack([mine, sonar])


def verdict(ratio, must, aim, cut_off=False):
    if ratio >= aim:
        return f"the aim of {aim:,}x is met"
    if cut_off:
        return "raise --limit for the true ratio"
    return f"the target of {must}x is {'met' if ratio >= must else 'MISSED'}"


def lm_select(options):
    installed, good = peers.version("lmSubsets"), True
    print(f"lmSelect of lmSubsets {installed or 'is not installed: skipped'}")
    for name, table in regressions() if installed else ():
        toolkit.best_model(table[:, :5], target=0, **ONE_CORE)
        (own,), (model,) = race(
            lambda t=table: toolkit.best_model(t, target=0, time_limit=None, **ONE_CORE), patience=2
        )
        limit = min(options.limit, max(15, 150 * own))
        try:
            with patch.dict(peers.SCRIPTS, lmSubsets=LM_SELECT):  # another script of that package
                seconds, (subset,) = peers.theirs("lmSubsets", table, 0, limit=limit + START_UP)
        except subprocess.TimeoutExpired:
            print(f"  {name:28}over {limit:.0f} s / {own * 1e3:.1f} ms: over {limit / own:,.0f}x")
            print(f"    {verdict(limit / own, 10, 50, cut_off=True)}")
            continue
        ratio, same = peers.compare(name, (seconds, subset), (own, model.indices))
        print(f"    {verdict(ratio, 10, 50)}")
        good &= same and ratio >= 10
    return good


def statsmodels(options):
    x, y = classes("wdbc")
    x = x[:, :15] / x[:, :15].std(axis=0)
    asked = {"target": y, "criterion": "deviance"} | ONE_CORE
    toolkit.best_subsets(x[:, :3], 2, **asked)
    (own,), (found,) = race(lambda: toolkit.best_subsets(x, range(1, 16), **asked), patience=1)
    every = [subset for size in range(1, 16) for subset in combinations(range(15), size)]
    order = np.random.default_rng(0).permutation(len(every))
    fitted = [every[i] for i in order[: len(every) // 30 if options.quick else None]]
    design, best, start = sm.add_constant(x), {}, perf_counter()
    for subset in fitted:
        fit = sm.Logit(y, design[:, [0, *(j + 1 for j in subset)]]).fit(disp=False)
        best[len(subset)] = max(best.get(len(subset), (-math.inf,)), (fit.llf, subset))
    seconds = (perf_counter() - start) * len(every) / len(fitted)
    print(f"statsmodels' Logit on {len(fitted):,} of the {len(every):,} subsets of 15 columns")
    if options.quick:
        print(f"  about {seconds:.0f} s for all / {own * 1e3:.1f} ms = about {seconds / own:,.0f}x")
        return True
    theirs, ours = [best[size][1] for size in sorted(best)], [subset.indices for subset in found]
    ratio, same = peers.compare("wdbc, every size", (seconds, theirs), (own, ours))
    print(f"    {verdict(ratio, 100, 1000)}")
    return same and ratio >= 100


def wdbc(_):
    x, y = classes("wdbc")
    asked = {"target": y, "criterion": "deviance"} | ONE_CORE
    toolkit.best_model(x[:, :3], **asked)
    stopped, start = toolkit.best_model(x, time_limit=0.5, **asked), perf_counter()
    model = toolkit.best_model(x, time_limit=60, **asked)
    seconds, floor = perf_counter() - start, stopped.bic - stopped.gap
    print("the logistic model of least BIC among wdbc's 30 columns")
    print(f"  stopped at 0.5 s: BIC {stopped.bic:.2f}, and none below {floor:.2f}")
    state = "proven" if model.proven else "NOT PROVEN"
    print(f"  {state} in {seconds:.1f} s: BIC {model.bic:.2f}, columns {model.indices}")
    return floor <= model.bic + 1e-6


PARTS = {"lmSelect": lm_select, "statsmodels": statsmodels, "wdbc": wdbc}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="estimate statsmodels' time")
    parser.add_argument("--limit", type=float, default=90, help="lmSelect's seconds for a case")
    options = arguments.parse(parser, PARTS)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        met = [PARTS[part](options) for part in options.parts or PARTS]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
