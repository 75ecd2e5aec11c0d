"""Slow, obvious twins of the trainer and of one cell of the experiment."""

import numpy as np


def forward(first, second, x):
    units = 1 / (1 + np.exp(-first @ np.append(x, 1)))
    return units, second @ np.append(units, 1)


def backpropagate(inputs, target, order, rate, first, second):
    """One network, in double precision, with the true sigmoid. `first` has a row for each unit."""
    first, second = first.astype(float), second.astype(float)
    for row in order:
        units, output = forward(first, second, inputs[row])
        error = target[row] - output
        first += rate * error * np.outer(second[:-1] * units * (1 - units), [*inputs[row], 1])
        second += rate * error * np.append(units, 1)
    return first, second


def pcr_error(pool, k):
    train, y, test, y_test = (np.asarray(part) for part in pool)
    basis = np.linalg.eigh(np.cov(train.T))[1][:, ::-1][:, :k]
    design = np.column_stack([np.ones(len(train)), train @ basis])
    fit = np.linalg.lstsq(design, y, rcond=None)[0]
    return np.abs(fit[0] + test @ basis @ fit[1:] - y_test).mean()


def gem_error(pool):
    """Perrone and Cooper's formula, from the inverse of the errors' second moments."""
    train, y, test, y_test = (np.asarray(part) for part in pool)
    misfit = train - y[:, None]
    weights = np.linalg.inv(misfit.T @ misfit).sum(axis=1)
    return np.abs(test @ weights / weights.sum() - y_test).mean()
