import numpy as np
import pandas as pd
import pytest

from toolkit.inputs import (
    pairwise_correlations,
    read_table,
    standardise,
    standardise_tall,
    usable_rows,
)


def gappy(seed, share=0.15):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(80, 5)) + rng.normal(size=(80, 1)) + 3
    return np.where(rng.random(values.shape) < share, np.nan, values), rng.integers(0, 4, 80)


def moments(values, weights=None, centre=True):
    table = read_table(values)
    rows = usable_rows("pairwise", weights, data=table)
    kept = table.values[rows.kept]
    return standardise(kept, rows, centre), pairwise_correlations(kept, rows, table.columns, centre)


@pytest.mark.parametrize("share", [0, 0.15])
@pytest.mark.parametrize("seed", range(3))
def test_whole_weights_agree_with_pandas_on_the_copies(seed, share):
    values, weights = gappy(seed, share)
    copies = pd.DataFrame(values.repeat(weights, axis=0))
    scaled, correlations = moments(values, weights)
    assert scaled.means == pytest.approx(copies.mean().to_numpy())
    assert scaled.deviations == pytest.approx(copies.std().to_numpy())
    assert correlations == pytest.approx(copies.corr().to_numpy())
    assert share or scaled.unit.T @ scaled.unit == pytest.approx(correlations)


@pytest.mark.parametrize("centre", [True, False])
def test_relative_weights_agree_with_the_definition(centre):
    values, weights = gappy(4)
    weights = weights + 0.3
    scaled, correlations = moments(values, weights, centre)
    for i, j in np.ndindex(5, 5):
        both = ~np.isnan(values[:, [i, j]]).any(axis=1)
        pair, w = values[both][:, [i, j]].T, weights[both]
        cov = np.cov(pair, aweights=w) if centre else pair * w @ pair.T / w.sum()
        assert correlations[i, j] == pytest.approx(cov[0, 1] / np.sqrt(cov[0, 0] * cov[1, 1]))
        assert i != j or scaled.deviations[i] ** 2 == pytest.approx(cov[0, 0])


def test_units_do_not_matter():
    values, weights = gappy(5)
    moved = (values + [0, 1e6, 0, 0, 0]) * [1e-140, 1, 1e140, 1, 3]
    assert moments(moved, weights * 1e-200)[1] == pytest.approx(moments(values, weights)[1])


def test_correlations_that_no_data_could_have_are_repaired():
    x, gap = np.array([1.0, 2, 4, 3]), np.full(4, np.nan)
    frame = pd.DataFrame({"a": [*x, *x, *gap], "b": [*x, *gap, *x], "c": [*gap, *x, *-x]})
    with pytest.warns(UserWarning, match="repaired.*largest change is 0.5"):
        correlations = moments(frame)[1]
    assert np.linalg.eigvalsh(correlations)[0] > 0
    assert correlations[0] == pytest.approx([1, 0.5, 0.5], abs=1e-5)


def test_a_pair_without_common_rows_is_named():
    frame = pd.DataFrame({"a": [1, 2, None, None], "b": [4, 1, 2, 0], "c": [None, None, 1, 3]})
    with pytest.raises(ValueError, match="'a' and 'c' have no row in common"):
        moments(frame)
    with pytest.raises(ValueError, match="'c' is wholly empty"):
        moments(frame.assign(c=np.nan))


def test_constants_have_no_correlation():
    frame = pd.DataFrame(
        {"a": [1, 2, 4, None], "b": [0.1, 0.1, 0.1, 7], "c": [0.3, None, 0.3, 0.3]}
    )
    with pytest.warns(UserWarning, match="correlation of 'a' and 'b' as 0"):
        scaled, correlations = moments(frame)
    assert (correlations == np.eye(3)).all()
    assert scaled.deviations[2] == 0


def test_one_weight_that_dwarfs_the_rest():
    # In the limit, the variance is half the mean squared distance from that row.
    scaled, _ = moments([[1.0, 5], [3, 2], [-3, 4]], [1, 1e-30, 1e-30])
    assert scaled.deviations[0] ** 2 == pytest.approx(5)


@pytest.mark.parametrize("centre", [True, False])
def test_a_tall_table_in_blocks_has_the_same_moments(centre):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(250_000, 5)) * [1, 1e-140, 1, 0, 1] + [0, 0, 1e12, 0.1, 0]
    values[:, 4] += values[:, 0]
    rows = usable_rows("raise", rng.random(len(values)), data=read_table(values))
    whole = standardise(values, rows, centre)
    tall = standardise_tall([values[:, :3], values[:, 3:]], rows, centre)
    np.testing.assert_allclose(tall.unit.T @ tall.unit, whole.unit.T @ whole.unit, atol=1e-12)
    for name in "means", "deviations", "lengths":
        np.testing.assert_allclose(getattr(tall, name), getattr(whole, name), rtol=1e-10)
