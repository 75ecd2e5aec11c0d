"""Tables that are hard on a search for the largest determinant, and its kernel called directly."""

import numpy as np

import toolkit
from tests.subsets import brute
from toolkit.kernels.exact.entropy import tree
from toolkit.kernels.space import DET, Space
from toolkit.subsets.exact.entropy import layout
from toolkit.subsets.problem import nodes

KINDS = ["plain", "units", "collinear", "spectra", "copies", "near copies", "wide", "equal"]


def table(kind, seed, p):
    rng = np.random.default_rng(seed)
    x = brute.table(seed, p, p - 3 if kind == "wide" else 3 * p)
    if kind == "units":
        return x * 10 ** rng.uniform(-6, 6, p)
    if kind == "collinear":
        return brute.conditioned(seed, p, 10.0 ** (8 + 2 * (seed % 3)))
    if kind == "spectra":
        return toolkit.datasets.load("tecator")[0].to_numpy()[:, 7 * seed :: 1 + seed % 3][:, :p]
    if kind in ("copies", "near copies"):
        x[:, [3, 5]] = x[:, [1, 0]] + (kind != "copies") * 1e-5 * rng.normal(size=(len(x), 2))
    if kind == "equal":
        return np.linalg.qr(x - x.mean(axis=0))[0] @ (np.eye(p) + 0.3)
    return x


def space_of(x):
    centred = x - x.mean(axis=0)
    squares = np.square(centred).sum(axis=0)
    rows = np.ascontiguousarray((centred / np.sqrt(squares)).T)
    return Space(rows, rows, squares / squares.max(), DET, 1.0)


def survivors_of(space, node, goal, policy):
    stack, tally, met = nodes.stack_of(node), np.zeros(3), {}
    arrays = layout.arrays_of(space, node.high, len(stack))
    while nodes.spans(stack):
        found = tree.search(stack, None, goal, policy, *arrays, np.full(1, np.inf), tally)
        members, values = (part[:found].tolist() for part in arrays.survivors)
        met.update(zip(map(tuple, members), values, strict=True))
    return met
