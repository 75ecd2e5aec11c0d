import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests.experiments import naive
from toolkit import datasets
from toolkit.experiments import Networks, make_pool

QUICK = Networks(hidden=2, epochs=1)
X, Y = (part[:30] for part in datasets.load("cpu"))


def inputs_as_models(x_train, y_train, x_test, count, seed):
    return x_train[:, :count], x_test[:, :count]


def test_networks_equal_their_slow_twin_from_the_seed_to_the_outputs():
    x, y = X.to_numpy(float), Y.to_numpy(float)
    train, test = Networks(hidden=3, rate=0.02, epochs=2)(x[:20], y[:20], x[20:], 18, 5)
    inputs, target = (x - x[:20].mean(0)) / x[:20].std(0), (y - y[:20].mean()) / y[:20].std()
    starts, shuffles = np.random.default_rng(5).spawn(2)
    order = np.concatenate([shuffles.permutation(20), shuffles.permutation(20)])
    for start, ours in zip(
        starts.uniform(-0.5, 0.5, (18, 25)), np.vstack([train, test]).T, strict=True
    ):
        weights = naive.backpropagate(
            inputs, target, order, 0.02, start[:21].reshape(3, 7), start[21:]
        )
        outputs = np.array([naive.forward(*weights, row)[1] for row in inputs])
        assert ours == pytest.approx(outputs * y[:20].std() + y[:20].mean(), abs=0.01)


def test_a_small_pool_is_the_start_of_a_large_one():
    small, large = (make_pool((X, Y), count, make_models=QUICK) for count in (3, 20))
    pd.testing.assert_frame_equal(small.test, large.test.iloc[:, :3], rtol=1e-12)


def test_the_split_follows_the_seed_and_the_trial():
    def rows(**options):
        pool = make_pool((X, Y), 2, make_models=inputs_as_models, **options)
        assert sorted([*pool.train.index, *pool.test.index]) == list(range(30))
        assert (pool.train["model_0"] == X["syct"][pool.train.index]).all()
        assert (pool.y_test == Y[pool.test.index]).all()
        return tuple(pool.test.index)

    assert len(rows()) == 9
    assert len({rows(), rows(), rows(seed=1), rows(trial=1)}) == 3


def test_containers_and_row_order_of_the_target_do_not_matter():
    expected = make_pool((X, Y), 2, make_models=QUICK).test
    for pair in (X.values.tolist(), Y.values), (pl.from_pandas(X), pl.Series(Y)), (X, Y[::-1]):
        pd.testing.assert_frame_equal(make_pool(pair, 2, make_models=QUICK).test, expected)


def test_a_constant_input_does_no_harm():
    pool = make_pool((X.assign(flat=0.1), Y), 2, make_models=QUICK)
    assert pool.test.abs().max(axis=None) < 10 * Y.max()


def test_gaps_of_a_bundled_set_get_the_training_median():
    power = datasets.load("auto_mpg")[0]["horsepower"]
    pool = make_pool("auto_mpg", 3, make_models=inputs_as_models)
    filled = pd.concat([pool.train, pool.test])["model_2"][power.index[power.isna()]]
    assert filled.tolist() == [power[pool.train.index].median()] * 6


def test_gaps_of_another_table_are_refused_or_dropped():
    cars = datasets.load("auto_mpg")
    with pytest.raises(ValueError, match="horsepower"):
        make_pool(cars)
    with pytest.warns(UserWarning, match="6 of 398"):
        pool = make_pool(cars, 2, make_models=inputs_as_models, missing="drop")
    assert len(pool.train) + len(pool.test) == 392


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy reports the overflow with the JIT off
@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("iris", {}, "not a regression"),
        ("swiss", {}, "not a regression"),
        (X, {}, "pair"),
        ((X[:9], Y[:9]), {}, "at least 15 rows"),
        ((X, Y * 0), {}, "constant"),
        ((X, X.to_numpy()), {}, "one column"),
        ((X, Y), {"models": 0}, "models"),
        ((X, Y), {"seed": -1}, "seed"),
        ((X, Y), {"make_models": Networks}, "instance"),
        ((X, Y), {"make_models": Networks(rate=50, epochs=2), "models": 2}, "Lower the rate"),
        ((X, Y), {"make_models": Networks(hidden=10**9)}, "limit"),
        ((X, Y), {"make_models": lambda *_: None}, "pair"),
        ((X, Y), {"make_models": inputs_as_models}, r"\(21, 6\).*\(21, 30\)"),
        ((X, Y), {"make_models": lambda a, y, b, *_: (a, b * np.nan), "models": 6}, "test output"),
    ],
)
def test_bad_input_names_its_cause(name, options, message):
    with pytest.raises(ValueError, match=message):
        make_pool(name, **options)


def test_networks_check_their_own_arguments():
    with pytest.raises(ValueError, match="hidden"):
        Networks(hidden=0)
    with pytest.raises(ValueError, match="same order"):
        QUICK(X, Y, X.iloc[:, ::-1], 2, 0)
    with pytest.raises(ValueError, match="29 rows"):
        QUICK(X, Y[1:].values, X, 2, 0)
