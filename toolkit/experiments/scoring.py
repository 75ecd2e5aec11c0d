"""The twelve rows of the tables, scored on one pool."""

import numpy as np
import pandas as pd

from toolkit.blending import blend
from toolkit.components import PCA, RULES, pca
from toolkit.experiments.pools import Pool
from toolkit.tracebacks import public

METHODS = ("bem", "gem", "pcr_1", "pcr_p", "pcr_star", *RULES, "default", "oracle")


@public
def error_by_components(pool: Pool) -> pd.Series:
    """The mean absolute test error of principal components regression, for k = 1 to the rank.

    Parameters
    ----------
    pool : a `Pool`, such as `make_pool` gives.

    Returns
    -------
    A Series, by the number of components k.
    """
    train, y_train, test, y_test = (np.asarray(part) for part in pool)
    errors = _errors(pca(train), train, y_train, test, y_test)
    return pd.Series(errors, pd.RangeIndex(1, len(errors) + 1, name="n_components"), name="mae")


def score(pool: Pool, size: int, seed: int) -> list[tuple[str, float, int | None]]:
    """Each method, its mean absolute test error and its components, on the first `size` models."""
    train, y_train, test, y_test = (np.asarray(part) for part in pool)
    train, test = train[:, :size], test[:, :size]
    fit = pca(train)
    errors = _errors(fit, train, y_train, test, y_test)
    star = blend(train, y_train, loss="absolute", seed=seed)
    kept = {
        "pcr_1": 1,
        "pcr_p": fit.rank,
        "pcr_star": min(star.n_components or 1, fit.rank),
        **fit.stopping_rules(),
        "oracle": int(errors.argmin()) + 1,
    }
    predictions = {
        "bem": test.mean(axis=1),
        "gem": blend(train, y_train, method="gem", folds=None).predict(test),
        "default": y_train.mean(),
    }
    scores = {method: (errors[k - 1], k) for method, k in kept.items()}
    scores |= {method: (np.abs(y_test - y).mean(), None) for method, y in predictions.items()}
    return [(method, *scores[method]) for method in METHODS]


def _errors(
    fit: PCA, train: np.ndarray, y_train: np.ndarray, test: np.ndarray, y_test: np.ndarray
) -> np.ndarray:
    """Components are uncorrelated, so each has its own slope and adds its own term."""
    scores, loadings = np.asarray(fit.scores)[:, : fit.rank], fit.loadings.to_numpy()[:, : fit.rank]
    slopes = (y_train - y_train.mean()) @ scores / (scores**2).sum(axis=0)
    terms = (test - train.mean(axis=0)) @ loadings * slopes
    return np.abs(y_train.mean() + terms.cumsum(axis=1) - y_test[:, None]).mean(axis=0)
