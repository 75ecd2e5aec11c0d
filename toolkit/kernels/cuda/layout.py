"""How the arrays are laid out that the host and the card share.

The card searches under one *root*, a node with f free variables that has been set up for the
spectral bound. *Decision* 2 j + side includes free variable j if side is INCLUDE, or excludes it.
A node is the *path* of decisions that leads to it. Each is stored as 2 * decision + open, where
`open` marks an inclusion whose other half has still to be searched. So a path is a whole stack of
open nodes: its end, and the other half of each open inclusion.
"""

from typing import NamedTuple

import numpy as np

INCLUDE = 0
EXCLUDE = 1
OPEN = 1
WIDEST = 128  # the most free variables of a root

# An entry of the resolvent H is the real parts of eight lanes, and then their imaginary parts.
LANES, ENTRY = 8, 16
SUPERSET = LANES - 1  # the lane that follows the superset's loss; the others are poles
PAIR = 2 * ENTRY  # of a column: two rows, which one thread updates
BETWEEN, RECORD = 2 * ENTRY, 3 * ENTRY  # a pair's two diagonal entries, and the one between them
CHECKPOINTS, SLOTS = 16, 32  # at most so many checkpoints keep the columns of so many decisions
PARTS = 16 * LANES  # a sum over steps is kept as 16 parts for each lane

# A *task* is a row of 16-bit integers: these fields, and then a path.
RUNG = 0  # which set of thresholds to use
LENGTH = 1  # of the path
STATUS = 2
DRIFT = 3  # the mean lane of the best threshold, less the central lane, in hundredths
NODES = 4  # how many new nodes the task visited
PATH = 5
TASK_LENGTH = PATH + WIDEST

# The status of a task. The last three say why the search stopped at the end of its path.
WAITING, CLOSED, PAUSED, SURVIVOR, IMPRECISE = range(5)

# The counters of a launch: the draws of a task, and the blocks that have spent their budget.
DRAWS, SPENT_BLOCKS, COUNTERS = range(3)

# A rung's row of float32 numbers. Each part starts at the position named.
WEIGHTS = 0  # threshold x ENTRY: of each lane's log |pivot|^2, and then of its angle
CONSTANTS = WEIGHTS + LANES * ENTRY  # side x threshold: what every decision adds
PIVOT_ERRORS = CONSTANTS + 2 * LANES  # by lane: the margin for a pivot p, over scale^2 / |p|
LOG_ERRORS = PIVOT_ERRORS + LANES  # by lane: the margin for a logarithm, over its size
SCALES = LOG_ERRORS + LANES  # row of H x lane: its first error scale

# A node's *excesses* are its lower bounds less the loss to beat, by threshold, so it is dead if one
# is positive. They are followed by the sum of the margins that have been taken off them.
MARGIN, EXCESSES = LANES, LANES + 1

# In shared memory each decision has its logarithms, its angles and its margins, by lane. The odd
# length puts neighbouring decisions in different banks.
ANGLES, MARGINS, FEATURES = LANES, 2 * LANES, 3 * LANES + 1

SUM_ERROR = np.float32(2.0**-19)  # relative: 32 roundings, where a term of an excess has 24 at most
TOLERANCE = np.float32(0.02)  # the largest sum of margins, in units of the central threshold
CENTRE = 4  # the lane of the central threshold
NODE_COST = 8  # a budget counts the steps that are applied to a column, and this for the rest


class Inequalities(NamedTuple):
    """Column q lists the root's free variables by rising coefficient in inequality q."""

    variables: np.ndarray  # int16, rank x inequality
    coefficients: np.ndarray  # float32, likewise
    limits: np.ndarray  # float32: b, with room for the rounding of the sums


class Root(NamedTuple):
    """What the card holds of a root. A *rung* is its resolvent for one central threshold."""

    f: int
    adds: int  # how many of the free variables a subset has
    steps: int  # of the elimination, for one decision
    resolvents: np.ndarray  # rung x entries of H
    numbers: np.ndarray  # float32, by rung
    inequalities: Inequalities
