import pickle

import numpy as np
import pytest

from fasttree import ExtraTreesRegressor, RandomForestRegressor


def noisy_line(n_rows):
    """The noise grows with the second column."""
    rng = np.random.default_rng(0)
    X = rng.random((n_rows, 3))
    return X, 5 * X[:, 0] + (0.2 + 2 * X[:, 1]) * rng.standard_normal(n_rows)


@pytest.mark.parametrize("make", [RandomForestRegressor, ExtraTreesRegressor])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("max_depth", [2, None])
def test_quantiles_are_numpy_s_under_the_leaves_weights(make, is_weighted, max_depth):
    X, y = noisy_line(2600)
    X, new, y = X[:2500], X[2500:], y[:2500].round(2)
    weights = np.arange(2500) % 3 * 0.7 if is_weighted else np.ones(2500)
    model = make(7, max_depth=max_depth, quantiles=True, random_state=0)
    model.fit(X, y, weights if is_weighted else None)
    levels = [0.9013, 0, 0.5017, 1, 0.1009]
    found, leaves = pickle.loads(pickle.dumps(model)).predict_quantiles(new, levels), model.apply(X)
    for own, quantiles in zip(model.apply(new), found, strict=True):
        together = (leaves == own) * weights[:, None]
        shares = (together / together.sum(axis=0)).mean(axis=1)
        expected = np.quantile(y[shares > 0], levels, weights=shares[shares > 0], method="inverted_cdf")
        np.testing.assert_array_equal(quantiles, expected)
    np.testing.assert_array_equal(model.predict_quantiles(new, levels[0]), found[:, 0])


def test_a_level_that_a_target_reaches_exactly():
    model = RandomForestRegressor(3, quantiles=True).fit(np.zeros((10, 1)), range(10))
    assert model.predict_quantiles([[0]], np.arange(1, 11) / 10).tolist() == [list(range(10))]


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_intervals_cover_held_out_rows_and_follow_the_noise(coverage):
    X, y = noisy_line(10_000)
    model = RandomForestRegressor(40, min_samples_leaf=20, quantiles=True, random_state=0)
    lower, upper = model.fit(X[:5000], y[:5000]).predict_interval(X[5000:], coverage).T
    is_covered, is_noisy = (lower <= y[5000:]) & (y[5000:] <= upper), X[5000:, 1] > 0.5
    assert is_covered.mean() == pytest.approx(coverage, abs=0.03)
    for rows in (is_noisy, ~is_noisy):  # Leaves mix the two a little, which draws their widths together.
        assert is_covered[rows].mean() == pytest.approx(coverage, abs=0.06)
    assert (upper - lower)[is_noisy].mean() > 1.8 * (upper - lower)[~is_noisy].mean()


def test_refusals():
    X, y = noisy_line(50)
    model = RandomForestRegressor(2, quantiles=True).fit(X, y)
    assert model.predict_interval(X[:0]).shape == (0, 2)
    for q in (1.5, np.nan, "0.5", [[0.5]], None):
        with pytest.raises(ValueError, match="q must"):
            model.predict_quantiles(X, q)
    with pytest.raises(ValueError, match="coverage must"):
        model.predict_interval(X, 90)
    with pytest.raises(ValueError, match="one output"):
        model.fit(X, X)
    with pytest.raises(ValueError, match="fitted with quantiles=True"):
        model.set_params(quantiles=False).fit(X, y).predict_interval(X)
