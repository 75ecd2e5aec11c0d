"""Proven best subsets of variables, and PCR* blends of near-identical models.

Names load on first use, so that importing the package costs nothing and a search never pays for
the libraries that only blending needs.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_EXPORTS = {
    "blending": ["Blend", "blend", "blend_batches", "compare_blends"],
    "components": ["PCA", "n_components", "pca"],
    "inputs": ["drop_redundant", "nearest_correlation", "redundant_columns"],
    "loading": ["load"],
    "matrices": [
        "AllRegressions",
        "SubsetState",
        "all_regressions",
        "gcd",
        "r1",
        "rv",
        "sweep",
        "unsweep",
    ],
    "subsets": ["Subset", "SubsetSearch", "best_subsets", "score_subset"],
    "subsets.tree": ["SearchTree", "search_tree"],
    "subsets.validation": ["HeldOut", "Stability", "held_out_values", "subset_stability"],
}
_MODULES = ["datasets", "estimators", "experiments", "plots"]
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"toolkit.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'toolkit' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"toolkit.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted([*__all__, *_MODULES])
