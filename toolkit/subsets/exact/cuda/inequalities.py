"""The constraints as linear inequalities in a root's free variables, as the card takes them.

They allow every subset that the constraints do. Rounding may let a few more through, which the
processor refuses when it scores them.
"""

import math
from collections.abc import Iterator

import numpy as np

from toolkit.kernels.constraints import Rules
from toolkit.kernels.cuda.layout import Inequalities
from toolkit.subsets.problem.nodes import Node


def inequalities_of(rules: Rules | None, root: Node) -> Inequalities:
    rows, limits, f = [], [], len(root.free)
    adds = root.high - len(root.included)
    for row, limit in () if rules is None else _in_all_variables(rules, root):
        free, left = row[list(root.free)], limit - math.fsum(row[list(root.included)])
        if np.sort(free)[f - adds :].sum() > left:  # otherwise it rules nothing out
            # Scaled so that no sum exceeds 1. Each of its f terms then errs by 2^-24 at most, and
            # so does each addition.
            scale = np.abs(row).sum() + abs(limit)
            rows.append(free / scale)
            limits.append(left / scale + (f + 4) * 2.0**-22)
    coefficients = np.reshape(rows, (-1, f)).T.astype(np.float32)
    order = np.argsort(coefficients, axis=0, kind="stable")
    return Inequalities(
        np.ascontiguousarray(order, np.int16),
        np.ascontiguousarray(np.take_along_axis(coefficients, order, axis=0)),
        np.array(limits, np.float32),
    )


def _in_all_variables(rules: Rules, root: Node) -> Iterator[tuple[np.ndarray, float]]:
    """Each as (a, b), for a'x <= b. A term's first variable stands for it."""
    p, present = len(rules.term_of), np.array(root.included + root.free)
    chosen = np.zeros((len(rules.widths), p))  # row t times x is 1 if term t is chosen
    for term, width in enumerate(rules.widths):
        members = present[rules.term_of[present] == term]
        chosen[term, members[:1]] = 1
        if len(members) < width:  # a group that has lost a variable cannot enter
            yield chosen[term], 0.0
        for other in members[1:]:
            difference = chosen[term] - (np.arange(p) == other)
            yield from [(difference, 0.0), (-difference, 0.0)]
    for term, required in rules.requires:
        yield chosen[term] - chosen[required], 0.0
    for counts, (at_least, at_most, _) in zip(rules.counts, rules.ends, strict=True):
        yield from [(counts @ chosen, float(at_most)), (-counts @ chosen, -float(at_least))]
    if rules.budget < math.inf:
        yield rules.costs @ chosen, rules.budget
    if root.terms:
        yield from [(chosen.sum(axis=0), root.terms), (-chosen.sum(axis=0), -root.terms)]
