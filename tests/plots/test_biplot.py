from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import to_rgba_array

from toolkit import datasets, pca

IRIS, SPECIES = datasets.load("iris")
FIT = pca(IRIS, scale=True)


def written(ax):
    return [text.get_text() for text in ax.texts]


def test_thirty_names_stay_apart_and_inside():
    table = datasets.load("wdbc")[0]
    ax = pca(table, scale=True).plot_biplot()
    ax.figure.canvas.draw()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert written(ax) == list(table)
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(ax.bbox.count_contains(box.corners()) == 4 for box in boxes)


def test_each_of_many_names_is_tied_to_its_own_arrow_and_no_ties_cross():
    ax = pca(datasets.load("wdbc")[0], scale=True).plot_biplot()
    ax.figure.canvas.draw()
    _, arrows, ties = ax.collections
    tips = np.column_stack([arrows.U, arrows.V])
    for text, tip, (start, end) in zip(ax.texts, tips, ties.get_segments(), strict=True):
        assert start == pytest.approx(tip)
        assert np.sign(end[0]) == np.sign(tip[0])
        assert text.get_window_extent().padded(6).contains(*ax.transData.transform(end))
    colours = to_rgba_array([text.get_color() for text in ax.texts])[:, :3]
    assert (arrows.get_facecolor()[:, :3] == colours).all()
    assert (ties.get_color()[:, :3] == colours).all()
    assert not any(a.intersects_path(b, filled=False) for a, b in combinations(ties.get_paths(), 2))


def test_points_are_scores_and_arrows_are_loadings():
    points, arrows = FIT.plot_biplot((2, 0)).collections[:2]
    assert (points.get_offsets() == FIT.scores[["PC3", "PC1"]].to_numpy()).all()
    stretch = np.column_stack([arrows.U, arrows.V]) / FIT.loadings[["PC3", "PC1"]].to_numpy()
    assert stretch == pytest.approx(stretch[0, 0])


def test_groups_follow_their_rows_past_dropped_ones():
    with pytest.warns(UserWarning, match="Dropped"):
        fit = pca(IRIS.mask(IRIS == 7.9), missing="drop")
    for labels in SPECIES[::-1], SPECIES.tolist():
        ax = fit.plot_biplot(labels=labels)
        assert [len(group.get_offsets()) for group in ax.collections[:3]] == [50, 50, 49]
        assert ax.get_legend().get_texts()[2].get_text() == "virginica"


def test_labels_name_rows_or_variables():
    assert written(pca(IRIS[:3].set_axis(list("xyz"))).plot_biplot(labels=True))[4:] == list("xyz")
    assert written(FIT.plot_biplot(labels={"Sepal.Length": "$a^$"}))[0] == r"\$a^\$"
    assert written(pca(cov=IRIS.cov()).plot_biplot(labels=list("abcd"))) == list("abcd")


def test_of_very_many_arrows_the_longest_are_drawn():
    assert pca(datasets.load("sonar")[0]).plot_biplot().get_title() == "the 40 longest of 60 arrows"


@pytest.mark.parametrize(
    "wrong",
    [
        {"components": (0, 4)},
        {"components": (1, 1)},
        {"components": 2},
        {"labels": ["a"]},
        {"labels": "a"},
        {"labels": {"a": 1}},
    ],
)
def test_refusals(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        FIT.plot_biplot(**wrong)


def test_small_axes_get_smaller_names_and_keep_their_arrows_in_view():
    fit = pca(datasets.load("wdbc")[0], scale=True)
    ax = fit.plot_biplot(ax=plt.subplots(figsize=(5, 4))[1])
    assert ax.viewLim.width < 2.5 * np.ptp(fit.scores.PC1)
    boxes = [text.get_window_extent() for text in ax.texts]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
