"""Faults that users have reported against other tools, through the public functions."""

from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.linalg import block_diag

import toolkit
from toolkit import best_subsets, score_subset

HUB = pd.DataFrame([[1, 0, 0.6], [0, 1, 0.6], [0.6, 0.6, 1]], columns=list("abc"))
BLOCKS = pd.DataFrame(
    block_diag(0.9 + 0.1 * np.eye(3), 0.8 + 0.2 * np.eye(2), 1), columns=list("abcdef")
)
SWISS = toolkit.datasets.load("swiss")[0]


def share(subset):
    return round(subset.value**2, 4)


def brute_force(data, size):
    x = (data - data.mean(axis=0)) / data.std(axis=0)
    fits = (
        x[:, s] @ np.linalg.lstsq(x[:, s], x, 1e-9)[0]
        for s in combinations(range(x.shape[1]), size)
    )
    return max(np.linalg.norm(fit) for fit in fits) / np.linalg.norm(x)


def test_the_best_pair_leaves_out_the_hub():
    best, greedy = (best_subsets(cov=HUB, sizes=2, method=m)[2] for m in ("exact", "forward"))
    assert (best.columns, share(best), best.proven) == (("a", "b"), 0.9067, True)
    assert ("c" in greedy.columns, share(greedy)) == (True, 0.8542)


def test_a_size_counts_the_included_columns():
    assert share(best_subsets(cov=BLOCKS, sizes=3, include=["d", "e"])[3]) == 0.77
    with pytest.raises(ValueError, match="include has 2"):
        best_subsets(cov=BLOCKS, sizes=1, include=["d", "e"])


def test_ties_are_all_kept():
    kept = best_subsets(cov=BLOCKS, sizes=2, top=7).top(2)
    assert [share(subset) for subset in kept] == [0.71] * 6 + [0.6033]
    assert len({subset.indices for subset in kept}) == 7


def test_the_smallest_subset_that_is_good_enough():
    enough = best_subsets(cov=BLOCKS).smallest(0.85**0.5)
    assert (enough.columns, share(enough)) == (("a", "d", "f"), 0.8767)


@pytest.mark.parametrize("criterion", ["rm", "rv", "gcd", "det", "norm", "cancor"])
def test_column_order_and_other_sizes_do_not_matter(criterion):
    together = best_subsets(SWISS, criterion=criterion)
    for size in range(1, 7):
        shuffled = SWISS.sample(frac=1, axis=1, random_state=size)
        alone = best_subsets(shuffled, size, criterion=criterion)
        assert alone[size].value == pytest.approx(together[size].value, abs=1e-10)


@pytest.mark.parametrize(
    "data",
    [
        SWISS.assign(twin=SWISS.Education).to_numpy(),
        SWISS.assign(total=SWISS.Education + SWISS.Catholic).to_numpy(),
        np.random.default_rng(0).normal(size=(12, 20)),
    ],
    ids=["twice", "total", "wide"],
)
def test_singular_tables(data):
    found = best_subsets(data, 3, top=25)
    assert found[3].proven
    assert found[3].value == pytest.approx(brute_force(data, 3))
    for subset in found.top(3):
        assert np.linalg.matrix_rank(np.corrcoef(data[:, subset.indices].T), 1e-9) == 3


def test_a_constant_column_is_left_out_and_still_counted():
    with pytest.warns(UserWarning, match="constant.*'flat'"):
        best = best_subsets(SWISS.assign(flat=0.1)[["flat", *SWISS]], 3)[3]
    assert (best.indices, round(best.value, 7)) == ((4, 5, 6), 0.9043760)


def test_a_size_above_the_rank():
    with pytest.raises(ValueError, match="rank, 6"):
        best_subsets(SWISS.assign(twin=SWISS.Education), 7)


@pytest.mark.parametrize("criterion", ["rm", "rv", "det"])
def test_units_and_offsets(criterion):
    extreme = SWISS / SWISS.std() * [1e-9, 1e9, 1, 1, 1e9, 1e-9] + [0, 0, 1e9, 1e9, 0, 0]
    found, plain = (best_subsets(data, [2, 3], criterion=criterion) for data in (extreme, SWISS))
    for size in 2, 3:
        assert found[size].indices == plain[size].indices
        assert found[size].value == pytest.approx(plain[size].value, abs=1e-6)


def test_a_matrix_typed_from_a_paper_is_refused_and_can_be_repaired():
    typed = toolkit.datasets.load("wdbc")[0].iloc[:, :8].corr().round(2)
    smallest = np.linalg.eigvalsh(typed)[0]
    with pytest.raises(ValueError, match=f"{smallest:.3g}.*toolkit.nearest_correlation"):
        best_subsets(cov=typed, sizes=2)
    repaired = toolkit.nearest_correlation(typed)
    assert (repaired - typed).abs().max().max() < 0.005
    assert best_subsets(cov=repaired, sizes=2)[2].proven


