"""Why a column is not numeric: the likely cause, and the way out."""

import datetime
import re
from collections.abc import Hashable, Sequence
from numbers import Number
from typing import Any

import numpy as np

from toolkit.inputs.messages import listing, shown

SEPARATORS = {";": "semicolons", "\t": "tabs", "|": "bars", ",": "commas"}

# Ways to write a number or a date that leave it as text. The first that matches is reported.
_SPELLINGS = {
    r"[-+]?[1-9]\d{0,2},\d{3}": (
        "The comma is a decimal comma or a thousands separator: read the file with decimal=',' "
        "or with thousands=','."
    ),
    r"[-+]?\d*,\d+([eE][-+]?\d+)?": (
        "That looks like a decimal comma: read the file with decimal=','."
    ),
    r"[-+]?\d{1,3}(\.\d{3})+(,\d+)?": (
        "That looks like a decimal comma with dots between thousands: read the file with "
        "decimal=',' and thousands='.'."
    ),
    r"[-+]?\d{1,3}([,'’\s]\d{3})+([.,]\d+)?": (
        "That looks like a thousands separator: name it with thousands= when reading the file."
    ),
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}([T ].*)?": (
        "That looks like a date: drop the column, or make it the index."
    ),
    r"−[\d.,]+|\([\d.,]+\)|[\d.,]+-": "Write negative numbers with a plain '-' in front.",
    r"[-+]?[$€£¥<>]\s?-?[\d.,]+|[-+]?[\d.,]+\s?[%$€£¥*]+|[-+]?[\d.,]+\s[^\d\s]{1,4}": (
        "Remove the unit or symbol, then convert the column with pandas.to_numeric."
    ),
    r"(?i)|[-–—.?*]+|n\.?[/ ]?[ad]\.?|null|none|missing|#.+": (
        "If that marks a gap, name it with na_values= when reading the file."
    ),
}
_MEND = "Most of it is numbers: mend that cell, or name it with na_values= if it is a gap."


class CategoryError(ValueError):
    """A column was refused that holds categories, so that a formula could take it as a factor."""


def is_real(kind: type) -> bool:
    """Whether values of this type are real numbers. Decimals and booleans are."""
    unreal = complex | np.complexfloating | np.timedelta64
    return issubclass(kind, Number | np.bool_) and not issubclass(kind, unreal)


def reads_as_number(text: str | bytes) -> bool:
    """Whether the text spells a number."""
    try:
        float(text)
    except ValueError:
        return False
    return True


def not_numbers(
    name: str, refused: list[Hashable], cells: list[Any], columns: Sequence[Hashable]
) -> ValueError:
    """The error for columns that are not numeric, from the cells of the first. Gaps are NaN."""
    odd = [i for i, cell in enumerate(cells) if _is_odd(cell)]
    row = odd[0] if odd else next(i for i, cell in enumerate(cells) if not is_real(type(cell)))
    others = f" Also not numeric: {listing(refused[1:])}." if refused[1:] else ""
    found = (
        f"Column {shown(refused[0])} of {name} is not numeric: row {row} holds {shown(cells[row])}."
    )
    if cause := _cause(refused[0], cells, odd, len(refused) == len(columns), len(columns)):
        return ValueError(f"{found} {cause}{others}")
    if len(columns) == 1:
        way_out = (
            "Numbers are needed here, not labels: pandas.get_dummies codes classes as 0 and 1."
        )
    else:
        way_out = (
            "If it labels the rows, drop it or make it the index (index_col= when reading the "
            "file); if it is a category, code it with pandas.get_dummies."
        )
    return CategoryError(f"{found} {way_out}{others}")


def misspelling(levels: Sequence[Any]) -> tuple[str, str] | None:
    """If these distinct texts were meant as numbers: one that is not, and the way out.

    They were if most of them are numbers, or if all the others are numbers or gaps misspelt.
    """
    odd = [level for level in levels if isinstance(level, str) and _is_odd(level)]
    if not odd or not any(re.search(r"\d", str(level)) for level in levels):
        return None
    if 2 * len(odd) < len(levels) or all(map(_spelling_cause, odd)):
        return odd[0], _spelling_cause(odd[0]) or _MEND
    return None


def separator_cause(text: object) -> str | None:
    """The way out, if this text looks like a whole line of a file."""
    for mark, word in SEPARATORS.items():
        if isinstance(text, str) and mark in text and (mark != "," or text.count(",") > 1):
            return f"The file seems to be separated by {word}: read it with sep={mark!r}."
    return None


def check_separator(label: object, cell: object, name: str) -> None:
    """Refuse a file that was not split into fields, given its only column's name and first cell."""
    if not (isinstance(label, str) and isinstance(cell, str)):
        return
    cause = separator_cause(label) if separator_cause(cell) == separator_cause(label) else None
    numbers = sum(reads_as_number(field.replace(",", ".")) for field in cell.split())
    if not cause and numbers > 1 and len(label.split()) > 1:
        cause = 'The file seems to be separated by spaces: read it with sep=r"\\s+".'
    if cause:
        raise ValueError(f"{name} has whole lines in one column, named {shown(label)}. {cause}")


def _is_odd(cell: object) -> bool:
    return not (reads_as_number(cell) if isinstance(cell, str | bytes) else is_real(type(cell)))


def _spelling_cause(text: str) -> str | None:
    matches = (cause for form, cause in _SPELLINGS.items() if re.fullmatch(form, text.strip()))
    return next(matches, None)


def _cause(
    label: Hashable, cells: list[Any], odd: list[int], every: bool, width: int
) -> str | None:
    """The slip and the way out, or None if the column simply holds categories."""
    if not odd:
        return (
            "These are digits stored as text. Drop the column if it is an identifier; otherwise "
            "convert it with pandas.to_numeric."
        )
    cell = cells[odd[0]]
    if isinstance(cell, datetime.date | datetime.time | datetime.timedelta):
        return (
            "Dates and times are not measurements: drop the column, or make it the index. In a "
            "formula, C(column) makes it a factor."
        )
    if not isinstance(cell, str):
        return "Each cell must be one real number."
    if odd == [0] and every and width > 1:
        return _layout_cause(label, cells, odd, every)
    if cause := _spelling_cause(cell):
        return cause
    if width == 1 and (line := separator_cause(cell) or separator_cause(label)):
        return line
    if width == 1 and len(odd) == sum(cell is not np.nan for cell in cells):
        return None
    return _layout_cause(label, cells, odd, every)


def _layout_cause(label: Hashable, cells: list[Any], odd: list[int], every: bool) -> str | None:
    """Words in a column: where they stand tells what they are."""
    numbers = sum(cell is not np.nan for cell in cells) - len(odd)
    if numbers and odd[-1] < 10 and every:
        return (
            "Words above numbers suggest title rows over the header, or a row of units under "
            "it: leave them out with skiprows= when reading the file."
        )
    if numbers > len(odd) and odd[0] >= len(cells) - 5:
        return (
            "Words below numbers suggest a total or a footnote: leave it out with skipfooter= "
            "when reading the file."
        )
    if numbers > len(odd):
        if cells[odd[0]] == label:
            return "The header is repeated there: drop that row and use pandas.to_numeric."
        return _MEND
    if every and odd[0] < 10 and len(odd) > 1 and label not in (0, "Unnamed: 0"):
        return "If the file has title rows, skip them with skiprows=; if these are labels, drop it."
    return None
