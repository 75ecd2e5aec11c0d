"""Terms whose spans overlap, against ranks and least squares on all of a model's columns."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import toolkit
from toolkit import best_model, best_subsets, score_subset
from toolkit.subsets.problem.arguments import pose


def overlapping(seed, count=7, n=60, shared=5):
    """Groups that draw on a few common directions, so they nest, cross and copy one another.

    Returns the frame with its columns shuffled, a target, and the constraints.
    """
    rng = np.random.default_rng(seed)
    common = rng.normal(size=(n, shared))
    columns, groups = {}, {}
    for name in (f"t{t}" for t in range(count)):
        taken = common[:, rng.permutation(shared)[: rng.integers(0, 4)]]
        own = rng.normal(size=(n, rng.integers(3) // 2 if taken.size else 1))
        span = np.hstack([taken, own])
        groups[name] = [f"{name}.{j}" for j in range(span.shape[1])]
        turned = span @ rng.normal(size=(span.shape[1],) * 2)
        columns |= dict(zip(groups[name], turned.T, strict=True))
    frame = pd.DataFrame(columns)[rng.permutation(list(columns))]
    y = frame.to_numpy() @ (rng.normal(size=len(columns)) * (rng.random(len(columns)) < 0.3))
    a, b, c, d = rng.permutation(list(groups))[:4].tolist()
    others = [
        {},
        {"include": [a]},
        {"requires": {a: [b], c: [d]}},
        {"quotas": [([a, b, c], 1, 2)], "costs": dict.fromkeys(groups, 1) | {d: 2}, "budget": 4},
    ]
    return frame, y / (y.std() or 1) + rng.normal(size=n), {"groups": groups} | others[seed % 4]


def models(frame, groups, include=(), requires=None, quotas=(), costs=None, budget=None):
    """Each allowed set of terms, with a basis of its span. The rule for copies is spelt out."""
    requires = requires or {}

    def basis(terms):
        x = frame[[column for term in terms for column in groups[term]]].to_numpy()
        left, lengths, _ = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
        return left[:, lengths > 1e-9]

    def adds_something(term, terms):
        no_wider = [other for other in terms if width[other] <= width[term]]
        return basis(no_wider).shape[1] > basis(set(no_wider) - {term}).shape[1]

    width = {t: sum(len(groups[u]) for u in [t, *requires.get(t, ())]) for t in groups}
    every = (set(terms) for size in range(len(groups) + 1) for terms in combinations(groups, size))
    return {
        frozenset(terms): basis(terms)
        for terms in every
        if terms.issuperset(include)
        and all(terms.issuperset(requires.get(term, ())) for term in terms)
        and all(low <= len(terms.intersection(among)) <= high for among, low, high in quotas)
        and (budget is None or sum(costs[term] for term in terms) <= budget)
        and all(adds_something(term, terms) for term in terms)
    }


def value(criterion, frame, y, basis):
    """From the span alone."""
    z = (frame - frame.mean()).to_numpy() / frame.std().to_numpy()
    if criterion == "rm":
        return np.linalg.norm(basis.T @ z) / np.linalg.norm(z)
    if criterion == "gcd":
        components = np.linalg.svd(z, full_matrices=False)[0][:, : basis.shape[1]]
        return np.sum((basis.T @ components) ** 2) / basis.shape[1]
    if criterion == "r2":
        return np.sum((basis.T @ y) ** 2) / (len(y) * y.var())
    cosines = np.linalg.svd(basis.T @ np.linalg.qr(y - y.mean(axis=0))[0], compute_uv=False)
    return 1 - np.prod(1 - cosines**2) ** (1 / len(cosines))


def target_of(criterion, y):
    if criterion == "wilks":
        return np.column_stack([y, np.random.default_rng(1).normal(size=(len(y), 2))])
    return y if criterion == "r2" else None


@pytest.mark.parametrize("seed", range(12))
def test_members_are_a_basis_that_names_its_terms(seed):
    frame, _, given = overlapping(seed, 6)
    problem = pose(frame, **given)
    constraints, allowed = problem.constraints, models(frame, **given)
    for terms in (t for size in range(1, 7) for t in combinations(range(6), size)):
        members = constraints.members_of(terms)
        rank = np.linalg.matrix_rank(problem.sample.variables[list(members)], 1e-9)
        basis = allowed.get(frozenset(constraints.names(members)))
        assert constraints.terms_of(members) == terms
        assert (constraints.allows(members) and rank == len(members)) == (basis is not None)
        if basis is not None:
            assert len(members) == basis.shape[1]
            assert len(members) in problem.widths(len(terms))


@pytest.mark.compiled
@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("criterion", ["r2", "rm", "gcd", "wilks"])
def test_every_method_equals_brute_force(criterion, seed):
    frame, y, given = overlapping(seed + 8 * len(criterion))
    target, allowed = target_of(criterion, y), models(frame, **given)
    values = {terms: value(criterion, frame, target, allowed[terms]) for terms in allowed if terms}
    for method in [
        "exact",
        ["enumerate", "swap", "anneal", "genetic", "forward", "backward"][seed % 6],
    ]:
        asked = {"criterion": criterion, "target": target, "method": method, "top": 3}
        found = best_subsets(frame, range(1, 8), **asked, **given)
        assert set(found.sizes) == set(map(len, values))
        for size in found.sizes:
            kept = found.top(size)
            own = [values[frozenset(subset.terms)] for subset in kept]
            assert [subset.value for subset in kept] == pytest.approx(own)
            if method not in ("forward", "backward"):
                best = sorted((values[t] for t in values if len(t) == size), reverse=True)
                assert own == pytest.approx(best[:3])


def minus_twice_log_likelihood(criterion, y, basis):
    x = np.column_stack([np.ones(len(y)), basis])
    if criterion == "r2":
        return len(y) * np.log(np.sum((y - x @ np.linalg.lstsq(x, y, rcond=None)[0]) ** 2))
    slopes = np.zeros(x.shape[1])
    for _ in range(20):
        mean = 1 / (1 + np.exp(-x @ slopes))
        slopes += np.linalg.solve(x.T * (mean * (1 - mean)) @ x, x.T @ (y - mean))
    return -2 * np.log(np.where(y, mean, 1 - mean)).sum()


@pytest.mark.compiled
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("criterion", ["r2", "deviance"])
def test_a_model_pays_for_its_rank_and_has_no_idle_term(criterion, seed):
    frame, y, given = overlapping(seed, n=150)
    y = y if criterion == "r2" else y > 0
    sizes = [2, 3] if seed % 3 == 2 else None
    allowed = {t: b for t, b in models(frame, **given).items() if not sizes or len(t) in sizes}
    scores = {
        terms: minus_twice_log_likelihood(criterion, y, basis) + 2 * basis.shape[1]
        for terms, basis in allowed.items()
    }
    model = best_model(frame, target=y, criterion=criterion, by="aic", sizes=sizes, **given)
    best = [terms for terms in scores if scores[terms] < min(scores.values()) + 1e-6]
    assert model.proven
    assert frozenset(model.terms) in best
    assert not any(frozenset(model.terms) - {term} in best for term in model.terms)


def schools(n=80):
    rng = np.random.default_rng(0)
    school = np.arange(n) % 8
    frame = pd.DataFrame({"region": (school // 3).astype(str), "school": school.astype(str)})
    return frame.assign(x=rng.normal(size=n), y=3 * rng.normal(size=8)[school] + rng.normal(size=n))


@pytest.mark.parametrize("formula", ["y ~ region + school + x", "y ~ x + school + region"])
def test_schools_enter_beside_their_regions(formula, tmp_path):
    frame = schools()
    alone = best_model(frame, formula=formula)
    both = best_model(frame, formula=formula, include="region")
    assert alone.terms == ("school",)
    assert set(both.terms) == {"region", "school"}
    assert both.bic == pytest.approx(alone.bic)
    assert score_subset(frame, both.terms, formula=formula) == pytest.approx(alone.value)
    assert both.summary()["std_error"].count() == 8
    best_subsets(frame, 2, formula=formula, include=["school"], top=2).save(tmp_path / "two.json")
    nested = toolkit.load(tmp_path / "two.json").top(2)[1]
    assert set(nested.terms) == {"region", "school"}
    assert nested.predict(frame) == pytest.approx(frame.groupby("school").y.transform("mean"))


@pytest.mark.parametrize("from_cov", [False, True])
@pytest.mark.parametrize("others", [1, 3], ids=["among single columns", "among groups"])
def test_wideness_is_no_overlap_and_hides_none(others, from_cov):
    x = np.random.default_rng(0).normal(size=(20, 66))
    groups = {"narrow": [0, 1], "wide": [2, 3, 4, 5]}
    groups |= {f"g{j}": range(j, j + others) for j in range(6, 66, others)}

    def constraints():
        given = {"cov": np.cov(x.T)} if from_cov else {"data": x}
        return pose(groups=groups, **given).constraints

    assert constraints().overlaps is None
    x[:, :2] = x[:, 2:6] @ [[1, 0], [1, 1], [0, 1], [2, 0]]
    assert constraints().overlaps.terms == {0, 1}
    assert len(constraints().members_of([0, 1])) == 4


def test_a_ridge_leaves_nothing_to_overlap():
    plain = pose(schools(), formula="y ~ region + school")
    assert len(plain.constraints.members_of([0, 1])) == 7
    assert len(plain.with_ridge(0.1).constraints.members_of([0, 1])) == 9
    assert plain.with_ridge(0.1).with_ridge(0).constraints == plain.constraints


def ranking(found):
    return [subset.value for size in found.sizes for subset in found.top(size)]


@pytest.mark.compiled
@pytest.mark.parametrize("criterion", ["r2", "rm"])
def test_a_longer_search_prunes_stops_and_resumes(criterion, slice_length, tmp_path):
    frame, y, given = overlapping(0, 14, 120, shared=24)
    given |= {"data": frame, "sizes": [4, 6], "top": 2, "criterion": criterion}
    given["target"] = target_of(criterion, y)
    whole = best_subsets(workers=1, **given)
    every = best_subsets(method="enumerate", **given)
    assert ranking(whole) == pytest.approx(ranking(every))
    assert whole.nodes < every.nodes
    slice_length(2e4)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The search reached")
        stopped = best_subsets(time_limit=0.05, **given)
    assert not stopped.proven
    assert all(s.value - 1e-12 <= whole[s.size].value <= s.bound + 1e-12 for s in stopped)
    slice_length(1e7)
    stopped.save(tmp_path / "search.json")
    with ThreadPoolExecutor(2) as executor:
        resumed = best_subsets(
            resume=toolkit.load(tmp_path / "search.json"), executor=executor, **given
        )
    assert resumed.proven
    assert ranking(resumed) == pytest.approx(ranking(whole))
