"""`PrincipalVariables`: the subset search as a feature selector."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted

from toolkit.estimators.arguments import check_order, read_seed
from toolkit.estimators.features import as_numbers, for_formula, left_side
from toolkit.inputs.arguments import is_whole
from toolkit.inputs.messages import shown
from toolkit.subsets import best_subsets
from toolkit.subsets.problem.criteria import CRITERIA

SUPERVISED = [name for name, criterion in CRITERIA.items() if criterion.supervised]
OF_NUMBERS = ("r2", "wald", "deviance")  # the others take whole numbers in y as class labels


class PrincipalVariables(SelectorMixin, BaseEstimator):
    """Keep the proven best subset of the features.

    Parameters
    ----------
    n_features_to_select : a number, or a share between 0 and 1. By default half of the features,
        but no more than 10 or the rank; with a budget, the best subset that it buys. A group or a
        formula's term counts as one.
    criterion : as in `best_subsets`. The supervised ones use `y`, and the others ignore it. For
        all of them but "r2", "deviance" and "wald", one column of whole numbers is taken as class
        labels.
    formula : such as "y ~ ." or "~ age * sector". A name to the left of ~ stands for `y`, and makes
        "r2" the default criterion. `transform` keeps the features that the chosen terms read.
    ridge : the price of the squared slopes. It makes "r2" the default criterion, as `family` and
        `trials` make it "deviance".
    offset, trials : for "deviance", each a column of `X`, so that it follows its rows into any
        fold. It is no candidate, and `transform` does not keep it.
    scale : whether to use correlations, and not covariances.
    components : for "gcd", the principal components to match.
    include, exclude : features, groups or terms that must or must not be chosen.
    groups : {name: features}. A group's features enter together.
    requires : {feature: the features that must then be chosen too}.
    quotas : a list of (features, at_least, at_most), where None leaves an end open.
    costs, budget : the price of each feature, and the most that a subset may cost.
    intercept : False centres nothing.
    missing : "raise", "drop" or "pairwise", for gaps in `fit`.
    family : for "deviance", "binomial" or "poisson".
    method : "exact", or another method of `best_subsets`.
    time_limit : seconds, after which the best subset so far is kept, with a warning.
    workers : threads; by default one for each core.
    device : "cpu" or "cuda".
    random_state : the `seed` of the heuristics.

    Attributes
    ----------
    subset_ : the chosen `Subset`, with its `value`, its `bound` and whether it is `proven`.
    support_ : a mask of the chosen features.

    >>> from toolkit import datasets
    >>> swiss, _ = datasets.load("swiss")
    >>> PrincipalVariables(2).fit(swiss).get_support(indices=True).tolist()
    [2, 5]
    """

    def __init__(
        self,
        n_features_to_select: float | None = None,
        *,
        criterion: str = "rm",
        scale: bool = True,
        components: Any = None,
        include: Any = (),
        exclude: Any = (),
        groups: Any = None,
        formula: str | None = None,
        requires: Any = None,
        quotas: Any = (),
        costs: Any = None,
        budget: float | None = None,
        intercept: bool = True,
        missing: str = "raise",
        family: str | None = None,
        ridge: float = 0.0,
        offset: Hashable | None = None,
        trials: Hashable | None = None,
        method: str = "exact",
        time_limit: float | None = 60.0,
        workers: int | None = None,
        device: str = "cpu",
        random_state: Any = 0,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.criterion = criterion
        self.scale = scale
        self.components = components
        self.include = include
        self.exclude = exclude
        self.groups = groups
        self.formula = formula
        self.requires = requires
        self.quotas = quotas
        self.costs = costs
        self.budget = budget
        self.intercept = intercept
        self.missing = missing
        self.family = family
        self.ridge = ridge
        self.offset = offset
        self.trials = trials
        self.method = method
        self.time_limit = time_limit
        self.workers = workers
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Search for the best subset of the columns of `X`, and return the selector.

        `y` is the target of a supervised criterion, and `sample_weight` has one for each row.
        """
        options = self.get_params()
        asked, seed = options.pop("n_features_to_select"), read_seed(options.pop("random_state"))
        options["criterion"] = self._criterion()
        if self.intercept is True:  # which leaves a formula free to remove it
            del options["intercept"]
        check_order(X, y=y if self._criterion() in SUPERVISED else None)
        X, y = self._read(X, y)
        size = self._size(asked)
        found = best_subsets(
            X, size, target=y, sample_weight=sample_weight, seed=seed, progress=False, **options
        )
        if found.interrupted:  # a fold that was cut short must not be scored as if it were whole
            raise KeyboardInterrupt
        half = (one for one in found if 2 * len(one.indices) <= self.n_features_in_)
        self.subset_ = max(half, key=lambda one: one.size, default=found[found.sizes[0]])
        if size is None and self.budget is not None:
            self.subset_ = found.best
        self.support_ = np.isin(np.arange(self.n_features_in_), self.subset_.indices)
        return self

    def reconstruct(self, X: Any) -> Any:
        """Every feature, by least squares from the chosen ones: as `transform` gives them, or all.

        `inverse_transform`, which scikit-learn defines, only puts zeros in place of the others.
        """
        check_is_fitted(self, "support_")
        if self.formula is not None and isinstance(X, np.ndarray):
            X = pd.DataFrame(X, columns=self.get_feature_names_out())
        return self.subset_.reconstruct(X)

    def _criterion(self) -> str:
        """The default yields to what only a regression has."""
        if self.criterion != "rm":
            return self.criterion
        if self.family is not None or self.trials is not None:
            return "deviance"
        return "r2" if left_side(self.formula) or self.ridge else "rm"

    def _read(self, X: Any, y: Any) -> tuple[Any, Any]:
        criterion = self._criterion()
        if self.formula is not None:
            return for_formula(self, X, y if criterion in SUPERVISED else None)
        if criterion not in SUPERVISED:
            return as_numbers(self, X)[0], None
        X, y = as_numbers(self, X, y, multi_output=True)
        classes = type_of_target(y, raise_unknown=True) in ("binary", "multiclass")
        return X, y.astype(str) if classes and criterion not in OF_NUMBERS else y

    def _size(self, asked: Any) -> int | None:
        if asked is None:
            return None
        if isinstance(asked, float) and 0 < asked < 1:
            return max(int(round(asked * self.n_features_in_, 9)), 1)
        if is_whole(asked) and asked >= 1 and (asked <= self.n_features_in_ or self.formula):
            return int(asked)
        raise ValueError(
            "n_features_to_select must be a share between 0 and 1, or a whole number from 1 to "
            f"n_features={self.n_features_in_}, not {shown(asked)}."
        )

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self, "support_")
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self._criterion() in SUPERVISED
        tags.input_tags.allow_nan = self.missing != "raise"
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
