"""Out-of-bag figures, quantiles and samples need every tree to have been grown on the same rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import fasttree
from fasttree import Dataset, ExtraTreesClassifier, ExtraTreesRegressor, RandomForestClassifier

RNG = np.random.default_rng(0)
X, COINS = RNG.random((600, 3)), RNG.integers(0, 2, 600)
ORDER = RNG.permutation(600)
CHANGES = {
    "order": ((X[ORDER], COINS[ORDER]), {}),
    "order of a Dataset": ((Dataset(X[ORDER], COINS[ORDER]),), {}),
    "other rows": ((RNG.random((600, 3)), COINS), {}),
    "fewer rows": ((X[:500], COINS[:500]), {}),
    "weights": ((X, COINS, 1 + COINS), {}),
    "max_samples": ((X, COINS), {"max_samples": 0.5}),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("option", ["oob_score", "oob_importance", "quantiles"])
@pytest.mark.parametrize("is_reloaded", [False, True])
def test_figures_from_other_rows_are_refused(change, option, is_reloaded, tmp_path):
    make = ExtraTreesRegressor if option == "quantiles" else RandomForestClassifier
    model, (data, settings) = make(3, bootstrap=True, random_state=0).fit(X, COINS), CHANGES[change]
    if is_reloaded:
        model.save(tmp_path / "forest")
        model = fasttree.load(tmp_path / "forest")
    with pytest.raises(ValueError, match=f"With {option}, warm_start needs the rows"):
        model.set_params(n_estimators=5, warm_start=True, **settings, **{option: True}).fit(*data)
    assert len(model.estimators_samples_) == 3


@pytest.mark.parametrize("change", CHANGES)
def test_trees_may_be_added_on_other_rows_but_then_have_no_common_samples(change):
    data, settings = CHANGES[change]
    model = ExtraTreesClassifier(20, bootstrap=True, warm_start=True, random_state=0).fit(X, COINS)
    model.set_params(n_estimators=21, **settings).fit(*data)
    model.set_params(n_estimators=40, max_samples=None).fit(X, COINS)
    assert len(model) == 40
    with pytest.raises(AttributeError, match="from different rows"):
        _ = model.estimators_samples_
    with pytest.raises(ValueError, match="With oob_score"):
        model.set_params(n_estimators=41, oob_score=True).fit(X, COINS)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, scipy.sparse.csr_array, Dataset])
def test_the_same_rows_in_any_form_are_scored(form):
    model = RandomForestClassifier(30, warm_start=True, random_state=0).fit(X, COINS)
    model.set_params(n_estimators=35, oob_score=True, max_depth=5).fit(form(X), COINS, 0.01)
    at_once = RandomForestClassifier(35, oob_score=True, random_state=0).fit(X, COINS)
    assert model.oob_score_ == pytest.approx(at_once.oob_score_, abs=0.03)
    assert model.oob_score_ < 0.6


def test_quantiles_need_trees_that_were_grown_alike():
    model = ExtraTreesRegressor(3, quantiles=True, warm_start=True, random_state=0).fit(X, COINS)
    assert len(model.set_params(n_estimators=4, n_jobs=1).fit(X[ORDER], COINS[ORDER])) == 4
    with pytest.raises(ValueError, match="needs min_samples_leaf to be as in the earlier"):
        model.set_params(n_estimators=5, min_samples_leaf=20).fit(X, COINS)


HOURS = pd.date_range("2024-01-01", periods=2, freq="h")[COINS]


@pytest.mark.parametrize(
    ("column", "is_reinterpreted"),
    [
        (pd.cut(COINS * 20 + 3, [-5, 0, 5, 100]), True),
        ((COINS + X[:, 0]).astype(str), True),
        (pd.Categorical(HOURS, ordered=True), True),
        (pd.Categorical(HOURS), False),
        (pd.Categorical(HOURS.tz_localize("Asia/Tokyo")), False),
    ],
)
def test_a_forest_without_the_traits_of_format_2_grows_on(column, is_reinterpreted):
    frame = pd.DataFrame({"c": column, "k": ORDER % 3})
    options = {"max_features": None, "category_penalty": 0, "random_state": 0}
    whole = ExtraTreesClassifier(4, categorical_features=["c", "k"], **options).fit(frame, COINS)
    model = ExtraTreesClassifier(2, categorical_features=["c", "k"], **options).fit(frame, COINS)
    model._schema = replace(
        model._schema, types=tuple(replace(own, time_zone=None) for own in model._schema.types)
    )
    model.set_params(n_estimators=4, warm_start=True, categorical_features=["k"])
    if is_reinterpreted:
        with pytest.raises(ValueError, match=r"Column 'c' has changed.* list it in categorical_features"):
            model.fit(Dataset(frame, COINS, categorical_features=["k"]))
    np.testing.assert_array_equal(model.fit(frame, COINS).apply(frame), whole.apply(frame))
    with pytest.raises(ValueError, match=r"Column 'k' has changed.* fit afresh"):
        model.fit(frame.assign(k=ORDER % 4), COINS)
