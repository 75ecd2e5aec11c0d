"""The scoring key, and what else is asked of each scale."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from toolkit import inputs
from toolkit.inputs import Table
from toolkit.inputs.arguments import is_whole
from toolkit.inputs.conversion import as_array, is_a
from toolkit.inputs.messages import counted, shown, suggestion

MAX_ITEMS = 300
"""Items of one scale. The search's tables grow as their cube, and then take about 300 MB."""

_EXAMPLE = '{"Openness": ["O1", "-O2", "O3"]}'
_MINUS = ("-", "−")


@dataclass(frozen=True, eq=False)
class Scale:
    """One scale. Each array has an entry for each of its items, in the table's order.

    Attributes
    ----------
    places : the items' positions in the table.
    reversed, included, excluded : masks.
    answer_range : the lowest and the highest answer, if the user gave them.
    """

    name: Hashable
    places: np.ndarray
    reversed: np.ndarray
    included: np.ndarray
    excluded: np.ndarray
    size: int
    min_alpha: float | None
    answer_range: tuple[float, float] | None

    @property
    def sizes(self) -> range:
        """The sizes that `included` and `excluded` allow."""
        return range(max(int(self.included.sum()), 1), int((~self.excluded).sum()) + 1)


def read_header(data: Any) -> Table:
    """The columns of `data` without its cells, since those outside the scales may hold anything."""
    frame = inputs.as_frame(data, name="data")
    if frame is not None:
        is_arrow = is_a(frame, "pyarrow", "Table", "RecordBatch")
        labels = tuple(frame.schema.names if is_arrow else frame.columns)
        named = labels != tuple(range(len(labels)))
        return Table(np.empty((0, len(labels))), labels, named)
    shape = as_array(data, "data").shape
    if len(shape) != 2:
        raise ValueError(f"data must have a row for each respondent, but its shape is {shape}.")
    return Table(np.empty((0, shape[1])), tuple(range(shape[1])))


def read_scales(
    header: Table,
    scales: Any,
    sizes: Any,
    min_alpha: Any,
    include: Any,
    exclude: Any,
    answer_range: Any,
) -> list[Scale]:
    """Check those arguments of `short_form`."""
    keys = _read_keys(scales, header)
    included = _read_members(include, "include", keys, header)
    excluded = _read_members(exclude, "exclude", keys, header)
    if both := [header.columns[j] for j in included if j in excluded]:
        raise ValueError(f"Item {inputs.listing(both)} is in both include and exclude.")
    sizes = _by_scale(sizes, "sizes", keys)
    min_alphas = _by_scale(min_alpha, "min_alpha", keys)
    ranges = _by_scale(answer_range, "answer_range", keys)
    found = []
    for name, key in keys.items():
        if name not in sizes:
            raise ValueError(f"sizes has no number for scale {shown(name)}. Give one for each.")
        places = np.array(sorted(key))
        alpha = min_alphas.get(name)
        ends = ranges.get(name)
        scale = Scale(
            name,
            places,
            np.array([key[j] for j in places]),
            np.isin(places, included),
            np.isin(places, excluded),
            inputs.whole(sizes[name], f"sizes, for scale {shown(name)},", 1, len(places)),
            None if alpha is None else inputs.number(alpha, "min_alpha", 0, 1),
            None if ends is None else read_range(ends),
        )
        _check_size(scale)
        found.append(scale)
    return found


def read_range(ends: Any) -> tuple[float, float]:
    """The lowest and the highest answer."""
    if np.iterable(ends) and len(pair := list(ends)) == 2:
        low, high = (inputs.number(end, "Each end of answer_range") for end in pair)
        if -np.inf < low < high < np.inf:
            return low, high
    raise ValueError(
        "answer_range must be the lowest and the highest answer, such as (1, 5), not "
        f"{shown(ends)}."
    )


