"""`SubsetRegressor` and `SubsetClassifier`: `best_model` as an estimator."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from toolkit.estimators.arguments import check_order, read_seed
from toolkit.estimators.features import as_numbers, for_formula
from toolkit.inputs import Table, choice, listing, usable_rows
from toolkit.subsets import best_model


class _SubsetModel(BaseEstimator):
    """The arguments, the search and the predicted mean."""

    def __init__(
        self,
        by: str | float = "cv",
        *,
        sizes: Any = None,
        ridge: Any = None,
        folds: Any = 10,
        cv: Any = None,
        formula: str | None = None,
        include: Any = (),
        exclude: Any = (),
        groups: Any = None,
        requires: Any = None,
        quotas: Any = (),
        costs: Any = None,
        budget: float | None = None,
        intercept: bool = True,
        missing: str = "raise",
        family: str | None = None,
        offset: Hashable | None = None,
        time_limit: float | None = 60.0,
        proof_limit: float | None = None,
        workers: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.by = by
        self.sizes = sizes
        self.ridge = ridge
        self.folds = folds
        self.cv = cv
        self.formula = formula
        self.include = include
        self.exclude = exclude
        self.groups = groups
        self.requires = requires
        self.quotas = quotas
        self.costs = costs
        self.budget = budget
        self.intercept = intercept
        self.missing = missing
        self.family = family
        self.offset = offset
        self.time_limit = time_limit
        self.proof_limit = proof_limit
        self.workers = workers
        self.random_state = random_state

    def _search(self, X: Any, y: Any, sample_weight: Any, family: str | None) -> None:
        """`y` has been checked."""
        options = self.get_params(deep=False)
        options["family"] = family
        options["seed"] = read_seed(options.pop("random_state"))
        if (cv := options.pop("cv")) is not None:
            options["folds"] = cv
        if self.by != "cv":  # so that a grid search may vary `by` alone
            del options["folds"], options["proof_limit"]
        if self.intercept is True:  # which leaves a formula free to remove it
            del options["intercept"]
        if self.formula is None:
            X = as_numbers(self, X)[0]
        else:
            X, y = for_formula(self, X, y)
        found = best_model(X, target=y, sample_weight=sample_weight, progress=False, **options)
        if found.interrupted:  # a fold that was cut short must not be scored as if it were whole
            raise KeyboardInterrupt
        self.subset_ = found
        self.support_ = np.isin(np.arange(self.n_features_in_), found.indices)

    def _target(self, X: Any, y: Any, sample_weight: Any, numeric: bool) -> np.ndarray:
        check_order(X, y=y, sample_weight=sample_weight)
        return np.asarray(validate_data(self, y=y, y_numeric=numeric))

    def _means(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "support_")
        if self.formula is None:
            X = as_numbers(self, X, reset=False)[0]
        else:
            X = for_formula(self, X, None, reset=False)[0]
        return self.subset_.predict(X, unseen="average")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing != "raise"
        return tags


class SubsetRegressor(RegressorMixin, _SubsetModel):
    """The best subset regression, of a size and a ridge that cross-validation chooses.

    Parameters
    ----------
    by : "cv" chooses the size and the ridge that predict held-out rows best. "bic", "aic", "aicc"
        or a number, the price of a coefficient in -2 ln L, chooses the size and shrinks nothing.
    sizes : the numbers of terms to allow, which may hold 0. By default all, and with "cv" they rise
        until the error has stopped falling.
    ridge : for "cv", one ridge or several to choose from, in place of the default grid.
    folds : for "cv", a count, a label for each row, (train, test) pairs or a splitter.
    cv : scikit-learn's name for `folds`. If it is given, it takes their place.
    formula : such as "y ~ ." or "~ age * sector", where a name to the left of ~ stands for `y`. It
        lets `X` have text, and a level that the fit has not seen is predicted at the average.
    include, exclude : features, groups or terms that must or must not be chosen.
    groups : {name: features}. A group's features enter together, as one term.
    requires : {feature: the features that must then be chosen too}.
    quotas : a list of (features, at_least, at_most), where None leaves an end open.
    costs, budget : the price of each feature, and the most that a model may cost.
    intercept : False fits none, and centres nothing.
    missing : "raise", or "drop" to fit without the rows that have a gap. Least squares also
        takes "pairwise", unless `by` is "cv".
    family : None for least squares, or "poisson" for counts.
    offset : with a family, a column of `X` that is added to the linear predictor.
    time_limit : seconds for the whole fit, compilation apart; None for no limit. At the limit the
        best model so far is kept, with a warning.
    proof_limit : for "cv", the most seconds for the final search, which then stops without a
        warning. With 0 there is none, and the subset is the one that swaps found.
    workers : threads for the search; by default one for each core.
    random_state : a number, None or a `RandomState`. It deals out a count of folds.

    Attributes
    ----------
    subset_ : the chosen `Subset`, with its `coefficients`, `ridge`, `cv_error` and `proven`.
    support_ : a mask of the features that the chosen terms read.
    n_features_in_ : the number of features of `X`.
    feature_names_in_ : their names, if `X` was a frame whose names are all text.

    Examples
    --------
    >>> from toolkit import datasets
    >>> X, y = datasets.load("diabetes")
    >>> X.columns[SubsetRegressor(sizes=range(4)).fit(X, y).support_].tolist()
    ['bmi', 'bp', 's5']
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose and fit the regression.

        Parameters
        ----------
        X : a 2-D array or a frame, with one row for each observation.
        y : a number for each row, or under "poisson" a count.
        sample_weight : a weight for each row. Whole weights count copies; any others are relative.

        Returns
        -------
        This estimator.
        """
        family = self.family and choice(self.family, "family, unless it is None,", ["poisson"])
        self._search(X, self._target(X, y, sample_weight, numeric=True), sample_weight, family)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The expected `y` of each row of `X`."""
        return self._means(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family == "poisson"
        return tags


class SubsetClassifier(ClassifierMixin, _SubsetModel):
    """The best subset logistic regression of two classes.

    Parameters
    ----------
    by : "cv" chooses the size and the ridge that predict held-out rows best. "bic", "aic", "aicc"
        or a number, the price of a coefficient in -2 ln L, chooses the size and shrinks nothing.
    sizes : the numbers of terms to allow, which may hold 0. By default all, and with "cv" they rise
        until the error has stopped falling.
    ridge : for "cv", one ridge or several to choose from, in place of the default grid.
    folds : for "cv", a count, a label for each row, (train, test) pairs or a splitter. A count
        shares out each class evenly.
    cv : scikit-learn's name for `folds`. If it is given, it takes their place.
    formula : such as "y ~ ." or "~ age * sector", where a name to the left of ~ stands for `y`. It
        lets `X` have text, and a level that the fit has not seen is predicted at the average.
    include, exclude : features, groups or terms that must or must not be chosen.
    groups : {name: features}. A group's features enter together, as one term.
    requires : {feature: the features that must then be chosen too}.
    quotas : a list of (features, at_least, at_most), where None leaves an end open.
    costs, budget : the price of each feature, and the most that a model may cost.
    intercept : False fits none, and centres nothing.
    missing : "raise", or "drop" to fit without the rows that have a gap.
    family : None or "binomial", which are the same.
    offset : a column of `X` that is added to the log odds.
    time_limit : seconds for the whole fit, compilation apart; None for no limit. At the limit the
        best model so far is kept, with a warning.
    proof_limit : for "cv", the most seconds for the final search, which then stops without a
        warning. With 0 there is none, and the subset is the one that swaps found.
    workers : threads for the search; by default one for each core.
    random_state : a number, None or a `RandomState`. It deals out a count of folds.

    Attributes
    ----------
    subset_ : the chosen `Subset`, with its `ridge`, `cv_error` and `proven`. Its `coefficients` are
        log odds of `classes_[1]`.
    classes_ : the two labels, in the order of the columns of `predict_proba`.
    support_ : a mask of the features that the chosen terms read.
    n_features_in_ : the number of features of `X`.
    feature_names_in_ : their names, if `X` was a frame whose names are all text.

    Examples
    --------
    >>> from toolkit import datasets
    >>> X, y = datasets.load("wdbc")
    >>> SubsetClassifier(sizes=range(3)).fit(X, y).predict(X[:1]).tolist()
    ['malignant']
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose and fit the logistic regression.

        Parameters
        ----------
        X : a 2-D array or a frame, with one row for each observation.
        y : one of two labels for each row.
        sample_weight : a weight for each row. Whole weights count copies; any others are relative.

        Returns
        -------
        This estimator.
        """
        family = choice(self.family or "binomial", "family", ["binomial"])
        y = self._target(X, y, sample_weight, numeric=False)
        check_classification_targets(y)
        weights = None if sample_weight is None else np.asarray(sample_weight)
        rows = usable_rows("raise", weights, y=Table(np.zeros((len(y), 1)), (0,)))
        classes = np.unique(y[rows.kept])
        if len(classes) != 2:
            raise ValueError(
                f"Only binary classification is supported, and y has {len(classes)} "
                f"class{'es' * (len(classes) > 1)}: {listing(classes.tolist())}. For more, wrap "
                "this in scikit-learn's OneVsRestClassifier."
            )
        self._search(X, y, sample_weight, family)
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probabilities of the rows of `X`, with a column for each of `classes_`."""
        later = self._means(X)
        return np.column_stack([1 - later, later])

    def predict(self, X: Any) -> np.ndarray:
        """The more probable class of each row of `X`."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
