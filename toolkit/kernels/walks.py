"""The heuristics themselves: ways to move a walker, each noting the best subsets that it passes.

Compiled code is deaf to Ctrl-C, so every loop here looks at a flag that another thread can raise.
"""

import math
from typing import NamedTuple

import numpy as np

from toolkit.kernels.exchange import LOSS, Terrain, Walker, clear, fits, open_slot, put
from toolkit.kernels.jit import bare_kernel, kernel, routine
from toolkit.kernels.neighbours import score

ROUNDS = 100
"""A descent ends after this many rounds at the latest. It usually takes three to six."""

HOT, COLD = 1.0, 0.1
"""The first and last temperature, in units of the typical cost of leaving a local optimum."""

MUTATION = 0.1
"""The chance that a child fails to inherit a variable, and gets a random one."""


class Log(NamedTuple):
    """The best distinct subsets that a walk has seen, in no order, and its link to the caller."""

    losses: np.ndarray  # infinite in a row that is not used yet
    subsets: np.ndarray
    keys: np.ndarray
    evaluated: np.ndarray  # one count
    halt: np.ndarray  # one flag


def new_log(capacity: int, size: int, halt: np.ndarray) -> Log:
    shapes = (capacity, size), capacity, 1
    return Log(np.full(capacity, np.inf), *(np.zeros(shape, np.int64) for shape in shapes), halt)


@routine
def _key(terrain: Terrain, members: np.ndarray, count: int) -> int:
    key = 0
    for i in range(count):
        key ^= terrain.keys[members[i]]
    return key


@routine
def _find(keys: np.ndarray, key: int) -> int:
    for row in range(len(keys)):
        if keys[row] == key:
            return row
    return -1


@routine
def _survey(terrain: Terrain, walker: Walker, log: Log, slot: int) -> None:
    """Score every variable in the slot, and note those subsets that are among the best so far."""
    score(terrain, walker, slot)
    scores, losses, looked = walker.scores, log.losses, 0
    others, worst = _key(terrain, walker.members, slot), losses.argmax()
    complete = slot + 1 == log.subsets.shape[1]
    for j in range(len(scores)):
        looked += scores[j] < np.inf
        if complete and scores[j] < losses[worst]:
            key = others ^ terrain.keys[j]
            if _find(log.keys, key) < 0 and fits(terrain, walker, slot, j):
                for i in range(slot):
                    log.subsets[worst, i] = walker.members[i]
                losses[worst], log.keys[worst], log.subsets[worst, slot] = scores[j], key, j
                worst = losses.argmax()
    log.evaluated[0] += looked


@routine
def _take_best(terrain: Terrain, walker: Walker, slot: int, limit: float) -> bool:
    """Fill the scored slot with the best variable that fits, if it scores below the limit."""
    while True:
        j = walker.scores.argmin()
        if not walker.scores[j] < limit:
            return False
        if put(terrain, walker, slot, j):
            return True
        walker.scores[j] = np.inf


@routine
def _begin(terrain: Terrain, walker: Walker, log: Log, wanted: np.ndarray) -> int:
    """Start again from the wanted variables, less any that does not fit. Returns their number."""
    clear(terrain, walker)
    count = 0
    for j in wanted:
        if count < len(walker.members) and not log.halt[0]:
            count += put(terrain, walker, count, j)
    return count


@bare_kernel
def grow(
    terrain: Terrain, walker: Walker, log: Log, include: np.ndarray, count: int, polish: bool
) -> int:
    """Add the best variable until the log's size is reached or none fits. Returns the count.

    A count of 0 starts from `include`. With `polish`, a full walker goes on to a local optimum.
    """
    if count == 0:
        count = _begin(terrain, walker, log, include)
    while count < log.subsets.shape[1] and not log.halt[0]:
        _survey(terrain, walker, log, count)
        if not _take_best(terrain, walker, count, np.inf):
            break
        count += 1
    if polish and count == len(walker.members):
        descend(terrain, walker, log, len(include), ROUNDS * count)
    return count


@kernel
def _scatter(
    terrain: Terrain, walker: Walker, log: Log, wanted: np.ndarray, rng: np.random.Generator
) -> bool:
    """Start again from the wanted variables and random others. False if too few of them fit."""
    count, order = _begin(terrain, walker, log, wanted), np.arange(len(terrain.tolls))
    for left in range(len(order), 0, -1):
        if count == len(walker.members) or log.halt[0]:
            break
        drawn = int(rng.random() * left)
        j, order[drawn] = order[drawn], order[left - 1]
        if terrain.tolls[j] < np.inf and _find(walker.members, j) < 0:
            count += put(terrain, walker, count, j)
    return count == len(walker.members)


@routine
def _visit(terrain: Terrain, walker: Walker, log: Log, fixed: int) -> int:
    """Open and score the slot of the member that has waited longest; returns that slot."""
    last = len(walker.members) - 1
    open_slot(terrain, walker, fixed, last)
    _survey(terrain, walker, log, last)
    return last


@routine
def descend(terrain: Terrain, walker: Walker, log: Log, fixed: int, visits: int) -> None:
    """Swap each member in turn for its best replacement, until none has a better one.

    The first `fixed` members stay. At most `visits` members get their turn.
    """
    target, quiet = np.inf, 0
    for _ in range(visits):
        loss = walker.losses[LOSS]
        if loss < target:
            target, quiet = loss - 1e-12 * abs(loss), int(target < np.inf)
        if quiet == len(walker.members) - fixed or log.halt[0]:
            break
        _take_best(terrain, walker, _visit(terrain, walker, log, fixed), target)
        quiet += 1


