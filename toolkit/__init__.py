"""Proven best subsets of variables, and blends of near-identical models.

    import toolkit

    cells, diagnosis = toolkit.datasets.load("wdbc")
    found = toolkit.best_subsets(cells, sizes=range(1, 6))  # which few stand for all the rest?
    found[3].columns, found[3].value, found[3].proven

    wages = toolkit.datasets.table("wages")
    model = toolkit.best_model(wages, formula="log(wage) ~ .")  # the regression of least BIC
    model.summary(), model.predict(wages)

    fit = toolkit.blend(outputs, y)  # a column of outputs for each model
    fit.predict(new_outputs)

Choosing variables
    best_subsets, score_subset   the best subsets of each size; the value of a given one
    held_out_values, subset_stability   how a choice holds on other rows
    short_form                   the best few items of a questionnaire's scales
Regressions
    best_model                   one model, by BIC, AIC or cross-validation
    average_models               all the models, each weighed by its probability
Combining models
    blend, blend_probabilities   of regressions; of classifiers
    rolling_blend, blend_batches over time; over more rows than memory holds
    compare_blends               which method to use
Principal components
    pca, n_components            with rotations, outliers and stopping rules
Housekeeping
    load                         open what a result's `save` wrote
    compile                      fill the cache of kernels beforehand
    drop_redundant, redundant_columns, nearest_correlation   repair a table or a matrix
Teaching
    sweep, unsweep, SubsetState, all_regressions, search_tree, r1, rv, gcd
Modules
    datasets, estimators (for scikit-learn), experiments, plots

`help` on any of these describes its arguments and its result. The manual is in the folder docs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

# Names load on first use, so that a search never pays for the libraries that only blending needs.
_EXPORTS = {
    "averaging": ["ModelAverage", "average_models"],
    "blending": [
        "Blend",
        "ProbabilityBlend",
        "RollingBlend",
        "blend",
        "blend_batches",
        "blend_probabilities",
        "compare_blends",
        "rolling_blend",
    ],
    "compiling": ["compile"],
    "components": ["PCA", "RotatedPCA", "n_components", "pca"],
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
    "scales": ["ShortForm", "short_form"],
    "subsets": ["Subset", "SubsetSearch", "best_model", "best_subsets", "score_subset"],
    "subsets.tree": ["SearchTree", "search_tree"],
    "subsets.validation": ["HeldOut", "Stability", "held_out_values", "subset_stability"],
}
_MODULES = ["datasets", "estimators", "experiments", "plots"]
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

if TYPE_CHECKING:  # the same names, for editors and type checkers; "as" marks each one public
    from toolkit import datasets as datasets
    from toolkit import estimators as estimators
    from toolkit import experiments as experiments
    from toolkit import plots as plots
    from toolkit.averaging import ModelAverage as ModelAverage
    from toolkit.averaging import average_models as average_models
    from toolkit.blending import Blend as Blend
    from toolkit.blending import ProbabilityBlend as ProbabilityBlend
    from toolkit.blending import RollingBlend as RollingBlend
    from toolkit.blending import blend as blend
    from toolkit.blending import blend_batches as blend_batches
    from toolkit.blending import blend_probabilities as blend_probabilities
    from toolkit.blending import compare_blends as compare_blends
    from toolkit.blending import rolling_blend as rolling_blend
    from toolkit.compiling import compile as compile
    from toolkit.components import PCA as PCA
    from toolkit.components import RotatedPCA as RotatedPCA
    from toolkit.components import n_components as n_components
    from toolkit.components import pca as pca
    from toolkit.inputs import drop_redundant as drop_redundant
    from toolkit.inputs import nearest_correlation as nearest_correlation
    from toolkit.inputs import redundant_columns as redundant_columns
    from toolkit.loading import load as load
    from toolkit.matrices import AllRegressions as AllRegressions
    from toolkit.matrices import SubsetState as SubsetState
    from toolkit.matrices import all_regressions as all_regressions
    from toolkit.matrices import gcd as gcd
    from toolkit.matrices import r1 as r1
    from toolkit.matrices import rv as rv
    from toolkit.matrices import sweep as sweep
    from toolkit.matrices import unsweep as unsweep
    from toolkit.scales import ShortForm as ShortForm
    from toolkit.scales import short_form as short_form
    from toolkit.subsets import Subset as Subset
    from toolkit.subsets import SubsetSearch as SubsetSearch
    from toolkit.subsets import best_model as best_model
    from toolkit.subsets import best_subsets as best_subsets
    from toolkit.subsets import score_subset as score_subset
    from toolkit.subsets.tree import SearchTree as SearchTree
    from toolkit.subsets.tree import search_tree as search_tree
    from toolkit.subsets.validation import HeldOut as HeldOut
    from toolkit.subsets.validation import Stability as Stability
    from toolkit.subsets.validation import held_out_values as held_out_values
    from toolkit.subsets.validation import subset_stability as subset_stability
else:
    __all__ = sorted(_HOMES.keys() - {"compile"})  # `import *` must not hide Python's own

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return import_module(f"toolkit.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'toolkit' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"toolkit.{_HOMES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_MODULES])
