"""Short forms: the known optima of spi135, and the time to prove 10 of a scale's 40 items.

The simulated scales run in any clone. spi135 is used if the reference material is there.
"""

import json
import warnings
from time import perf_counter

import numpy as np
import pandas as pd

from benchmarks.reference import FOLDER
from toolkit import short_form
from toolkit.scales.inequalities import load_kernel

TARGET_SECONDS = 10
KNOWN = {  # r and α of the best four items, by brute force
    "Agree": (0.919321, 0.6635),
    "Consc": (0.921928, 0.6695),
    "Neuro": (0.945121, 0.7168),
    "Extra": (0.936597, 0.6677),
    "Open": (0.893935, 0.6572),
}


def simulated(facets, items=40):
    """1,000 people's ratings from 1 to 5 of a trait, whose items also fall into so many facets."""
    rng = np.random.default_rng(0)
    loadings = rng.uniform(0.4, 0.8, items)
    latent = rng.normal(size=(1000, 1)) * loadings
    latent += rng.normal(size=(1000, items)) * np.sqrt(1 - loadings**2)
    if facets:
        latent += 0.6 * rng.normal(size=(1000, facets))[:, np.arange(items) % facets]
    return np.clip(np.round(3 + latent), 1, 5), range(items)


def check_known(answers, keys):
    table = short_form(answers, {name: keys[name] for name in KNOWN}, 4).summary()
    print(table.round(6).to_string(), end="\n\n")
    r, alpha = np.transpose(list(KNOWN.values()))
    return np.allclose(table.r, r, 0, 5e-7) and np.allclose(table.alpha, alpha, 0, 5e-5)


def timed(name, answers, key, size=10, **options):
    """The whole call, with its five folds unless the options say otherwise, on one core."""
    start = perf_counter()
    form = short_form(answers, {name: key}, size, workers=1, **options)
    seconds = perf_counter() - start
    row = form.summary().iloc[0]
    label = f"{size} of {len(key)}, {name}" + "".join(
        f", {option}={value!s:.5}" for option, value in options.items()
    )
    print(f"{label:52} {seconds:6.2f} s  r {row.r:.5f}  α {row.alpha:.3f}  proven {form.proven}")
    return row.alpha, form.proven and seconds < TARGET_SECONDS


def main():
    warnings.filterwarnings("ignore", "In scale")
    cases = {"one factor": simulated(0), "two facets": simulated(2), "five facets": simulated(5)}
    met = True
    if (path := FOLDER / "tables" / "spi135.csv.gz").is_file():
        answers = pd.read_csv(path)
        keys = json.loads(path.with_name("spi135_scales.json").read_text("utf-8"))
        met = check_known(answers, keys)
        cases["three traits of spi135"] = (
            answers,
            (keys["Agree"] + keys["Consc"] + keys["Extra"])[:40],
        )
    load_kernel()
    for name, (answers, key) in cases.items():
        alpha, in_time = timed(name, answers, key)
        met &= in_time
        if name != "one factor":  # whose best form has nearly the highest α already
            met &= timed(name, answers, key, min_alpha=alpha + 0.02)[1]
    timed("five facets", *simulated(5), size=20)
    timed("six facets", *simulated(6, items=60), size=15, folds=None)
    timed("one factor", *simulated(0, items=60), size=20, folds=None)
    raise SystemExit(0 if met else "A value or the target was missed.")


if __name__ == "__main__":
    main()
