"""Merz and Pazzani's experiment: pools of networks, trials of twelve blends, and their tables."""

from toolkit.experiments.networks import Networks
from toolkit.experiments.pools import Pool, make_pool

__all__ = ["Networks", "Pool", "make_pool"]
