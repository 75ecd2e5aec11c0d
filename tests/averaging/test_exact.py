"""Each way of summing every model gives what fitting them one by one does."""

import formulaic
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special

import toolkit
from tests.averaging import brute
from tests.subsets.brute import allowed, random_constraints
from toolkit.averaging import enumeration, exact
from toolkit.averaging.batches import Listing

pytestmark = pytest.mark.compiled


@pytest.fixture(params=["lanes", "listed", "numpy"])
def way(request, monkeypatch, tune):
    """Forces that way of summing least-squares models."""
    tune(batched=request.param == "numpy")
    if request.param == "lanes":
        monkeypatch.setattr(exact, "Listing", SlowListing)
    else:
        monkeypatch.setattr(enumeration, "MAX_VARIABLES", 0)


class SlowListing(Listing):
    def __post_init__(self):
        super().__post_init__()
        self.work = np.inf


def assert_same(found, twin):
    assert found.exact
    assert not found.inclusion_error.any()
    summary = found.summary()
    listed = [0, *(j + 1 for j in summary.index[1:])]
    assert summary.inclusion.to_numpy() == pytest.approx(np.r_[1, twin.inclusion][listed], abs=1e-8)
    assert summary.estimate.to_numpy() == pytest.approx(twin.estimates[listed], abs=1e-7)
    errors = np.sqrt(twin.covariance.diagonal()[listed])
    assert summary.std_error.to_numpy() == pytest.approx(errors, abs=1e-6)
    count = min(20, len(twin.models))
    assert found.to_frame().probability.to_numpy() == pytest.approx(twin.probabilities[:count])
    assert all(model.proven for model in found.models)


@pytest.mark.parametrize(("p", "n"), [(1, 20), (4, 21), (11, 45)])
def test_the_sum_is_that_of_every_fit(way, p, n):
    x, y = brute.table(p, p, n)
    found, twin = toolkit.average_models(x, target=y), brute.average(x, y)
    assert_same(found, twin)
    assert [model.indices for model in found.models] == twin.models[:20]
    design = np.column_stack([np.ones(5), x[:5]])
    assert found.predict(x[:5]) == pytest.approx(design @ twin.estimates)
    interval = found.predict_interval(x[:5], 0.9)
    deviations = np.sqrt(((design @ twin.covariance) * design).sum(axis=1) + twin.noise)
    quantile = special.stdtrit(n - 1 - twin.inclusion.sum(), 0.95)
    assert (interval.upper - interval.lower).to_numpy() == pytest.approx(2 * quantile * deviations)


ODDS = np.linspace(0.1, 0.8, 9)


@pytest.mark.parametrize(
    ("asked", "meaning"),
    [
        ({"by": "aic"}, {"charge": lambda k: 2 * k}),
        ({"by": 7.5}, {"charge": lambda k: 7.5 * k}),
        ({"by": "aicc"}, {"charge": lambda k: 2 * k + 2 * (k + 2) * (k + 3) / (60 - k - 3)}),
        ({"prior": 0.2}, {"log_prior": lambda m: len(m) * special.logit(0.2)}),
        ({"prior": ODDS}, {"log_prior": lambda m: special.logit(ODDS[list(m)]).sum()}),
        ({"prior": "beta-binomial"}, {"log_prior": lambda m: -np.log(special.comb(9, len(m)))}),
        ({"sizes": [0, 2, 5]}, {"models": [m for m in brute.every(9) if len(m) in (0, 2, 5)]}),
    ],
    ids=["aic", "price", "aicc", "bernoulli", "by term", "beta-binomial", "sizes"],
)
def test_charges_and_priors(way, asked, meaning):
    x, y = brute.table(1, 9)
    assert_same(toolkit.average_models(x, target=y, **asked), brute.average(x, y, **meaning))


@pytest.mark.parametrize("seed", range(12))
def test_only_allowed_models_count(way, seed):
    x, y = brute.table(seed, 10)
    constraints = random_constraints(seed, 10)
    models = [model for listed in allowed(10, **constraints).values() for model in listed]
    demands = "include" in constraints or any(low for _, low, _ in constraints.get("quotas", ()))
    if not models and demands:
        with pytest.raises(ValueError, match=r"quota|budget|include|allow"):
            toolkit.average_models(x, target=y, **constraints)
        return
    twin = brute.average(x, y, models + [()] * (not demands))
    assert_same(toolkit.average_models(x, target=y, **constraints), twin)


def test_a_factor_enters_whole_and_an_interaction_with_its_parts(way):
    wages = toolkit.datasets.table("wages")[::3]
    found = toolkit.average_models(wages, formula="log(wage) ~ occupation + education * gender")
    parts = ["1", "education", "gender", "education + gender", "education * gender"]
    bics = {}
    for right in parts + [f"{part} + occupation" for part in parts]:
        y, x = formulaic.model_matrix(f"log(wage) ~ {right}", wages)
        bics[right] = sm.OLS(y, x).fit().bic
    weights = pd.Series(special.softmax(-np.array([*bics.values()]) / 2), bics)
    assert found.to_frame().probability.tolist() == pytest.approx(sorted(weights)[::-1])
    assert found.inclusion["occupation"] == pytest.approx(weights.filter(like="occ").sum())
    assert found.inclusion["education:gender"] == pytest.approx(weights.filter(like="*").sum())


