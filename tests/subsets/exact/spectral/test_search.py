"""The spectral bound, forced on at every node of small problems, against brute force."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import toolkit
from tests.subsets import brute
from toolkit import best_subsets
from toolkit.subsets.exact import slices
from toolkit.subsets.problem import criteria, nodes
from toolkit.subsets.problem.arguments import pose
from toolkit.subsets.tuning import DEFAULT

CRITERIA = ["rm", "rv", "norm", "gcd", "pillai"]
KINDS = ["plain", "units", "collinear", "spectra", "blocks", "equal eigenvalues", "uncorrelated"]
DEPENDENT = ["copies", "near copies", "totals", "wide"]


def table(kind, seed, p):
    rng = np.random.default_rng(seed)
    x = brute.table(seed, p, p - 2 if kind == "wide" else 3 * p)
    axes = np.linalg.qr(x - x.mean(axis=0))[0]
    if kind == "units":
        return x * 10 ** rng.uniform(-2, 2, p)
    if kind == "collinear":
        return brute.conditioned(seed, p, 10.0 ** (8 + 2 * (seed % 3)))
    if kind == "spectra":
        first, step = rng.integers(40), 1 + seed % 3
        return toolkit.datasets.load("tecator")[0].to_numpy()[:, first::step][:, :p]
    if kind == "blocks":
        return axes @ (rng.normal(size=(p, p)) * (np.arange(p)[:, None] % 3 == np.arange(p) % 3))
    if kind == "equal eigenvalues":
        return axes * (1 + np.arange(p) // 4) @ np.linalg.qr(rng.normal(size=(p, p)))[0]
    if kind == "uncorrelated":
        return axes + 1e-3 * rng.normal(size=axes.shape)
    if kind in ("copies", "near copies"):
        x[:, [3, 5]] = x[:, [1, 0]] + (kind != "copies") * 1e-5 * rng.normal(size=(len(x), 2))
    if kind == "totals":
        x[:, 6] = x[:, :3].sum(axis=1)
    return x


def arguments(criterion, kind, seed, p):
    x, rng = table(kind, seed, p), np.random.default_rng(seed)
    given = {"data": x, "criterion": criterion, "scale": kind not in ("units", "equal eigenvalues")}
    if criterion == "pillai":
        signal = x / x.std(axis=0) @ rng.normal(size=(p, p - 4))
        given["target"] = signal + rng.normal(size=signal.shape)
    return given


def ranking(found):
    return {size: [subset.indices for subset in found.top(size)] for size in found.sizes}


@pytest.mark.parametrize("criterion", ["rm", "rv", "norm"])
def test_equals_the_textbook_formulas(forced, criterion):
    x = brute.table(0, 7)
    found = best_subsets(x, [3, 4], criterion=criterion, top=2, workers=1)
    for size in found.sizes:
        every = brute.subsets(7, size)
        every.sort(key=lambda subset: -brute.value(np.corrcoef(x.T), subset, criterion))
        assert ranking(found)[size] == every[:2]
    assert forced() > 0


@pytest.mark.compiled
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", KINDS + DEPENDENT)
@pytest.mark.parametrize("criterion", CRITERIA)
def test_no_subset_that_beats_the_cutoff_is_lost(forced, tune, criterion, kind):
    """The cutoff is the next subset after the winners, so the bound has no slack to hide in."""
    for seed, (p, size, top) in enumerate([(11, 5, 1), (12, 8, 6), (14, 4, 2), (14, 7, 3)]):
        tuning = tune(lockstep_subsets=[0.0, 2e4][seed % 2])
        given = arguments(criterion, kind, seed, p)
        every = best_subsets(sizes=size, top=top + 1, method="enumerate", **given)
        *winners, runner_up = ranking(every)[size]
        space = pose(given.pop("data"), **given).space(size)
        cutoffs = {size: (criteria.loss(space, runner_up), runner_up)}
        stacks, found = [nodes.stack_of(nodes.Node((), tuple(range(p)), size, size))], set()
        while stacks:
            job = slices.Slice(space, stacks.pop(), cutoffs, top + 1, True, np.array([1e9]))
            outcome = slices.run(job._replace(bound="spectral", tuning=tuning))
            stacks += filter(nodes.spans, [outcome.stack, *outcome.leftovers])
            found |= {members for _, members in outcome.entries}
        assert found >= set(winners)
    assert forced() > 0 or kind in [*DEPENDENT, "spectra"]


@pytest.mark.compiled
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", [*DEPENDENT, "spectra"])
@pytest.mark.parametrize("criterion", ["rm", "rv"])
def test_nodes_below_a_root_that_is_refused_get_the_bound(forced, slice_length, criterion, kind):
    given = arguments(criterion, kind, 1, 16) | {"sizes": 6, "top": 2}
    expected = ranking(best_subsets(method="enumerate", **given))
    slice_length(2e4)
    assert ranking(best_subsets(workers=1, **given)) == expected
    assert forced() > 0


@pytest.mark.compiled
@pytest.mark.parametrize("criterion", CRITERIA)
def test_sizes_top_include_and_threads(forced, slice_length, criterion):
    given = arguments(criterion, "plain", 2, 17)
    given |= {"sizes": [4, 5, 6, 9, 15], "top": 3, "include": [11], "exclude": [2]}
    expected = ranking(best_subsets(method="enumerate", **given))
    slice_length(1e6)
    assert ranking(best_subsets(workers=2, **given)) == expected
    with ThreadPoolExecutor(2) as executor:
        assert ranking(best_subsets(executor=executor, **given)) == expected
    assert forced() > 0


@pytest.mark.compiled
@pytest.mark.parametrize("seed", range(12))
def test_under_a_random_mix_of_constraints(forced, seed):
    while not brute.allowed(11, **(given := brute.random_constraints(seed, 11))):
        seed += 1000
    given |= arguments(CRITERIA[seed % 3], "plain", seed, 11) | {"sizes": range(1, 12), "top": 2}
    expected = ranking(best_subsets(method="enumerate", **given))
    assert ranking(best_subsets(workers=1, **given)) == expected


@pytest.mark.compiled
@pytest.mark.optimised
def test_a_large_search_takes_the_bound_by_itself_and_resumes(tune, slice_length, tmp_path):
    sonar = toolkit.datasets.load("sonar")[0].iloc[:, 10:46]
    whole = best_subsets(sonar, 18, workers=1)
    slice_length(1e6)
    with pytest.warns(UserWarning, match="time limit"):
        best_subsets(sonar, 18, time_limit=1e-3, checkpoint=tmp_path / "search.json")
    resumed = best_subsets(sonar, 18, resume=toolkit.load(tmp_path / "search.json"))
    assert resumed[18].indices == whole[18].indices
    tune(**vars(DEFAULT) | {"bounds": ()})
    plain = best_subsets(sonar, 18, workers=1)
    assert plain[18].indices == whole[18].indices
    assert plain.nodes > 2 * whole.nodes
