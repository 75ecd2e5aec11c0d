"""Faults that users have reported against other tools, through the public functions."""

from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.linalg import block_diag

import toolkit
from toolkit import best_subsets, score_subset
from toolkit.experiments import run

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


def columns(*arguments):
    """Stands in for the networks, whose training is slow with the JIT off."""
    train, _, test, count, _ = arguments
    return np.asarray(train)[:, :count], np.asarray(test)[:, :count]


Y = np.arange(47.0) % 7
DOORS = {
    "best_subsets": lambda data: best_subsets(data, 2)[2].value,
    "score_subset": lambda data: score_subset(data, [0, 1]),
    "pca": lambda data: toolkit.pca(data).eigenvalues[0],
    "blend": lambda data: toolkit.blend(data, Y).intercept,
    "rv": lambda data: toolkit.rv(data, Y),
    "all_regressions": lambda data: toolkit.all_regressions(data, Y).r2[-1],
    "drop_redundant": lambda data: toolkit.drop_redundant(data).shape[1],
    "redundant_columns": lambda data: len(toolkit.redundant_columns(data)),
    "gcd": lambda data: toolkit.gcd(Y, data),
    "r1": lambda data: toolkit.r1(data, np.ones(np.shape(data)) * Y[:, None]),
    "search_tree": lambda data: toolkit.search_tree(data, 2).best.bound,
    "held_out_values": lambda data: toolkit.held_out_values(data, 1, folds=2).held_out[0],
    "subset_stability": lambda data: toolkit.subset_stability(data, 1, resamples=1).found[1].value,
    "compare_blends": lambda data: toolkit.compare_blends(data, Y, ["pcr"], 3).error["pcr"],
    "blend_batches": lambda data: toolkit.blend_batches([(data, Y)]).intercept,
    "experiments.run": lambda data: run((data, Y), 2, 1, make_models=columns).mae.sum(),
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


@pytest.mark.parametrize("door", DOORS)
def test_every_function_warns_of_row_numbers(door):
    with pytest.warns(UserWarning, match="'Unnamed: 0'.*numbers the rows"):
        DOORS[door](SWISS.assign(**{"Unnamed: 0": range(47)}))


@pytest.mark.parametrize(
    "door",
    [
        lambda cov: best_subsets(cov=cov, sizes=2)[2].value,
        lambda cov: score_subset(cov=cov, subset=[0]),
        lambda cov: toolkit.search_tree(cov=cov, size=2).best.bound,
        lambda cov: toolkit.pca(cov=cov).eigenvalues[0],
        lambda cov: toolkit.sweep(cov, 0)[2, 2],
        lambda cov: toolkit.unsweep(cov, 0)[2, 2],
        lambda cov: toolkit.SubsetState(cov).rm,
        lambda cov: np.asarray(toolkit.nearest_correlation(cov))[0, 2],
        lambda cov: toolkit.drop_redundant(cov=cov).shape,
    ],
)
def test_every_function_reads_a_matrix_alike(door):
    others = HUB.astype("Float64"), pl.from_pandas(HUB), np.ma.array(HUB), HUB.to_numpy().tolist()
    assert [door(cov) for cov in others] == [door(HUB.to_numpy())] * 4
    with pytest.raises(ValueError, match="upper triangle"):
        door(np.triu(HUB))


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


@pytest.mark.parametrize("values", [[2.4, 0.8, 0.7, 0.1], [0.1, 0.7, 0.8, 2.4]])
def test_stopping_rules_in_either_order(values):
    kept = [toolkit.n_components(values, rule) for rule in ("kaiser", "broken_stick")]
    kept += [toolkit.n_components(values, "variance", threshold=share) for share in (0.8, 0.9)]
    assert kept == [1, 1, 2, 3]


def test_kaiser_on_covariances():
    assert toolkit.pca(cov=np.diag([100, 4, 2])).stopping_rules()["kaiser"] == 1


def test_sphericity_with_zero_eigenvalues():
    assert toolkit.n_components([9, 1, 1, 0, 0], "sphericity", n_rows=100) == 1


PAIR = pd.DataFrame({"A": [1, 2, 3, 4], "B": [10, 30, 20, 40]})
TARGET = pd.Series([6, 6, 9, 9])


def pool(rows, models):
    rng = np.random.default_rng(0)
    y = rng.normal(size=rows)
    outputs = y[:, None] + rng.normal(size=(rows, models))
    return pd.DataFrame(outputs).add_prefix("m"), y


@pytest.mark.parametrize("y", [TARGET, TARGET[[2, 0, 3, 1]]], ids=["in order", "shuffled"])
def test_two_models_by_hand(y):
    fit = toolkit.blend(PAIR, y, rule=2)
    assert [*fit.weights, fit.intercept] == pytest.approx([2, -0.1, 5])


def test_identical_models():
    y = pool(30, 1)[1]
    fit = toolkit.blend(np.column_stack([y] * 3), y)
    assert (fit.n_components, fit.weights.tolist()) == (1, pytest.approx([1 / 3] * 3))


def test_predict_matches_by_name():
    fit = toolkit.blend(PAIR, TARGET, rule=2)
    for swapped in PAIR[["B", "A"]], pl.from_pandas(PAIR[["B", "A"]]):
        assert fit.predict(swapped) == pytest.approx(TARGET)
    with pytest.raises(ValueError, match="'B'"):
        fit.predict(PAIR[["A"]])


def test_few_rows():
    assert toolkit.blend(*pool(6, 10), folds=3).cv_error.index.max() <= 3
    with pytest.raises(ValueError, match="7.* 6 rows"):
        toolkit.blend(*pool(6, 10), folds=7)


@pytest.mark.parametrize(
    "method", ["pcr", "ols", "ridge", "robust", "subset", "nnls", "greedy", "gem", "mean"]
)
def test_constant_models(method):
    outputs, y = pool(30, 2)
    outputs = outputs.assign(flat=1.5, spike=np.arange(30) == 0)
    fit = toolkit.blend(outputs, y, method=method, folds=np.arange(30) // 10)
    assert np.isfinite([*fit.weights, *fit.cv_error, *fit.predict(outputs)]).all()


def test_one_missing_prediction():
    outputs, y = pool(30, 3)
    outputs.loc[17, "m1"] = np.nan
    with pytest.raises(ValueError, match="'m1'.*row 17"):
        toolkit.blend(outputs, y)


def test_forward_chaining_folds_are_used_as_given():
    outputs, y = pool(40, 3)
    design, misses = np.column_stack([np.ones(40), outputs]), []
    chain = [(np.arange(end), np.arange(end, end + 10)) for end in (10, 20, 30)]
    for train, test in chain:
        misses.append(design[test] @ np.linalg.lstsq(design[train], y[train], None)[0] - y[test])
    fit = toolkit.blend(outputs, y, folds=chain)
    assert fit.cv_error[3] == pytest.approx(np.mean(np.square(misses)))


def test_a_blend_that_is_worse_than_its_best_member():
    outputs, y = pool(60, 4)
    table = toolkit.compare_blends(outputs.assign(good=y + 0.01), y, ["mean"])
    assert table.index[0] == "best_single"
    assert table.vs_best_single["mean"] > 2 * table.vs_best_single_se["mean"]
