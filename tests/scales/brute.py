"""Short forms by the definitions, from the rows themselves."""

from itertools import combinations

import numpy as np


def r(keyed, form):
    short = keyed[:, list(form)].sum(axis=1)
    return np.corrcoef(short, keyed.sum(axis=1))[0, 1] if short.std() > 1e-9 else 0.0


def alpha(keyed, form):
    items = keyed[:, list(form)]
    if items.sum(axis=1).std() <= 1e-9:
        return -np.inf
    return len(form) / (len(form) - 1) * (1 - items.var(axis=0).sum() / items.sum(axis=1).var())


def allowed(count, size, include=(), exclude=()):
    forms = combinations(range(count), size)
    return [form for form in forms if set(include) <= set(form) and not set(exclude) & set(form)]


def ranked(keyed, forms):
    """Best first; of equals, the one with the earlier items."""
    return sorted(forms, key=lambda form: (-round(r(keyed, form), 9), form))