def test_whole_weights_are_copies_of_rows(way):
    x, y = brute.table(2, 7)
    copies = np.arange(60) % 4
    twin = brute.average(x.repeat(copies, axis=0), y.repeat(copies))
    assert_same(toolkit.average_models(x, target=y, sample_weight=copies), twin)


@pytest.mark.filterwarnings("ignore:.*(depend|combination|cop)")
def test_dependent_models_have_no_weight(way):
    x, y = brute.table(3, 10)
    x[:, 8] = x[:, 0] - 2 * x[:, 1]
    x[:, 9] = 3 * x[:, 2]
    assert_same(toolkit.average_models(x, target=y), brute.average(x, y))


def test_exact_fits_differ_only_by_their_charges(way):
    x, _ = brute.table(4, 10)
    with pytest.warns(UserWarning, match="fit the target exactly"):
        found = toolkit.average_models(x, target=x[:, 0] - x[:, 1])
    assert found.inclusion.tolist() == pytest.approx([1, 1] + [1 / (1 + np.sqrt(60))] * 8)
    assert found.coefficients.tolist() == pytest.approx([1, -1] + [0] * 8, abs=1e-8)


def test_nothing_overflows_at_a_million_rows(way):
    x, y = brute.table(5, 3, 10**6)
    y = (y + 30 * x[:, 0]) * 1e50
    found, twin = toolkit.average_models(x, target=y), brute.average(x, y)
    assert found.inclusion.to_numpy() == pytest.approx(twin.inclusion, abs=1e-6)
    assert found.coefficients.to_numpy() == pytest.approx(twin.estimates[1:], rel=1e-4)
    assert [model.indices for model in found.models] == twin.models


def test_single_precision_keeps_the_digits_that_the_manual_promises(monkeypatch):
    x, y = brute.table(6, 24, 150)
    doubles = toolkit.average_models(x, target=y, prior=np.linspace(0.3, 0.6, 24))
    monkeypatch.setattr(enumeration, "SIEVED_MODELS", 0)
    monkeypatch.setattr(enumeration, "JOB_WORK", 1e5)
    singles = toolkit.average_models(x, target=y, prior=np.linspace(0.3, 0.6, 24))
    assert 0 < (singles.inclusion - doubles.inclusion).abs().max() < 1e-5
    assert singles.predict(x) == pytest.approx(doubles.predict(x), abs=1e-5)
    assert singles.summary().std_error.tolist() == pytest.approx(doubles.summary().std_error, 0.01)
    assert singles.to_frame().terms.equals(doubles.to_frame().terms)


def test_the_sum_does_not_depend_on_the_workers():
    x, y = brute.table(7, 25)
    one, three = (toolkit.average_models(x, target=y, workers=count) for count in (1, 3))
    assert one.summary().equals(three.summary())


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_deviance_agrees_with_statsmodels(tune, batched, family):
    tune(batched=batched)
    x, y = brute.table(8, 5, 120)
    rng = np.random.default_rng(0)
    offset = rng.normal(size=120) / 3
    if family == "binomial":
        y, theirs = y + offset > 0, sm.families.Binomial()
    else:
        y, theirs = rng.poisson(np.exp(y / 3 + offset)), sm.families.Poisson()
    found = toolkit.average_models(x, target=y, family=family, offset=offset)
    twin = brute.average(x, y.astype(float), fit=brute.glm(theirs, offset=offset))
    assert_same(found, twin)
    means = theirs.fitted(sm.add_constant(x) @ twin.coefficients.T + offset[:, None])
    assert found.predict(x, offset=offset) == pytest.approx(means @ twin.probabilities)


def crime():
    x, y = toolkit.datasets.load("uscrime")
    return np.log(x.drop(columns="So")).assign(So=x.So)[x.columns], y


def test_uscrime_as_published_with_blma():
    x, y = crime()
    published = [0.708666, 0.190628, 0.920714, 0.725304, 0.370120, 0.158227, 0.270575, 0.606431]
    published += [0.369240, 0.219215, 0.558379, 0.173866, 0.999227, 0.902706, 0.176339]
    assert toolkit.average_models(x, target=y).inclusion.round(6).tolist() == published


def test_uscrime_as_published_with_bas():
    x, y = crime()
    published = [0.9335, 0.3277, 0.9910, 0.7247, 0.4602, 0.2935, 0.3298, 0.4963]
    published += [0.8346, 0.3481, 0.7752, 0.5254, 0.9992, 0.9541, 0.5433]
    found = toolkit.average_models(x, target=np.log(y), prior="beta-binomial")
    assert found.inclusion.round(4).tolist() == published