def test_a_matrix_in_the_wrong_form_or_place():
    with pytest.raises(ValueError, match="lower triangle"):
        best_subsets(cov=np.tril(HUB), sizes=2)
    with pytest.raises(ValueError, match="correlation matrix.*cov="):
        best_subsets(HUB, 2)


Y = np.arange(47.0) % 7
DOORS = {
    "best_subsets": lambda data: best_subsets(data, 2)[2].value,
    "score_subset": lambda data: score_subset(data, [0, 1]),
    "pca": lambda data: toolkit.pca(data).eigenvalues[0],
    "blend": lambda data: toolkit.blend(data, Y).intercept,
    "rv": lambda data: toolkit.rv(data, Y),
    "all_regressions": lambda data: toolkit.all_regressions(data, Y).r2[-1],
    "drop_redundant": lambda data: toolkit.drop_redundant(data).shape[1],
}


@pytest.mark.parametrize("door", DOORS)
@pytest.mark.parametrize(
    ("data", "message"),
    [
        (SWISS.reset_index(), "'province'.*'Courtelary'"),
        (SWISS.assign(day=pd.Timestamp("1888-01-31")), "'day'.*1888"),
        (SWISS.assign(rate="9,96"), "'rate'.*'9,96'.*decimal comma"),
        (SWISS.assign(x=pd.array([pd.NA] * 2 + [1] * 45)), "2 in column 'x'.*missing=\"drop\""),
        (SWISS.assign(x=[np.inf] + [1] * 46), "infinities: 1 in column 'x'"),
        (np.ma.masked_equal(SWISS.to_numpy(), 100), "1 in column 4"),
        (SWISS.rename(columns={"Catholic": "Education"}), "duplicate.*'Education'"),
    ],
    ids=["text", "date", "comma", "NA", "infinity", "masked", "duplicate"],
)
def test_every_function_refuses_alike(door, data, message):
    with pytest.raises(ValueError, match=message):
        DOORS[door](data)


@pytest.mark.parametrize("door", DOORS)
def test_every_function_reads_every_container_alike_and_changes_none(door):
    plain = SWISS.round().to_numpy(copy=True)
    expected, frame = DOORS[door](plain), pd.DataFrame(plain, columns=SWISS.columns)
    others = frame.astype("Int64"), frame.astype("double[pyarrow]"), pl.from_pandas(frame)
    for data in *others, np.ma.array(plain), plain.tolist():
        assert DOORS[door](data) == pytest.approx(expected)
    assert np.array_equal(plain, SWISS.round())


def test_dropping_rows_says_how_many():
    gappy = SWISS.mask(SWISS > 99)
    with pytest.warns(UserWarning, match=f"Dropped {47 - len(gappy.dropna())} of 47 rows"):
        assert best_subsets(gappy, 3, missing="drop")[3] == best_subsets(gappy.dropna(), 3)[3]


def test_an_unknown_name_gets_its_nearest_match():
    with pytest.raises(ValueError, match="'Educaton'.*'Education'"):
        best_subsets(SWISS, 2, include=["Educaton"])


def test_integer_names():
    spectra = SWISS.set_axis(range(850, 862, 2), axis=1)
    assert best_subsets(spectra, 2, include=[0, "854"])[2].columns == (850, 854)
    with pytest.raises(ValueError, match="write '854'"):
        best_subsets(spectra, 2, include=[854])


@pytest.mark.compiled
def test_other_types_and_layouts_compile_nothing_new():
    from numba.core import event

    plain = (np.random.default_rng(0).random((30, 6)) < 0.5).astype(float)
    locked = plain.copy()
    locked.flags.writeable = False
    expected = best_subsets(plain, 3)[3]
    kinds = [plain.astype(kind) for kind in (int, bool, np.float32)]
    with event.install_recorder("numba:compiler_lock") as recorder:  # also taken to read the cache
        for data in *kinds, locked, np.asfortranarray(plain), plain.tolist():
            best = best_subsets(data, 3)[3]
            assert (best.indices, best.value) == (expected.indices, pytest.approx(expected.value))
    assert not recorder.buffer


@pytest.mark.compiled
def test_a_time_limit_on_a_hopeless_problem():
    data = np.random.default_rng(0).normal(size=(300, 90))
    with pytest.warns(UserWarning, match="time") as caught:
        best = best_subsets(data, 30, time_limit=0.1)[30]
    assert (len(caught), best.proven) == (1, False)
    assert best.value == pytest.approx(score_subset(data, best.indices))
    ceiling = np.sqrt(np.linalg.eigvalsh(np.corrcoef(data.T))[-30:].sum() / 90)
    assert best.value < best.bound <= ceiling + 1e-9
