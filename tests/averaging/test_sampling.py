"""A sample says how far it may be from the exact sum."""

import numpy as np
import pytest

import toolkit
from tests.averaging import brute
from tests.subsets.brute import random_constraints
from toolkit.averaging import sampling

pytestmark = pytest.mark.compiled
SHORT = {"method": "sample", "tolerance": 0.05, "time_limit": None}  # so the clock plays no part


def errors_in_standard_errors(x, seeds, **asked):
    """Of the terms that are in doubt."""
    exact = toolkit.average_models(x, **asked).inclusion
    samples = [toolkit.average_models(x, seed=seed, top=1, **asked, **SHORT) for seed in seeds]
    assert not any(sample.exact for sample in samples)
    doubtful = exact.between(1e-3, 1 - 1e-3)
    return np.concatenate([((s.inclusion - exact) / s.inclusion_error)[doubtful] for s in samples])


@pytest.mark.parametrize("family", [None, "binomial"])
def test_about_95_percent_of_errors_are_within_two_standard_errors(family):
    errors = []
    for seed in range(6):
        x, y = brute.table(seed, 7 if family else 12, 80, correlation=0.85)
        asked = {"target": y > 0 if family else y, "family": family}
        errors += [*errors_in_standard_errors(x, range(4 * seed, 4 * seed + 4), **asked)]
    assert 0.9 <= np.mean(np.abs(errors) <= 2) <= 0.99
    assert 0.8 < np.std(errors) < 1.25


@pytest.mark.parametrize("seed", [0, 1, 3, 4])
def test_chains_obey_the_constraints(seed):
    x, y = brute.table(seed, 10)
    errors = errors_in_standard_errors(x, [0], target=y, **random_constraints(seed, 10))
    assert np.abs(errors).max() < 4


@pytest.mark.parametrize("seed", [0, 1, 3, 4])
def test_a_swept_matrix_takes_the_same_steps_as_refitting(seed, monkeypatch):
    x, y = brute.table(seed, 10, correlation=0.99)
    asked = {"target": y, **SHORT}
    asked |= random_constraints(seed, 10) if seed else {"prior": np.linspace(0.2, 0.7, 10)}
    swept = toolkit.average_models(x, **asked)
    monkeypatch.setattr(sampling, "MOST_SWEPT", 0)
    refitted = toolkit.average_models(x, **asked)
    assert 0 < (swept.inclusion - refitted.inclusion).abs().max() < 1e-9


@pytest.mark.filterwarnings("ignore:.*(depend|combination)")
def test_chains_give_dependent_models_no_weight():
    x, y = brute.table(3, 8)
    x[:, 7] = x[:, 0] - 2 * x[:, 1]
    assert np.abs(errors_in_standard_errors(x, [0], target=y)).max() < 4


def test_swaps_move_within_a_fixed_size():
    x, y = brute.table(0, 10)
    assert np.abs(errors_in_standard_errors(x, [0], target=y, sizes=3)).max() < 4


@pytest.mark.parametrize("prior", ["uniform", "beta-binomial", np.linspace(0.2, 0.7, 14)])
def test_a_sample_has_the_proven_best_models_and_about_the_same_estimates(prior):
    x, y = brute.table(1, 14)
    exact = toolkit.average_models(x, target=y, prior=prior, top=5)
    sample = toolkit.average_models(x, target=y, prior=prior, top=5, **SHORT)
    assert sample.models[0].proven
    for ours, theirs in zip(sample.models, exact.models, strict=True):
        assert ours.indices == theirs.indices
    expected = exact.to_frame().probability
    assert sample.to_frame().probability.tolist() == pytest.approx(expected, rel=0.1)
    ours, theirs = sample.summary(), exact.summary()
    assert ((ours.estimate - theirs.estimate).abs() < 0.1 * theirs.std_error).all()
    assert ours.std_error.tolist() == pytest.approx(theirs.std_error, rel=0.2)


def test_a_seed_repeats_on_any_number_of_workers():
    x, y = brute.table(2, 10)
    one, three = (toolkit.average_models(x, target=y, workers=n, **SHORT) for n in (1, 3))
    assert one.summary().equals(three.summary())


def test_it_warns_when_chains_disagree():
    """Either of two sets of five columns explains the target, and no short move leads across."""
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(200, 1))
    parts = 30 * rng.normal(size=(2, 200, 5))
    x = np.hstack([*(parts - parts.mean(axis=2, keepdims=True) + signal)])
    x += 1e-3 * rng.normal(size=x.shape)
    y = signal[:, 0] + 0.1 * rng.normal(size=200)
    with pytest.warns(UserWarning, match="chains disagree"):
        found = toolkit.average_models(x, target=y, sizes=range(6), **SHORT | {"tolerance": 1})
    assert "chains disagree" in repr(found)


@pytest.mark.filterwarnings("ignore:(The chains disagree|There was no time)")
@pytest.mark.parametrize("time_limit", [0, 0.5])
def test_too_many_models_are_sampled(time_limit):
    x, y = brute.table(3, 70, 200)
    found = toolkit.average_models(x, target=y, time_limit=time_limit)
    assert not found.exact
    assert "Not exact" in repr(found)
    assert found.inclusion.between(0, 1).all()
    assert found.inclusion_error.max() > 0
    assert np.corrcoef(found.predict(x), y)[0, 1] > 0.5
