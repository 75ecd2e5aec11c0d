"""`X` and `y` as scikit-learn checks them, in the form that a subset search takes.

The estimator has the search's arguments `formula` and `missing`.
"""

from typing import Any

import pandas as pd
from sklearn.utils.validation import validate_data

from toolkit.inputs.messages import listing, shown
from toolkit.subsets.problem.formulas.design import pandas_frame

NUMBERS = ["number", "bool"]
NO_TARGET = "no_validation"  # scikit-learn's mark for a `y` that it should not ask for


def as_numbers(
    estimator: Any, X: Any, y: Any = NO_TARGET, reset: bool = True, **checks: Any
) -> tuple[Any, Any]:
    """A frame if the features have names, or else an array. `reset` is False after the fit."""
    checks["ensure_all_finite"] = True if estimator.missing == "raise" else "allow-nan"
    checks["ensure_min_samples"] = 2 if reset else 1
    try:
        checked = validate_data(estimator, X, y, reset=reset, **checks)
    except ValueError as error:
        if isinstance(X, pd.DataFrame) and (text := X.select_dtypes(exclude=NUMBERS)).size:
            error.add_note(
                f'Column {listing(text.columns)} of X is not numeric. Pass formula="y ~ ." to '
                "take text as factors."
            )
        raise
    X, y = (checked, None) if y is NO_TARGET else checked
    if hasattr(estimator, "feature_names_in_"):
        X = pd.DataFrame(X, columns=estimator.feature_names_in_, copy=False)
    return X, y


def for_formula(estimator: Any, X: Any, y: Any, reset: bool = True) -> tuple[Any, Any]:
    """The text of `X` stays for the formula to code, and `y` takes the left side's name."""
    frame = pandas_frame(X, "X")
    left = left_side(estimator.formula).strip("`")
    validate_data(estimator, X, reset=reset, skip_check_array=True)
    if y is None or not left:
        return frame, y
    if left in frame:
        raise ValueError(f"The formula's target, {shown(left)}, is y. Drop that column of X.")
    return frame.assign(**{left: getattr(y, "array", y)}), None


def left_side(formula: Any) -> str:
    return formula.partition("~")[0].strip() if isinstance(formula, str) and "~" in formula else ""
