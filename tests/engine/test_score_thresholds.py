import numpy as np
import pytest
from oracle import as_target, draw_weights, gains_of
from scipy.stats import entropy

from fasttree import DecisionTreeClassifier
from fasttree.engine import score_thresholds


def brute_force(x, y, w, criterion, thresholds):
    best = np.full(len(thresholds), -np.inf)
    for sides in (x <= thresholds[:, None], ~(x > thresholds[:, None])):
        scores = gains_of(sides, y, w, "entropy" if criterion == "gain_ratio" else criterion) / w.sum()
        if criterion == "gain_ratio":
            scores /= np.maximum(entropy([sides @ w, ~sides @ w], base=2), 1e-300)
        best = np.maximum(best, scores)
    return best


@pytest.mark.parametrize("weights", ["none", "real"])
@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("decimals", [0, 6])
@pytest.mark.parametrize(
    "criterion", ["gini", "entropy", "gain_ratio", "squared_error", "poisson", "absolute_error"]
)
def test_every_threshold(criterion, decimals, missing, weights):
    rng = np.random.default_rng(1)
    x = np.round(3 * rng.standard_normal(320), decimals)
    y = as_target(rng, x / 3 + rng.standard_normal(320), criterion.replace("gain_ratio", "gini"), n_classes=4)
    x[rng.random(320) < missing] = np.nan
    w = draw_weights(rng, 320, weights)
    found = score_thresholds(x, y, criterion=criterion, sample_weight=w)

    values = np.unique(x[~np.isnan(x)])
    thresholds = np.append((values[1:] + values[:-1]) / 2, np.inf)
    scores = brute_force(x, y, np.ones(320) if w is None else w, criterion, thresholds)
    np.testing.assert_allclose(found.thresholds, thresholds[scores > -np.inf], rtol=0, atol=1e-14)
    np.testing.assert_allclose(found.scores, scores[scores > -np.inf], rtol=0, atol=1e-11)


@pytest.mark.parametrize("max_bins", [2, 16, 1000, 5000])
def test_with_bins_the_peak_is_a_binned_trees_root(max_bins):
    rng = np.random.default_rng(0)
    x = rng.standard_normal(6000)
    y = x + rng.standard_normal(6000) > 0
    thresholds, scores = score_thresholds(x, y, max_bins=max_bins)
    tree = DecisionTreeClassifier(max_depth=1, max_bins=max_bins).fit(x[:, None], y).tree_
    assert len(thresholds) == max_bins - 1
    assert thresholds[scores.argmax()] == tree.threshold[0]
    np.testing.assert_allclose(
        scores[:20], brute_force(x, y, np.ones(6000), "gini", thresholds[:20]), atol=1e-13
    )


@pytest.mark.parametrize(
    ("x", "y", "parameters", "thresholds", "scores"),
    [
        ([3, 3], [0, 1], {}, [], []),
        ([np.nan, np.nan], [0, 1], {}, [], []),
        ([1], ["a"], {}, [], []),
        ([1, 2, 3], ["a", "a", "a"], {}, [1.5, 2.5], [0, 0]),
        ([1, 2, 3], [3.3, 3.3, 3.3], {"criterion": "absolute_error"}, [1.5, 2.5], [0, 0]),
        ([7, 7, None, None], [0, 0, 1, 1], {}, [np.inf], [0.5]),
        ([1, 8, 9], [0, 1, 1], {"sample_weight": [1, 0, 1]}, [5], [0.5]),
        ([1e308, 1.7e308], [0, 1], {}, [1.35e308], [0.5]),
        ([False, True], [0, 1], {"criterion": "log_loss"}, [0.5], [1]),
    ],
)
def test_small_cases(x, y, parameters, thresholds, scores):
    found = score_thresholds(x, y, **parameters)
    assert (found.thresholds.tolist(), found.scores.tolist()) == (thresholds, scores)


def test_integers_that_float64_merges_give_a_warning():
    with pytest.warns(UserWarning, match="float64 cannot tell"):
        score_thresholds(np.array([2**60, 2**60 + 1]), [0, 1])


@pytest.mark.parametrize(
    ("x", "y", "parameters", "message"),
    [
        ([[1, 2], [3, 4]], [0, 1], {}, "x should be a 1d array"),
        (["a", "b"], [0, 1], {}, "x must hold numbers"),
        ([1, 2], [0], {}, "y has 1 values, but x has 2"),
        ([], [], {}, "empty"),
        ([1, 2], [0.5, 1], {}, "give criterion='squared_error'"),
        ([1, 2], [0, 1], {"criterion": "plain_log_entropy"}, "criterion must be"),
        ([1, 2], [0, 1], {"max_bins": 1}, "max_bins must be"),
        ([1, 2], [0, 1], {"sample_weight": [1, -1]}, "sample_weight has 1 negative"),
        ([1, 2], [-1, 1], {"criterion": "poisson"}, "y has 1 negative"),
    ],
)
def test_wrong_input(x, y, parameters, message):
    with pytest.raises(ValueError, match=message):
        score_thresholds(x, y, **parameters)
