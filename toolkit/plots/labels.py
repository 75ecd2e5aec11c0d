"""Placing names so that none covers another, and it is plain whose each one is.

The work is done in pixels. A box is a centre and half its sides.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patheffects import withStroke
from matplotlib.text import Text
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from toolkit.plots.style import BLACK, RED

_TURNS = np.radians(np.arange(-180, 180, 10))
_DISTANCES = np.array([3, 7, 12, 18, 25, 33, 42, 52, 65, 80, 100, 125, 155, 190])  # in points
_NEAR = 7  # points: a name within this of its own point, and of no other, needs no line
_OVERLAP_COST = 1e3  # of a square pixel, against a point of distance
_TURN_COST = 8  # of a radian, likewise

_RING_COLOURS = (BLACK, "#A33A00", "#00694D", "#7B3294")  # dark, to stand out from the points
_RING_GAP = 10  # points between the longest arrow and the ring
_RING_HEIGHT = 0.97  # the share that holds names; at the very top they would lie along the ring
_MOST_ZOOMS = 6
_FARTHEST_ZOOM = 1.8  # past this the arrows would shrink to nothing, so names may stick out instead
_NAMES_SHARE = np.array([0.3, 0.8])  # of the axes: for the widest name, and for one side's lines
_LEAST_FONT = 4.5


def spread_labels(ax: Axes, texts: Sequence[Text], avoid: Sequence[Text] = ()) -> None:
    """Move each text from its point to the nearest free place, by choice away from the origin.

    One that had to go far, or lies near another's point, is tied to its own by a thin line. The
    texts in `avoid` stay where they are. The limits must be final.
    """
    if not texts:
        return
    point = _settle(ax)
    anchors = ax.transData.transform([text.get_position() for text in texts])
    outward = np.arctan2(*(anchors - ax.transData.transform((0, 0))).T[::-1])
    # The points are boxes too, so that they stay in view.
    taken = [text.get_window_extent() for text in avoid]
    centres = np.vstack([anchors, *(box.get_points().mean(axis=0) for box in taken)])
    halves = np.vstack([np.full(anchors.shape, point), *(np.array(box.size) / 2 for box in taken)])
    corners = ax.get_window_extent().get_points()
    turns, distances = (grid.ravel() for grid in np.meshgrid(_TURNS, _DISTANCES))
    ties = []
    for text, anchor, angle in zip(texts, anchors, outward, strict=True):
        half = np.array(text.get_window_extent().size) / 2 + point
        directions = np.column_stack([np.cos(angle + turns), np.sin(angle + turns)])
        edges = anchor + directions * distances[:, None] * point
        places = edges + directions / np.abs(directions).max(axis=1, keepdims=True) * half
        overlaps = np.maximum(half + halves - np.abs(places[:, None] - centres), 0)
        outside = np.maximum(np.maximum(corners[0] + half - places, places + half - corners[1]), 0)
        trouble = overlaps.prod(axis=2).sum(axis=1) + half.max() * outside.sum(axis=1)
        best = np.argmin(_OVERLAP_COST * trouble + distances + _TURN_COST * np.abs(turns))
        centres = np.vstack([centres, places[best]])
        halves = np.vstack([halves, half])
        _move(ax, text, places[best], "center")
        near = (np.abs(anchors - places[best]) < half + _NEAR * point).all(axis=1)
        if distances[best] > _NEAR or near.sum() > 1:
            ties.append((anchor, edges[best]))
    _tie(ax, ties, colors=RED, lw=0.6)


def ring_labels(ax: Axes, texts: Sequence[Text]) -> None:
    """Move the texts from the tips of arrows to a ring around them, each tied to its tip.

    Every text has a line of the page to itself, on the side to which its arrow points. They are
    dealt out so that the ties' total length is least, and therefore no two ties cross. The limits,
    which must have one scale, are widened until the names fit. On small axes the names are set
    smaller. A name and its tie have a colour that differs from those of the lines near it.
    """
    point = _settle(ax)
    tips = np.array([text.get_position() for text in texts])
    sides = np.where(tips[:, 0] < 0, -1, 1)
    crowd = int(max(np.sum(sides < 0), np.sum(sides > 0)))
    room = _NAMES_SHARE * ax.bbox.size
    shrink = min(1, *room / _sizes(texts, point).max(axis=0) / (1, crowd))
    for text in texts:
        text.set_fontsize(max(shrink * float(text.get_fontsize()), _LEAST_FONT))
    sizes = _sizes(texts, shrink * point)
    widest = _FARTHEST_ZOOM * ax.viewLim.width
    for zooms_left in reversed(range(_MOST_ZOOMS)):
        origin = ax.transData.transform((0, 0))
        anchors = ax.transData.transform(tips)
        width = np.hypot(*(anchors - origin).T).max() + _RING_GAP * point
        slots = origin + _ring(width, sizes[:, 1].max(), crowd)
        on_its_side = np.outer(sides, slots[:, 0] - origin[0]) > 0
        lengths = np.where(on_its_side, cdist(anchors, slots), np.inf)
        taken = linear_sum_assignment(lengths)[1]
        places = slots[taken]
        reach = np.column_stack([sides * (sizes[:, 0] + 2 * point), np.zeros(len(sides))])
        height = np.array([0, sizes[:, 1].max() / 2])
        corners = np.vstack([places + reach + height, places + reach - height])
        fits = ax.bbox.count_contains(corners) == len(corners)
        if fits or not zooms_left or ax.viewLim.width > widest:
            break
        _widen(ax, corners, 2 * sizes[:, 1].max())
    colours = [_RING_COLOURS[slot % len(_RING_COLOURS)] for slot in taken]
    for text, place, side, colour in zip(texts, places, sides, colours, strict=True):
        text.set_color(colour)
        _move(ax, text, place + (2 * point * side, 0), "left" if side > 0 else "right")
    _tie(ax, list(zip(anchors, places, strict=True)), colors=colours, linestyles=":", lw=0.9)


def _sizes(texts: Sequence[Text], padding: float) -> np.ndarray:
    return np.array([text.get_window_extent().size for text in texts]) + 2 * padding


def _ring(width: float, line: float, crowd: int) -> np.ndarray:
    """Places a `line` apart on an ellipse about the origin, at least `crowd` on either side."""
    lines = int(max(_RING_HEIGHT * width / line, np.ceil(crowd / 2)))
    y = np.arange(-lines, lines + 1) * line
    height = max(width, y[-1] / _RING_HEIGHT)
    x = width * np.sqrt(1 - (y / height) ** 2)
    return np.column_stack([np.concatenate([x, -x]), np.concatenate([y, y])])


def _widen(ax: Axes, pixels: np.ndarray, margin: float) -> None:
    """Zoom out, on both axes alike, until those pixels would be a `margin` inside."""
    needed = np.vstack([pixels - margin, pixels + margin, ax.bbox.get_points()])
    low = needed.min(axis=0)
    high = needed.max(axis=0)
    half = np.array(ax.bbox.size) / 2 * ((high - low) / ax.bbox.size).max()
    middle = (low + high) / 2
    xlim, ylim = ax.transData.inverted().transform([middle - half, middle + half]).T
    ax.set(xlim=xlim, ylim=ylim)


def _settle(ax: Axes) -> float:
    """Settle the layout, and so the texts' sizes in data units. Returns the pixels in a point."""
    for text in ax.texts:
        text.set_in_layout(False)
    figure: Any = ax.figure.figure
    figure.draw_without_rendering()
    return figure.dpi / 72


def _move(ax: Axes, text: Text, pixel: np.ndarray, align: str) -> None:
    text.set(position=tuple(ax.transData.inverted().transform(pixel)), ha=align, va="center")
    text.set_path_effects([withStroke(linewidth=2.5, foreground="white")])


def _tie(ax: Axes, ends: list[tuple[np.ndarray, np.ndarray]], **look: Any) -> None:
    lines = [ax.transData.inverted().transform(pair) for pair in ends]
    ax.add_collection(LineCollection(lines, zorder=3, **look), autolim=False)
