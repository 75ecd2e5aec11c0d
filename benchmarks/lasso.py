"""best_model(by="cv") beside scikit-learn's LassoCV, with ten folds each, on one core.

python -m benchmarks.lasso [error] [time] [--repeats N] [--proof SECONDS] [--tables NAME ...]

error: nested cross-validation. Both are fitted on four fifths of a table and tested on the rest,
for each fifth, and for N shuffles. The model that is tested is the one that best_model returns
after its final search has had so many seconds. This part takes about four minutes.

time: one fit of each on the whole table. Ours runs from the raw table to the choice of the size and
the ridge, which is all but the final search. This part takes about a minute.

The lasso gets standardised columns, and is otherwise at its defaults. The tables are the real
regressions of ten columns or more, bundled or in the reference material if that is there. Before
any default was chosen they were sorted by width and dealt into two halves. Only the first half
was used to choose. But the idea of a ridge, and the range of its grid, came from an earlier trial
on eleven tables. Those included gasoline, ozone134, growth67, ozone35 and uscrime of the second
half, and three whose names were not kept.
"""

import argparse
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoCV
from sklearn.model_selection import KFold, RepeatedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import toolkit
from benchmarks import reference
from benchmarks.timing import race
from toolkit.subsets.problem.arguments import pose, read_observations
from toolkit.subsets.running.driver import Driver
from toolkit.subsets.shrinkage.choice import Chooser
from toolkit.subsets.shrinkage.splits import read_splits

BY_WIDTH = [
    *("riboflavin", "gasoline", "eyedata", "ozone134", "tecator", "growth67", "growth41"),
    *("ozone35", "pm10", "bdims", "hitters", "college", "wages", "uscrime", "bodyfat"),
    *("housing", "house_prices", "diabetes"),
]
HALVES = {"chose the defaults": BY_WIDTH[::2], "did not": BY_WIDTH[1::2], "all": BY_WIDTH}
FOLDS = 10
MUST = {"error": 1.0, "predictors": 0.7, "time": 3.0}  # ours over the lasso's, at most
AIM = {"error": 0.95, "predictors": 0.5, "time": 1.0}


def load(name):
    """The columns and the target as arrays, or None if the table is not here."""
    file = reference.FOLDER / "tables" / f"{name}.csv.gz"
    if name in toolkit.datasets.names():
        x, y = toolkit.datasets.load(name)
    elif file.is_file():
        x = pd.read_csv(file)
        y = None
    else:
        return None
    if y is None:  # the first column; for pm10, one station from the others
        y = x.pop(x.columns[0])
    if name == "bodyfat":  # the target is computed from it
        x = x.drop(columns="density")
    if name == "tecator":  # a copy of a test row would train
        x = x.drop_duplicates()
    return x.to_numpy(float), y[x.index].to_numpy(float)


def lasso(x, y):
    folds = KFold(FOLDS, shuffle=True, random_state=0)
    return make_pipeline(StandardScaler(), LassoCV(cv=folds)).fit(x, y)


def choose(x, y):
    """What best_model does before its final search."""
    given = read_observations(x, "r2", y)
    problem = pose(given, criterion="r2", ridge=1.0)
    splits = read_splits(FOLDS, 0, given, problem.sample)
    return Chooser(problem, splits, None, None, Driver(progress=False)).choose()


def errors(x, y, repeats, proof):
    fits = []
    for train, test in RepeatedKFold(n_splits=5, n_repeats=repeats, random_state=0).split(x):
        options = {"time_limit": None, "proof_limit": proof, "workers": 1, "progress": False}
        ours = toolkit.best_model(x[train], target=y[train], by="cv", **options)
        theirs = lasso(x[train], y[train])
        missed = [np.square(model.predict(x[test]) - y[test]).sum() for model in (ours, theirs)]
        fits.append([*missed, ours.size, np.count_nonzero(theirs[-1].coef_), ours.proven])
    our_error, their_error, size, their_size, proven = np.mean(fits, axis=0)
    return {
        "error": our_error / their_error,
        "predictors": size / their_size,
        "ours": size,
        "lasso's": their_size,
        "proven": proven,
    }


def times(x, y):
    (ours, theirs), _ = race(partial(choose, x, y), partial(lasso, x, y), patience=1, rounds=3)
    return {"time": ours / theirs, "ours, s": ours, "lasso's, s": theirs}


def report(measure, tables, targets):
    """A row for each table, and the geometric means by half. Returns whether all targets hold."""
    rows = {}
    for name, (x, y) in tables.items():
        rows[name] = measure(x, y)
        cells = "  ".join(f"{key} {value:6.3f}" for key, value in rows[name].items())
        print(f"{name:13}{len(x):5} x {x.shape[1]:<6}{cells}", flush=True)
    frame = pd.DataFrame(rows).T
    for half, names in HALVES.items():
        if len(part := frame[frame.index.isin(names)]):
            cells = [f"{k} {gmean(part[k]):.3f} (median {part[k].median():.3f})" for k in targets]
            print(f"{len(part):2} tables, {half:20}" + "  ".join(cells))
    for key in targets:
        print(f"{key:11}{gmean(frame[key]):.2f} of the lasso's; must {MUST[key]}, aim {AIM[key]}")
    print()
    return all(gmean(frame[key]) <= MUST[key] for key in targets)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["error", "time"])
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--proof", type=float, default=0.5)
    parser.add_argument("--tables", nargs="+", default=BY_WIDTH, choices=BY_WIDTH)
    asked = parser.parse_args()
    tables = {name: table for name in asked.tables if (table := load(name))}
    warnings.simplefilter("ignore", ConvergenceWarning)
    warnings.filterwarnings("ignore", "Left out for being constant")
    met = []
    with threadpool_limits(1):
        if "error" in asked.parts:
            measure = partial(errors, repeats=asked.repeats, proof=asked.proof)
            met.append(report(measure, tables, ["error", "predictors"]))
        if "time" in asked.parts:
            met.append(report(times, tables, ["time"]))
    raise SystemExit(not all(met))


if __name__ == "__main__":
    main()
