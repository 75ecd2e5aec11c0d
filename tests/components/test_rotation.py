import numpy as np
import pandas as pd
import pytest

from toolkit import datasets, pca

SWISS = datasets.table("swiss")

# R 4.2.2: p <- prcomp(swiss, scale.=); varimax or promax of p$rotation[, 1:3] %*% diag(p$sdev[1:3])
FROM_R = {
    ("varimax", True): [
        [-0.628339, -0.783376, 0.781360, 0.952768, -0.167877, 0.028652],
        [0.591212, -0.215937, -0.105366, -0.160663, 0.143339, 0.932286],
        [0.269651, 0.343500, -0.485167, 0.072065, 0.959435, 0.072921],
    ],
    ("promax", True): [
        [-0.589550, -0.771252, 0.702532, 1.104937, 0.175641, 0.098176],
        [0.509171, -0.330777, 0.014242, -0.057736, 0.064393, 0.942734],
        [0.105897, 0.186407, -0.335656, 0.361270, 1.057248, 0.047713],
    ],
    ("varimax", False): [
        [-2.572540, -6.399357, 3.083629, -0.930374, -39.987912, -0.248008],
        [5.820009, 21.362796, -5.574551, -7.795444, 7.579587, -0.053396],
        [10.468423, -4.142309, -2.787718, -4.241438, 9.092592, 1.320443],
    ],
    ("promax", False): [
        [-1.213980, -0.477719, 1.624163, -2.967440, -38.144752, -0.291702],
        [-2.775188, 23.857244, -3.151544, -4.039800, 0.669399, -1.104383],
        [13.403018, -2.422117, -4.022692, -6.210552, 10.761675, 1.589247],
    ],
}


@pytest.mark.parametrize(("method", "scale"), FROM_R)
def test_loadings_are_those_of_r_up_to_order_and_sign(method, scale):
    expected = np.array(FROM_R[method, scale])
    expected *= np.sign(expected.sum(axis=1, keepdims=True))
    for fit in pca(SWISS, scale=scale), pca(cov=SWISS.cov(), scale=scale):
        found = fit.rotate(3, method).loadings.to_numpy().T
        assert np.array(sorted(found.tolist())) == pytest.approx(
            np.array(sorted(expected.tolist())), abs=1e-6
        )


@pytest.mark.parametrize("method", ["varimax", "promax"])
@pytest.mark.parametrize("count", [1, 3, 6])
def test_every_table_describes_the_scores(method, count):
    fit = pca(SWISS, scale=True)
    rotated = fit.rotate(count, method)
    scores = rotated.transform(SWISS[SWISS.columns[::-1]])
    pd.testing.assert_frame_equal(scores, rotated.scores)
    assert np.allclose(scores.cov(), rotated.component_correlations)
    assert np.allclose(scores.apply(SWISS.corrwith), rotated.structure)
    rebuilt = (fit.inverse_transform(fit.transform(SWISS, count)) - fit.means) / fit.scales
    assert np.allclose(scores @ rotated.loadings.T, rebuilt)
    assert np.allclose(rebuilt.var(), rotated.communalities)
    assert rotated.variance.is_monotonic_decreasing
    assert rotated.variance.sum() == pytest.approx(fit.eigenvalues[:count].sum())


@pytest.mark.parametrize("scale", [False, True])
def test_correlations_and_contributions(scale):
    fit = pca(SWISS, scale=scale)
    assert np.allclose(fit.correlations, fit.scores.apply(SWISS.corrwith))
    assert np.allclose(fit.contributions, fit.loadings**2)
    assert np.allclose(fit.contributions.sum(), 1)


def test_a_constant_column_and_the_units_change_no_rotation():
    fit = pca(SWISS.assign(flat=3.0) * 1e-90)
    assert fit.correlations.loc["flat"].isna().all()
    loadings = fit.rotate(3, "promax").loadings * 1e90
    assert np.allclose(loadings.drop("flat"), pca(SWISS).rotate(3, "promax").loadings)
    assert not loadings.loc["flat"].any()


def test_the_report_groups_the_items_by_trait_and_keeps_names_as_text():
    answers = datasets.table("bfi").dropna().rename(columns={"A1": "A<b>$1$"})
    rotated = pca(answers, scale=True).rotate(5, "promax")
    traits = np.array([name[0] for name in rotated.to_frame().index]).reshape(5, 5)
    assert (traits == traits[:, :1]).all()
    assert "A&lt;b&gt;$1$" in rotated._repr_html_()
    assert "Correlations of the components" in repr(rotated)
    assert r"A<b>\$1\$" in [label.get_text() for label in rotated.plot().get_yticklabels()]


def test_refusals():
    fit = pca(SWISS.assign(copy=SWISS.Catholic))
    with pytest.raises(ValueError, match="n_components must be a whole number from 1 to 6"):
        fit.rotate(7)
    with pytest.raises(ValueError, match="'varimax', 'promax'"):
        fit.rotate(2, "oblimin")