@kernel
def swap(
    terrain: Terrain,
    walker: Walker,
    log: Log,
    include: np.ndarray,
    rng: np.random.Generator,
    starts: int,
) -> None:
    """Descend from random subsets."""
    for _ in range(starts):
        if not log.halt[0] and _scatter(terrain, walker, log, include, rng):
            descend(terrain, walker, log, len(include), ROUNDS * len(walker.members))


@kernel
def anneal(
    terrain: Terrain,
    walker: Walker,
    log: Log,
    include: np.ndarray,
    rng: np.random.Generator,
    rounds: int,
) -> None:
    """Draw each member's replacement with odds exp(-loss / temperature), while cooling."""
    fixed, size = len(include), len(walker.members)
    if not _scatter(terrain, walker, log, include, rng):
        return
    descend(terrain, walker, log, fixed, ROUNDS * size)
    unit, steps = _typical_barrier(terrain, walker, log, fixed), rounds * (size - fixed)
    for step in range(steps):
        if log.halt[0]:
            return
        slot = _visit(terrain, walker, log, fixed)
        j = _draw(walker.scores, unit * HOT * (COLD / HOT) ** (step / steps), rng)
        if j != walker.members[slot]:
            put(terrain, walker, slot, j)
    descend(terrain, walker, log, fixed, ROUNDS * size)


@routine
def _typical_barrier(terrain: Terrain, walker: Walker, log: Log, fixed: int) -> float:
    """The geometric mean, over the members, of what the best worse replacement would cost."""
    logs, count, loss = 0.0, 0, walker.losses[LOSS]
    for _ in range(len(walker.members) - fixed):
        if log.halt[0]:
            break
        _visit(terrain, walker, log, fixed)
        barrier = np.inf
        for value in walker.scores:
            if value - loss > 1e-9 * abs(loss):  # not a copy of the member
                barrier = min(barrier, value - loss)
        if barrier < np.inf:
            logs, count = logs + math.log(barrier), count + 1
    return math.exp(logs / max(count, 1))


@routine
def _draw(scores: np.ndarray, temperature: float, rng: np.random.Generator) -> int:
    """A position drawn with odds exp(-score / temperature). Overwrites the scores."""
    best = scores.argmin()
    least, total = scores[best], 0.0
    for j in range(len(scores)):
        if scores[j] - least < 20 * temperature:
            total += math.exp((least - scores[j]) / temperature)
        scores[j] = total
    point = rng.random() * total
    for j in range(len(scores)):
        if point < scores[j]:
            return j
    return best


@kernel
def genetic(
    terrain: Terrain,
    walker: Walker,
    log: Log,
    include: np.ndarray,
    rng: np.random.Generator,
    children: int,
) -> None:
    """Breed a population, in which each new child takes the place of the worst if it is better.

    The founders are random. Every child has half of its members' turns at a swap before it is
    judged, and the fittest at the end descends to a local optimum.
    """
    fixed, size, count = len(include), len(walker.members), max(int(math.sqrt(children)), 2)
    flock, losses = np.full((count, size), -1), np.full(count, np.inf)
    keys = np.zeros(count, np.int64)
    for born in range(count + children):
        if log.halt[0]:
            return
        genes = include
        if born >= count:
            genes = _cross(flock[_select(losses, rng)], flock[_select(losses, rng)], fixed, rng)
        if _scatter(terrain, walker, log, genes, rng):
            descend(terrain, walker, log, fixed, (size - fixed + 1) // 2)
            key, worst = _key(terrain, walker.members, size), losses.argmax()
            if walker.losses[LOSS] < losses[worst] and _find(keys, key) < 0:
                losses[worst], keys[worst] = walker.losses[LOSS], key
                for i in range(size):
                    flock[worst, i] = walker.members[i]
        elif losses.min() == np.inf:
            return
    if _begin(terrain, walker, log, flock[losses.argmin()]) == size:
        descend(terrain, walker, log, fixed, ROUNDS * size)


@routine
def _select(losses: np.ndarray, rng: np.random.Generator) -> int:
    """The fitter of two at random, or the fittest if both places are empty."""
    a, b = int(rng.random() * len(losses)), int(rng.random() * len(losses))
    fitter = a if losses[a] <= losses[b] else b
    return fitter if losses[fitter] < np.inf else int(losses.argmin())


@kernel
def _cross(
    mother: np.ndarray, father: np.ndarray, fixed: int, rng: np.random.Generator
) -> np.ndarray:
    """What both parents have, and a random half of what only one has, in random order."""
    genes, spare, count = mother.copy(), np.empty(2 * len(mother), np.int64), 0
    for parent, other in ((mother, father), (father, mother)):
        for j in parent:
            if _find(other, j) < 0:
                spare[count], count = j, count + 1
    kept = fixed
    for i in range(fixed, len(mother)):
        j = mother[i]
        if _find(father, j) < 0:
            drawn, count = int(rng.random() * count), count - 1
            j, spare[drawn] = spare[drawn], spare[count]
        if rng.random() >= MUTATION:
            place = fixed + int(rng.random() * (kept - fixed + 1))
            genes[kept] = genes[place]
            genes[place], kept = j, kept + 1
    return genes[:kept]
