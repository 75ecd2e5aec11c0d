"""The toolkit inside scikit-learn: a feature selector, and a regressor that blends others."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd

from toolkit.blending import blend
from toolkit.blending.fitting import DEFAULT_FOLDS
from toolkit.blending.methods import read_options
from toolkit.blending.sample import read_sample
from toolkit.inputs import Table, choice, listing, whole
from toolkit.inputs.arguments import is_whole
from toolkit.inputs.folds import Folds, read_folds
from toolkit.inputs.messages import shown
from toolkit.subsets import best_subsets
from toolkit.subsets.criteria import CRITERIA

try:
    from sklearn import get_config
    from sklearn.base import BaseEstimator, MetaEstimatorMixin, RegressorMixin, clone, is_classifier
    from sklearn.exceptions import NotFittedError
    from sklearn.feature_selection import SelectorMixin
    from sklearn.frozen import FrozenEstimator
    from sklearn.model_selection import GroupKFold
    from sklearn.pipeline import Pipeline, make_pipeline
    from sklearn.utils import Tags, _safe_indexing, check_random_state, get_tags, indexable
    from sklearn.utils.multiclass import type_of_target
    from sklearn.utils.parallel import Parallel, delayed
    from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data
except ImportError as error:
    raise ImportError(
        "toolkit.estimators needs scikit-learn 1.6 or later: "
        "pip install 'principal-toolkit[sklearn]'"
    ) from error

__all__ = ["BlendRegressor", "PrincipalVariables", "out_of_fold"]

SUPERVISED = [name for name, criterion in CRITERIA.items() if criterion.supervised]


class PrincipalVariables(SelectorMixin, BaseEstimator):
    """Keep the proven best subset of the features.

    Parameters
    ----------
    n_features_to_select : a number, or a share between 0 and 1. By default half of the features,
        but no more than 10 or the rank.
    criterion : as in `best_subsets`. The supervised ones use `y`, and the others ignore it. For
        all of them but "r2" and "wald", one column of whole numbers is taken as class labels.
    random_state : the `seed` of the heuristics.

    The rest is as for `best_subsets`.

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
        method: str = "exact",
        time_limit: float | None = 60.0,
        workers: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.criterion = criterion
        self.scale = scale
        self.components = components
        self.include = include
        self.exclude = exclude
        self.method = method
        self.time_limit = time_limit
        self.workers = workers
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Search for the best subset of the columns of `X`."""
        _check_order(X, y=y if self.criterion in SUPERVISED else None)
        if self.criterion in SUPERVISED:
            X, y = validate_data(self, X, y, ensure_min_samples=2, multi_output=True)
            classes = type_of_target(y, raise_unknown=True) in ("binary", "multiclass")
            y = y.astype(str) if classes and self.criterion not in ("r2", "wald") else y
        else:
            X, y = validate_data(self, X, ensure_min_samples=2), None
        if hasattr(self, "feature_names_in_"):
            X = pd.DataFrame(X, columns=self.feature_names_in_)
        options = self.get_params()
        size, seed = self._size(options.pop("n_features_to_select")), options.pop("random_state")
        found = best_subsets(X, size, target=y, seed=_seed(seed), progress=False, **options)
        within_half = (k for k in found.sizes if 2 * k <= self.n_features_in_)
        self.subset_ = found[max(within_half, default=found.sizes[0])]
        self.support_ = np.isin(np.arange(self.n_features_in_), self.subset_.indices)
        return self

    def _size(self, asked: Any) -> int | None:
        if asked is None:
            return None
        if isinstance(asked, float) and 0 < asked < 1:
            return max(int(round(asked * self.n_features_in_, 9)), 1)
        if is_whole(asked) and 1 <= asked <= self.n_features_in_:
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
        tags.target_tags.required = self.criterion in SUPERVISED
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class BlendRegressor(MetaEstimatorMixin, RegressorMixin, BaseEstimator):
    """A blend of regressors, with weights learned from their out-of-fold outputs.

    Parameters
    ----------
    estimators : regressors, as `(name, regressor)` pairs, a dict or a plain list. `X` reaches
        them as it was given. Wrap one that is already fitted in scikit-learn's `FrozenEstimator`.
    cv : the folds for the outputs and for tuning the blend, in any form that `blend` takes; or
        "prefit" if every regressor is already fitted. Fitted regressors must have learned from
        other rows than those given to `fit`.
    n_jobs : how many regressors to train at a time.
    random_state : how a count of folds deals out the rows.

    The rest is as for `blend`.

    Attributes
    ----------
    blend_ : the `Blend`, with its `weights`, its plots and `save`.
    estimators_ : a dict of the regressors trained on all rows. Those of weight zero are left out.

    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> from toolkit import datasets
    >>> pool = {"line": LinearRegression(), "tree": DecisionTreeRegressor(random_state=0)}
    >>> model = BlendRegressor(pool, method="subset", size=1).fit(*datasets.load("carseats"))
    >>> list(model.estimators_)
    ['line']
    """

    def __init__(
        self,
        estimators: Any,
        *,
        method: str = "pcr",
        rule: str | int = "cv",
        size: Any = None,
        loss: str = "squared",
        intercept: bool = True,
        cv: Any = 5,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimators = estimators
        self.method = method
        self.rule = rule
        self.size = size
        self.loss = loss
        self.intercept = intercept
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train the regressors and their blend. No fold splits one of the `groups`."""
        options = {k: getattr(self, k) for k in ("method", "rule", "loss", "intercept", "size")}
        tuned = read_options(**options).tuned
        validate_data(self, X, y, skip_check_array=True)
        members, cv = _members(self.estimators), self.cv
        if isinstance(cv, str):
            choice(cv, "cv", ["prefit"])
            members, cv = {k: FrozenEstimator(one) for k, one in members.items()}, DEFAULT_FOLDS
        data = _Training(X, y, sample_weight)
        folds = data.folds(cv, groups, _seed(self.random_state))
        rows, outputs = data.held_out(members, folds, self.n_jobs)
        if len(rows) < folds.n_rows:
            folds = folds.within(rows) if tuned else folds.restricted(rows)
        self.blend_ = blend(
            Table(outputs, tuple(members), named=True),
            data.y[rows],
            folds=list(folds) or None,
            sample_weight=None if data.weights is None else data.weights[rows],
            **options,
        )
        used = self.blend_.prune().weights.index
        jobs = (delayed(data.train)(name, members[name]) for name in used)
        self.estimators_ = dict(zip(used, Parallel(self.n_jobs)(jobs), strict=True))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The blend of the regressors' predictions."""
        check_is_fitted(self, "estimators_")
        outputs = {name: np.ravel(one.predict(X)) for name, one in self.estimators_.items()}
        return self.blend_.predict(pd.DataFrame(outputs))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """With `deep`, also each regressor by its name and its parameters as `name__parameter`."""
        params = super().get_params(deep=False)
        for name, member in self._named().items() if deep else ():
            inner = member.get_params() if hasattr(member, "get_params") else {}
            params |= {name: member} | {f"{name}__{key}": value for key, value in inner.items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set any of `get_params`. A regressor's name replaces that regressor."""
        self.estimators = params.pop("estimators", self.estimators)
        members = self._named()
        if replaced := {name: params.pop(name) for name in members if name in params}:
            self.estimators = list((members | replaced).items())
        return super().set_params(**params)

    def _named(self) -> dict[str, Any]:
        """scikit-learn wants faults in parameters to wait for `fit`."""
        try:
            return _members(self.estimators)
        except ValueError:
            return {}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        known = [get_tags(one) for one in self._named().values() if isinstance(one, BaseEstimator)]
        tags.input_tags.sparse = all(one.input_tags.sparse for one in known)
        tags.input_tags.allow_nan = all(one.input_tags.allow_nan for one in known)
        return tags


def out_of_fold(
    estimators: Any,
    X: Any,
    y: Any,
    cv: Any = 5,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Each regressor's outputs on rows that it was not trained on, for `blend` or `compare_blends`.

    Arguments are as for `BlendRegressor`. The frame has the index of `X`, or row positions. Unlike
    `cross_val_predict` it takes any folds: a row that none holds out, like the start of a forward
    chain, is left out, and one that several hold out gets the mean of its outputs.
    """
    members, data = _members(estimators), _Training(X, y, sample_weight)
    rows, outputs = data.held_out(members, data.folds(cv, groups, _seed(random_state)), n_jobs)
    return pd.DataFrame(outputs, X.index[rows] if _indexed(X) else rows, list(members))


class _Training:
    """The rows that regressors learn from. `X` is theirs to check."""

    def __init__(self, X: Any, y: Any, sample_weight: Any) -> None:
        _check_order(X, y=y, sample_weight=sample_weight)
        self.X = indexable(X, y)[0]
        self.y = validate_data(BaseEstimator(), y=y, y_numeric=True)
        if len(self.y) < 2:
            raise ValueError("X has only 1 sample, and a blend needs more.")
        self.weights = None if sample_weight is None else np.asarray(sample_weight)
        self.table = Table(np.zeros((len(self.y), 1)), (0,))
        if not len(read_sample(self.table, self.y, self.weights, "raise").sample):
            raise ValueError("sample_weight is zero in every row: give some rows a weight.")

    def folds(self, cv: Any, groups: Any, seed: int) -> Folds:
        if groups is not None and is_whole(cv):
            cv = GroupKFold(cv)
        if hasattr(cv, "get_n_splits"):
            cv = cv.split(self.X, self.y, groups)
        elif groups is not None:
            raise ValueError("groups needs cv to be a count or a splitter such as GroupKFold.")
        try:
            return read_folds(cv, self.table, seed)
        except ValueError as error:
            raise ValueError(f"cv cannot serve as the folds: {error}") from None

    def held_out(
        self, members: dict[str, Any], folds: Folds, n_jobs: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows that some split holds out, and the mean held-out outputs on them."""
        jobs = (delayed(self._try)(*one, *split) for split in folds for one in members.items())
        made: Iterator[np.ndarray] = iter(Parallel(n_jobs)(jobs))
        sums, counts = np.zeros((folds.n_rows, len(members))), np.zeros(folds.n_rows)
        for test in folds.tests():
            sums[test] += np.column_stack(list(islice(made, len(members))))
            counts[test] += 1
        rows = np.flatnonzero(counts)
        return rows, sums[rows] / counts[rows, None]

    def train(self, name: str, member: Any, rows: np.ndarray | None = None) -> Any:
        """A copy of the regressor, trained on those rows or on all."""
        if isinstance(member, FrozenEstimator):
            return _fitted(name, member)
        X, kept = (self.X, slice(None)) if rows is None else (_safe_indexing(self.X, rows), rows)
        extra = {} if self.weights is None else {_weight_key(name, member): self.weights[kept]}
        copy = clone(member)
        copy.fit(X, self.y[kept], **extra)
        return copy

    def _try(self, name: str, member: Any, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        outputs = np.ravel(self.train(name, member, train).predict(_safe_indexing(self.X, test)))
        if len(outputs) != len(test):
            raise ValueError(f"The regressor {name!r} must predict one number for each row.")
        return outputs


def _members(estimators: Any) -> dict[str, Any]:
    """The regressors by name. Unnamed ones are named as `make_pipeline` would."""
    pairs = list(estimators.items()) if isinstance(estimators, Mapping) else estimators
    if not isinstance(pairs, list | tuple) or not pairs:
        raise ValueError(f"estimators must list one regressor or more, not {shown(estimators)}.")
    if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
        pairs = make_pipeline(*pairs).steps
    members: dict[str, Any] = {}
    taken = BlendRegressor(None).get_params(deep=False)
    for name, member in pairs:
        if not isinstance(name, str) or "__" in name or name in members or name in taken:
            raise ValueError(
                f"A regressor cannot be named {shown(name)}: names must be distinct text, without "
                f"'__', and none of {listing(taken, most=20)}."
            )
        classifier = isinstance(member, BaseEstimator) and is_classifier(member)
        if classifier or isinstance(member, type) or not hasattr(member, "predict"):
            raise ValueError(f"{name!r} must be an instance of a regressor, not {shown(member)}.")
        members[name] = member
    return members


def _fitted(name: str, frozen: FrozenEstimator) -> FrozenEstimator:
    try:
        if isinstance(frozen.estimator, BaseEstimator):
            check_is_fitted(frozen.estimator)
    except NotFittedError:
        raise NotFittedError(
            f"The regressor {name!r} is not fitted. GridSearchCV and clone drop a fit: to keep it, "
            "wrap the fitted regressor in sklearn.frozen.FrozenEstimator."
        ) from None
    return frozen


def _weight_key(name: str, member: Any) -> str:
    """The keyword by which a regressor takes weights. A pipeline hands them to its last step."""
    if isinstance(member, Pipeline):
        step, last = member.steps[-1]
        routed = get_config()["enable_metadata_routing"]
        return "sample_weight" if routed else f"{step}__{_weight_key(name, last)}"
    if not has_fit_parameter(member, "sample_weight"):
        raise ValueError(f"The regressor {name!r} takes no sample_weight: leave out one of them.")
    return "sample_weight"


def _check_order(X: Any, **others: Any) -> None:
    """scikit-learn pairs rows by position, which is a slip if their labels are shuffled."""
    for name, other in others.items():
        if not (_indexed(X) and _indexed(other)) or other.index.equals(X.index):
            continue
        if len(other) == len(X) and other.index.isin(X.index).all():
            raise ValueError(
                f"{name} has the index of X in another order. Pass {name}.loc[X.index] to pair "
                f"the rows by label, or {name}.to_numpy() to pair them by position."
            )


def _indexed(data: Any) -> bool:
    return isinstance(data, pd.DataFrame | pd.Series)


def _seed(random_state: Any) -> int:
    if is_whole(random_state):
        return whole(random_state, "random_state", 0)
    return int(check_random_state(random_state).randint(2**31))