def outside_range(table: Table, columns: np.ndarray, ends: tuple[float, float]) -> str | None:
    """Words for the first answer in those columns that is outside the range, if there is one."""
    answers = table.values[:, columns]
    wrong = np.argwhere((answers < ends[0]) | (answers > ends[1]))
    if not len(wrong):
        return None
    row, j = wrong[0]
    return (
        f"Item {shown(table.columns[columns[j]])} is {answers[row, j]:g} in {table.row_name(row)}, "
        f"outside the answers' range of {ends[0]:g} to {ends[1]:g}. If that marks a skipped "
        "item, put NaN there; otherwise give the right answer_range= to short_form."
    )


def _read_keys(scales: Any, header: Table) -> dict[Hashable, dict[int, bool]]:
    """For each scale, whether the item at each position is reversed."""
    if not isinstance(scales, Mapping) or not scales:
        raise ValueError(f"scales must be a dict such as {_EXAMPLE}, not {shown(scales)}.")
    keys: dict[Hashable, dict[int, bool]] = {}
    owners: dict[int, Hashable] = {}
    for name, items in scales.items():
        where = f"scale {shown(name)}"
        if isinstance(items, str | Mapping) or not isinstance(items, Iterable):
            raise ValueError(f"{where} must be a list of items, as in {_EXAMPLE}.")
        keys[name] = _read_items(items, where, header)
        if not 2 <= len(keys[name]) <= MAX_ITEMS:
            raise ValueError(
                f"{where} has {counted(len(keys[name]), 'item')}, and a scale to shorten must "
                f"have 2 to {MAX_ITEMS}."
            )
        for j in keys[name]:
            if owners.setdefault(j, name) != name:
                raise ValueError(
                    f"Item {shown(header.columns[j])} is in two scales, {shown(owners[j])} and "
                    f"{shown(name)}. Leave it in one, or shorten them in separate calls."
                )
    return keys


def _read_items(items: Iterable[Any], where: str, header: Table) -> dict[int, bool]:
    """Whether each item has a minus, by its position. A column's own name may start with one."""
    names = []
    signed = []
    for item in items:
        if is_whole(item) and item < 0:
            raise ValueError(f"{where} has position {item}. To reverse an item, write '{item}'.")
        minus = isinstance(item, str) and item.startswith(_MINUS) and item not in header.columns
        name = item[1:] if minus else item
        by_position = not header.named and isinstance(name, str) and name.isdecimal()
        names.append(int(name) if by_position else name)
        signed.append(minus)
    return dict(zip(inputs.positions(names, header, where), signed, strict=True))


def _read_members(items: Any, name: str, keys: dict[Hashable, dict], header: Table) -> list[int]:
    """The positions of `include` or `exclude`, with or without the key's minus."""
    if items is None:
        return []
    single = isinstance(items, str) or not isinstance(items, Iterable)
    places = list(_read_items([items] if single else items, name, header))
    if strays := [header.columns[j] for j in places if not any(j in key for key in keys.values())]:
        raise ValueError(f"{name} has {inputs.listing(strays)}, which is in no scale.")
    return places


def _by_scale(value: Any, name: str, keys: Mapping[Hashable, Any]) -> Mapping[Hashable, Any]:
    """An argument that is one value for all the scales, or a dict by scale."""
    if is_a(value, "pandas", "Series"):
        value = value.to_dict()
    if not isinstance(value, Mapping):
        return dict.fromkeys(keys, value)
    for scale in value:
        if scale not in keys:
            raise ValueError(
                f"{name} has {shown(scale)}, which is not a scale."
                + (suggestion(scale, keys) or f" The scales are {inputs.listing(keys)}.")
            )
    return value


def _check_size(scale: Scale) -> None:
    asked = f"Scale {shown(scale.name)} is to keep {counted(scale.size, 'item')}"
    if scale.size < scale.sizes.start:
        raise ValueError(f"{asked}, but include has {scale.sizes.start} of its items.")
    if scale.size >= scale.sizes.stop:
        raise ValueError(f"{asked}, but exclude leaves {scale.sizes.stop - 1}.")
    if scale.size == 1 and scale.min_alpha is not None:
        raise ValueError(f"{asked}, which has no α. Keep two or more, or leave out min_alpha.")
