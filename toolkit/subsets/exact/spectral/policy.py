"""Which nodes get the spectral bound. No answer depends on this, only the time.

A node costs it 5 to 25 times what it costs leaps and bounds, and a set-up takes milliseconds. That
is repaid if many variables are still to be added, and if Ky Fan's bound closes a good *share* of
the gap that the superset's leaves. The numbers below divide nodes and whole searches of eight
public tables by which of the two was faster.
"""

import math

from toolkit.kernels.exact.superset.margins import TRUST, rebuilt_error
from toolkit.kernels.space import Space, is_quadratic, is_trace, sign_of
from toolkit.subsets.exact.jobs import Slice
from toolkit.subsets.exact.spectral.spectrum import Spectrum
from toolkit.subsets.problem.nodes import Node

WIDEST = 200  # free variables: the resolvent takes 2 kB for each pair of them, under a square
SMALLEST = 5e6  # subsets of a node; leaps and bounds is through fewer before a set-up is done
VAST = 1e12  # subsets: the share grows down the tree, and a tree of so many is deep
BRUTE = 5  # with this many variables to add, the lockstep is as fast


def suits(job: Slice, node: Node) -> bool:
    """Whether the node's largest size is worth a look at its spectrum."""
    space = job.space
    adds = node.high - len(node.included)
    f = len(node.free)
    if job.tuning.forced_bound == "spectral":
        return is_quadratic(space.form) and 0 < adds < f
    # Ky Fan's bound is the superset's unless the targets span more than the subset can.
    if not (is_quadratic(space.form) and BRUTE <= adds < len(space.targets)):
        return False
    return f <= WIDEST and math.comb(f, adds) > SMALLEST


def pays(job: Slice, node: Node, spectrum: Spectrum, limit: float) -> bool:
    """Whether it is likely to be the faster bound, if no loss above `limit` is wanted."""
    if job.tuning.forced_bound == "spectral":
        return True
    space = job.space
    adds = node.high - len(node.included)
    share = spectrum.share(adds, limit)
    if not sweeps_margin(space, spectrum) < TRUST * limit:  # leaps and bounds is then slow too
        return share > 0.2
    if sign_of(space.form) < 0:  # norm, for which leaps and bounds has no lockstep
        return (share - 0.3) * (min(adds, len(node.free) - adds) - BRUTE) > 0.5 and share > 0.3
    # Under rv the share is seldom so high, and the overlaps of leaps and bounds then do better.
    vast = is_trace(space.form) and node.count(node.high) > VAST
    return (share - 0.58) * (adds - BRUTE) > 0.5 or (vast and share > 0.3)


def sweeps_margin(space: Space, spectrum: Spectrum) -> float:
    """The error of a loss under the node, after any number of sweeps."""
    error = rebuilt_error(len(spectrum.values), sum(space.targets.shape))
    return error * spectrum.inflation * (spectrum.included_loss - spectrum.superset_loss)
