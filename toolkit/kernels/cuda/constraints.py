"""Constraints on the card, each as an inequality sum a_j x_j <= b in the chosen variables x.

A node must add exactly m variables, so the sum is at least that of those included and of the m
free ones with the smallest a_j. Swapping a variable into or out of those m shows whether it is
barred or forced. One thread does this for one inequality.
"""

import numpy as np

from toolkit.kernels.cuda.layout import EXCLUDE, INCLUDE, Inequalities
from toolkit.kernels.cuda.prices import INFINITY, ZERO
from toolkit.kernels.cuda.runtime import device, unsigned


@device
def propagate(
    rules: Inequalities,
    q: int,
    places: np.ndarray,
    sides: np.ndarray,
    free: int,
    adds: int,
    forbidden: np.ndarray,
) -> bool:
    """Mark the decisions that inequality q forbids. False if no subset of the node meets it."""
    slack, seen, dearest_taken, cheapest_left = rules.limits[q], 0, -INFINITY, INFINITY
    for rank in range(len(rules.variables)):
        j, coefficient = unsigned(rules.variables[rank, q]), rules.coefficients[rank, q]
        if places[j] < free:
            if seen < adds:
                slack, dearest_taken = slack - coefficient, coefficient
            elif seen == adds:
                cheapest_left = coefficient
            seen += 1
        elif sides[j] == INCLUDE:
            slack -= coefficient
    for rank in range(len(rules.variables)):
        j, coefficient = unsigned(rules.variables[rank, q]), rules.coefficients[rank, q]
        if places[j] < free and coefficient - dearest_taken > slack:
            forbidden[2 * j + INCLUDE] = 1
        if places[j] < free and cheapest_left - coefficient > slack:
            forbidden[2 * j + EXCLUDE] = 1
    return slack >= ZERO
