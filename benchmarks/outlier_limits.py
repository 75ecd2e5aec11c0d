"""The share of normal rows that `PCA.outliers` flags at the level 0.99, on fitted and new rows."""

import numpy as np
import pandas as pd

import toolkit

FITS = 100
NEW_ROWS = 1000
CASES = [  # the covariance, the fitted rows, the columns, the components, and whether to scale
    ("three factors", 12, 5, 2, False),
    ("three factors", 30, 10, 3, True),
    ("three factors", 40, 100, 3, True),
    ("three factors", 100, 20, 6, True),
    ("three factors", 200, 20, 2, True),
    ("uncorrelated", 50, 10, 3, False),
    ("uncorrelated", 500, 10, 3, True),
    ("decaying", 25, 5, 5, False),
    ("decaying", 50, 10, 3, False),
]


def mixing(kind, columns, rng):
    if kind == "three factors":
        return np.vstack([rng.normal(size=(3, columns)), np.diag(rng.uniform(0.5, 1, columns))])
    if kind == "decaying":
        axes = np.linalg.qr(rng.normal(size=(columns, columns)))[0]
        return 0.7 ** np.arange(columns)[:, None] * axes
    return np.eye(columns)


def main():
    rng = np.random.default_rng(0)
    print("covariance       rows columns kept  fitted     new")
    for kind, n, columns, count, scale in CASES:
        factors = mixing(kind, columns, rng)
        tables = []
        for _ in range(FITS):
            rows = rng.normal(size=(n + NEW_ROWS, len(factors))) @ factors
            tables.append(toolkit.pca(rows[:n], scale=scale).outliers(rows, count))
        shares = pd.concat(tables).groupby("fitted").outlier.mean()
        print(f"{kind:15} {n:5} {columns:7} {count:4} {shares[True]:7.1%} {shares[False]:7.1%}")


if __name__ == "__main__":
    main()
