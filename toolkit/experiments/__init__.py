"""Merz and Pazzani's experiment: pools of networks, trials of twelve blends, and their tables."""

from toolkit.experiments.networks import SETTINGS, Networks
from toolkit.experiments.pools import Pool, make_pool
from toolkit.experiments.replication import published, replicate, side_by_side
from toolkit.experiments.scoring import METHODS, error_by_components
from toolkit.experiments.tables import error_table, paired_tests, stopping_table
from toolkit.experiments.trials import run

__all__ = [
    "METHODS",
    "SETTINGS",
    "Networks",
    "Pool",
    "error_by_components",
    "error_table",
    "make_pool",
    "paired_tests",
    "published",
    "replicate",
    "run",
    "side_by_side",
    "stopping_table",
]
