"""A Markov chain on the allowed models, each of which it visits in proportion to its weight.

A *move* flips some terms in or out, and is accepted with the new model's share of the two weights.
The moves do not depend on the state, and each undoes itself, so the chain is balanced. For a single
term that is Gibbs sampling, and the share is the term's probability given the others. The mean of
those varies less than that of the draws (Rao and Blackwell).
"""

from typing import NamedTuple

import numpy as np

from toolkit.kernels.averaging.fits import Likelihood, Span, misfit, move_to
from toolkit.kernels.constraints import Rules, allowed_terms
from toolkit.kernels.runtime.jit import bare_kernel, routine

NO_TERM = -1


class Charges(NamedTuple):
    """What a model's score adds to its misfit. Infinity bars a width or a size."""

    by_width: np.ndarray
    by_size: np.ndarray
    by_term: np.ndarray


class Chain(NamedTuple):
    chosen: np.ndarray  # by term; an allowed model
    levels: np.ndarray  # by term: as `Constraints.levels` if it overlaps others, or else 0
    trial: np.ndarray  # scratch, by term
    # A model's key is the exclusive or of its terms' random codes. Its low bits give the place
    # where its score is remembered.
    codes: np.ndarray
    keys: np.ndarray
    scores: np.ndarray


@routine
def _has_copy(chain: Chain, span: Span) -> bool:
    """Whether a term that overlaps others adds nothing to those of them that are no wider."""
    levels = chain.levels
    for term in range(len(levels)):
        if chain.chosen[term] and levels[term] > 0:
            for other in range(len(levels)):
                chain.trial[other] = chain.chosen[other] and 0 < levels[other] <= levels[term]
            move_to(span, chain.trial)
            width = span.width[0]
            chain.trial[term] = False
            move_to(span, chain.trial)
            if span.width[0] == width:
                return True
    return False


@routine
def _score(
    chain: Chain, span: Span, likelihood: Likelihood | None, rules: Rules, charges: Charges
) -> float:
    """That of the chosen terms, or infinity if they are no allowed model."""
    size = allowed_terms(rules, chain.chosen)
    if size < 0 or charges.by_size[size] == np.inf:
        return np.inf
    key = 0
    charge = charges.by_size[size]
    for term in range(len(chain.chosen)):
        key ^= chain.codes[term] * chain.chosen[term]
        charge += charges.by_term[term] * chain.chosen[term]
    place = key & (len(chain.keys) - 1)
    if chain.keys[place] != key:
        yielded = move_to(span, chain.chosen)
        if yielded > 0:
            yielded = -1 if _has_copy(chain, span) else move_to(span, chain.chosen)
        charge += np.inf if yielded < 0 else charges.by_width[span.width[0]]
        chain.keys[place] = key
        chain.scores[place] = charge + misfit(span, likelihood) if charge < np.inf else np.inf
    return chain.scores[place]


@routine
def flip(chosen: np.ndarray, move: np.ndarray) -> None:
    for term in move:
        if term != NO_TERM:
            chosen[term] = not chosen[term]


@bare_kernel
def run_sweeps(
    chain: Chain,
    span: Span,
    likelihood: Likelihood | None,
    rules: Rules,
    charges: Charges,
    moves: np.ndarray,
    uniforms: np.ndarray,
    heat: float,
    conditionals: np.ndarray,
    draws: np.ndarray,
    stop: np.ndarray,
) -> None:
    """Make the moves, a row of which is a sweep. Write the model after each sweep to `draws`.

    The first half of a sweep flips each free term alone, and adds its probability to
    `conditionals`. With a `heat` of 0 all allowed models are alike.
    """
    current = _score(chain, span, likelihood, rules, charges)
    for sweep in range(len(moves)):
        for step in range(moves.shape[1]):
            if stop[0]:
                return
            move = moves[sweep, step]
            flip(chain.chosen, move)
            score = _score(chain, span, likelihood, rules, charges)
            share = 1.0 / (1.0 + np.exp(heat * (score - current) / 2)) if score < np.inf else 0.0
            if 2 * step < moves.shape[1]:
                conditionals[move[0]] += share if chain.chosen[move[0]] else 1.0 - share
            if uniforms[sweep, step] < share:
                current = score
            else:
                flip(chain.chosen, move)
        for term in range(len(chain.chosen)):
            draws[sweep, term] = chain.chosen[term]
