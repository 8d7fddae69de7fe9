import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.io import arff

from fasttree import Dataset, ExtraTreesRegressor, RandomForestRegressor

FORESTS = pytest.mark.parametrize("make", [RandomForestRegressor, ExtraTreesRegressor])


def noisy_line(n_rows):
    """The noise grows with the second column."""
    rng = np.random.default_rng(0)
    X = rng.random((n_rows, 3))
    return X, 5 * X[:, 0] + (0.2 + 2 * X[:, 1]) * rng.standard_normal(n_rows)


@FORESTS
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("max_depth", [2, None])
def test_raw_quantiles_are_numpy_s_under_the_leaves_weights(make, is_weighted, max_depth):
    X, y = noisy_line(2600)
    X, new, y = X[:2500], X[2500:], y[:2500].round(2)
    weights = np.arange(2500) % 3 * 0.7 if is_weighted else np.ones(2500)
    model = make(7, max_depth=max_depth, quantiles=True, random_state=0)
    model.fit(X, y, weights if is_weighted else None)
    model._leaf_targets = replace(model._leaf_targets, calibration=None)
    levels = [0.9013, 0, 0.5017, 1, 0.1009]
    found, leaves = pickle.loads(pickle.dumps(model)).predict_quantiles(new, levels), model.apply(X)
    for own, quantiles in zip(model.apply(new), found, strict=True):
        together = (leaves == own) * weights[:, None]
        shares = (together / together.sum(axis=0)).mean(axis=1)
        expected = np.quantile(y[shares > 0], levels, weights=shares[shares > 0], method="inverted_cdf")
        np.testing.assert_array_equal(quantiles, expected)
    np.testing.assert_array_equal(model.predict_quantiles(new, levels[0]), found[:, 0])


def test_a_handful_of_rows_give_their_own_quantiles():
    model = RandomForestRegressor(3, quantiles=True).fit(np.zeros((10, 1)), range(10))
    assert model.predict_quantiles([[0]], np.arange(1, 11) / 10).tolist() == [list(range(10))]


def find_covered(model, X, y, coverage):
    lower, upper = model.predict_interval(X, coverage).T
    return (lower <= y) & (y <= upper)


@FORESTS
@pytest.mark.parametrize(("n_trees", "min_samples_leaf"), [(1, 1), (5, 1), (20, 1), (10, 5), (10, 50)])
def test_intervals_and_quantiles_hold_their_share_of_new_rows(make, n_trees, min_samples_leaf):
    X, y = noisy_line(30_000)
    model = make(n_trees, min_samples_leaf=min_samples_leaf, max_bins=255, quantiles=True, random_state=0)
    model.fit(X[:10_000], y[:10_000])
    X, y = X[10_000:], y[10_000:]
    for coverage in (0.5, 0.9, 0.99):
        assert find_covered(model, X, y, coverage).mean() == pytest.approx(coverage, abs=0.02)
    levels = [0.05, 0.25, 0.5, 0.7, 0.95]
    quantiles = model.predict_quantiles(X, levels)
    np.testing.assert_allclose((y[:, None] <= quantiles).mean(axis=0), levels, atol=0.02)
    np.testing.assert_allclose(model.predict_interval(X, 0.9), quantiles[:, [0, -1]], atol=1e-9)
    assert (np.diff(quantiles) >= 0).all()


@FORESTS
def test_intervals_follow_the_noise(make):
    X, y = noisy_line(10_000)
    model = make(100, quantiles=True, random_state=0).fit(X[:3000], y[:3000])
    X, y = X[3000:], y[3000:]
    is_noisy, widths = X[:, 1] > 0.5, np.diff(model.predict_interval(X))
    for rows in (is_noisy, ~is_noisy):
        assert find_covered(model, X[rows], y[rows], 0.9).mean() == pytest.approx(0.9, abs=0.04)
    assert widths[is_noisy].mean() > 1.8 * widths[~is_noisy].mean()


@FORESTS
@pytest.mark.parametrize("form", [np.asarray, Dataset])
def test_coverage_is_by_weight(make, form):
    X, y = noisy_line(30_000)
    weights = np.where(y > 5 * X[:, 0] + 1, 5.0, 1.0) * (np.arange(30_000) % 9 > 0)
    model = make(10, quantiles=True, random_state=0)
    model.fit(form(X[:8000]), np.where(weights, y, 1e6)[:8000], weights[:8000])
    is_covered = find_covered(model, X[8000:], y[8000:], 0.9)
    assert np.average(is_covered, weights=weights[8000:]) == pytest.approx(0.9, abs=0.02)


@FORESTS
@pytest.mark.parametrize("name", ["california_housing", "flights_delay_minutes", "abalone"])
def test_coverage_on_public_tables(make, name, shared_data):
    if name == "abalone":
        table = pd.DataFrame(arff.loadarff(shared_data / "small/abalone.arff")[0])
        table.isetitem(0, table.iloc[:, 0].str.decode("ascii"))
    else:
        table = pd.read_parquet(shared_data / f"large/{name}.parquet")
    table = table.sample(min(len(table), 8000), random_state=0)
    X, y = table.iloc[:, :-1], table.iloc[:, -1].to_numpy(float)
    model, is_even = make(15, max_bins=255, quantiles=True, random_state=0), np.arange(len(y)) % 2 == 0
    halves = [find_covered(model.fit(X[own], y[own]), X[~own], y[~own], 0.9) for own in (is_even, ~is_even)]
    assert np.concatenate(halves).mean() == pytest.approx(0.9, abs=0.02)


@FORESTS
def test_calibration_leaves_predictions_alone(make):
    X, y = noisy_line(300)
    plain, model = (make(3, quantiles=flag, random_state=0).fit(X[:200], y[:200]) for flag in (False, True))
    np.testing.assert_array_equal(model.predict(X), plain.predict(X))


@FORESTS
def test_quantiles_stay_within_the_targets(make):
    X, y = noisy_line(500)
    model = make(5, quantiles=True, random_state=0)
    assert model.fit(X, np.maximum(y, 0)).predict_interval(X, 1).min() == 0
    assert (model.fit(X, np.full(500, 3.3)).predict_interval(X) == 3.3).all()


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
    with pytest.raises(ValueError, match="does not go with monotonic_cst"):
        RandomForestRegressor(2, quantiles=True, monotonic_cst=[1, 0, 0]).fit(X, y)
    with pytest.raises(ValueError, match="fitted with quantiles=True"):
        model.set_params(quantiles=False).fit(X, y).predict_interval(X)
