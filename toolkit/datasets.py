"""The bundled data sets. `data/README.md` gives each one's source and terms."""

from pathlib import Path

import pandas as pd

from toolkit.inputs import choice
from toolkit.tracebacks import public

__all__ = ["load", "names", "table"]

_PACKAGE = Path(__file__).parent
# A wheel holds the folder inside the package; a checkout has it beside the package.
_FOLDER = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent / "data"

_TARGETS = {
    "articles": "articles",
    "auto_mpg": "mpg",
    "bdims": "wgt",
    "bfi": None,
    "bfi_people": None,
    "bodyfat": "siri",
    "carseats": "Sales",
    "college": "Outstate",
    "concrete": "compressive_strength",
    "cpu": "perf",
    "diabetes": "progression",
    "gasoline": "octane",
    "hitters": "Salary",
    "house_prices": "price",
    "housing": "medv",
    "ionosphere": "Class",
    "iris": "Species",
    "ozone": "O3",
    "pm10": None,
    "pm10_stations": None,
    "polls": "margin",
    "quakes": "mag",
    "sonar": "Class",
    "swiss": None,
    "tecator": "fat",
    "uscrime": "y",
    "wages": "wage",
    "wdbc": "diagnosis",
}
_INDEXES = {"pm10": "date", "pm10_stations": "station", "polls": "state", "swiss": "province"}


def __dir__() -> list[str]:
    return __all__


@public
def names() -> list[str]:
    """The names that `load` and `table` accept.

    Returns
    -------
    A list of text, in alphabetical order.
    """
    return list(_TARGETS)


@public
def load(name: str) -> tuple[pd.DataFrame, pd.Series | None]:
    """A bundled data set as `(frame, target)`. Nothing is downloaded.

    The frame is numeric: a text column becomes 0/1 columns, without its first level. The target
    holds numbers, or class labels as text, or is None. `auto_mpg`, `bfi`, `bfi_people` and `polls`
    have gaps. `bodyfat` is for non-commercial use only, and the column `black` of `housing` rests
    on a discredited premise: see `data/README.md`.

    Parameters
    ----------
    name : one of `names()`.

    Returns
    -------
    The frame, and the target as a Series or None.

    Examples
    --------
    >>> frame, target = load("iris")
    >>> frame.shape, target.iloc[0]
    ((150, 4), 'setosa')
    """
    frame = table(name)
    target = frame.pop(_TARGETS[name]) if _TARGETS[name] else None
    return pd.get_dummies(frame, drop_first=True, dtype=int), target


@public
def table(name: str) -> pd.DataFrame:
    """A bundled data set as one frame, with its target and its text columns: ready for `formula=`.

    Parameters
    ----------
    name : one of `names()`.

    Returns
    -------
    A new frame, which you may change.

    Examples
    --------
    >>> table("wages")[["occupation", "wage"]].head(1)
      occupation  wage
    0     worker   5.1
    """
    choice(name, "name", names())
    return pd.read_csv(_FOLDER / f"{name}.csv", index_col=_INDEXES.get(name))
