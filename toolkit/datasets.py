"""The bundled data sets. `data/README.md` gives each one's source and terms."""

from pathlib import Path

import pandas as pd

from toolkit.inputs import choice

__all__ = ["load", "names"]

_PACKAGE = Path(__file__).parent
# A wheel holds the folder inside the package; a checkout has it beside the package.
_FOLDER = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent / "data"

_TARGETS = {
    "auto_mpg": "mpg",
    "bdims": "wgt",
    "bfi": None,
    "bodyfat": "siri",
    "carseats": "Sales",
    "college": "Outstate",
    "concrete": "compressive_strength",
    "cpu": "perf",
    "hitters": "Salary",
    "house_prices": "price",
    "housing": "medv",
    "ionosphere": "Class",
    "iris": "Species",
    "ozone": "O3",
    "quakes": "mag",
    "sonar": "Class",
    "swiss": None,
    "tecator": "fat",
    "wdbc": "diagnosis",
}
_INDEXES = {"swiss": "province"}


def names() -> list[str]:
    """The names that `load` accepts."""
    return list(_TARGETS)


def load(name: str) -> tuple[pd.DataFrame, pd.Series | None]:
    """A bundled data set as `(frame, target)`. Nothing is downloaded.

    The frame is numeric. The target holds numbers, or class labels as text, and is None for `bfi`
    and `swiss`. `auto_mpg` and `bfi` have gaps. `bodyfat` is for non-commercial use only, and the
    column `black` of `housing` rests on a discredited premise: see `data/README.md`.

    >>> frame, target = load("iris")
    >>> frame.shape, target.iloc[0]
    ((150, 4), 'setosa')
    """
    choice(name, "name", names())
    frame = pd.read_csv(_FOLDER / f"{name}.csv", index_col=_INDEXES.get(name))
    target = frame.pop(_TARGETS[name]) if _TARGETS[name] else None
    return frame, target
