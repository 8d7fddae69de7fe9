"""A tree from `engine.grow` goes wherever the estimator with the same tree does."""

import copy
import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import fasttree
from fasttree import DecisionTreeClassifier, DecisionTreeRegressor, engine

EXPORTS = ["text", "rules", "graphviz", "svg", "html", "sql", "c", "onnx"]


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "town": rng.choice(["Ayr", "Bath", "Cork", None], 400),
            "age": np.where(rng.random(400) < 0.1, np.nan, rng.integers(18, 90, 400)),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 99, 400), "D"),
        }
    )


@pytest.fixture(scope="module", params=["gini", "entropy", "squared_error", "poisson"])
def twins(request, frame):
    y = (frame.town == "Bath").to_numpy(int) + (frame.age > 50) + (frame.day > "2020-02-20")
    kind = DecisionTreeClassifier if request.param in ("gini", "entropy") else DecisionTreeRegressor
    options = {"criterion": request.param, "max_depth": 3}
    return engine.grow(engine.Bins(frame), y, **options), kind(**options).fit(frame, y)


@pytest.mark.parametrize("name", EXPORTS)
def test_exports(twins, name):
    ours, theirs = map(getattr(fasttree, f"export_{name}"), twins)
    assert ours == theirs
    assert "town" in str(ours) and "Bath" in str(ours)


@pytest.mark.parametrize("name", ["tree", "importances", "pruning_curve"])
def test_plots(twins, name):
    def draw(model):
        getattr(fasttree, f"plot_{name}")(model, ax=(ax := Figure().subplots()))
        texts = [text.get_text() for text in (*ax.texts, *ax.get_yticklabels())]
        return texts, [line.get_xydata().tolist() for line in ax.lines]

    assert draw(twins[0]) == draw(twins[1]) != ([], [])


def test_it_becomes_an_estimator_of_ours_or_of_scikit_learn(twins, frame, tmp_path):
    tree, twin = twins
    model, shuffled = tree.to_estimator(), frame[["day", "town", "age"]]
    assert type(model) is type(twin) and model.get_params() == twin.get_params()
    assert vars(model).keys() == vars(twin).keys()
    model.save(tmp_path / "model")
    for own in (model, fasttree.load(tmp_path / "model"), tree.to_sklearn(encode=True)):
        np.testing.assert_array_equal(own.predict(shuffled), twin.predict(frame))
    assert str(model.explain(frame)) == str(twin.explain(frame))
    assert model.prune(max_depth=1).get_n_leaves() == 2


def check_it_goes_everywhere(tree, bins, frame, path):
    expected = tree.predict(bins.as_numbers(frame)).squeeze()
    tree.to_estimator().save(path)
    loaded = fasttree.load(path)
    for own in (loaded, tree.to_sklearn(encode=True), pickle.loads(pickle.dumps(tree)).to_estimator()):
        np.testing.assert_array_equal(own.predict(frame), expected)
    assert fasttree.export_text(loaded) == fasttree.export_text(tree)
    for name in EXPORTS:
        assert "Bath" in str(
            getattr(fasttree, f"export_{name}")(tree, **({"output": 0} if name == "sql" else {}))
        )
    for method in ("path", "shap"):
        reasons = loaded.explain(frame, method)
        np.testing.assert_allclose(reasons.baseline + reasons.contributions.sum(axis=1), expected, atol=1e-9)
    assert loaded.feature_importances_[0] > 0.25
    assert loaded.prune(max_leaf_nodes=2).get_n_leaves() == 2
    fasttree.plot_pruning_curve(tree, ax=Figure().subplots())


@pytest.mark.parametrize("l2", [0, 5])
@pytest.mark.parametrize("least_hessian", [0, 0.1])
def test_a_newton_tree(frame, l2, least_hessian, tmp_path):
    bins, hessians = engine.Bins(frame), np.where(frame.age > 70, least_hessian, 0.25)
    pairs = np.column_stack([3.0 * (frame.town == "Bath") - (frame.age > 70) - 1, hessians])
    tree = engine.grow(bins, pairs, criterion="newton", l2=l2, max_depth=3, monotonic_cst={"age": 1})
    check_it_goes_everywhere(tree, bins, frame, tmp_path / "model")


def test_a_tree_of_ones_own_criterion(frame, tmp_path):
    def gain(left, right):
        return (
            left[1] ** 2 / left[0]
            + right[1] ** 2 / right[0]
            - (left[1] + right[1]) ** 2 / (left[0] + right[0])
        )

    criterion = fasttree.Criterion(gain, lambda sums: (sums[1] / sums[0], sums[2] / sums[0]))
    statistics = np.column_stack(
        [np.ones(400), 3.0 * (frame.town == "Bath") + (frame.age > 70), frame.age > 30]
    )
    tree = engine.grow(bins := engine.Bins(frame), statistics, criterion=criterion, max_depth=2)
    check_it_goes_everywhere(tree, bins, frame, tmp_path / "model")


def test_copies_keep_the_names(twins):
    tree, twin = twins
    for own in (pickle.loads(pickle.dumps(tree)), copy.deepcopy(tree), dataclasses.replace(tree)):
        assert fasttree.export_text(own) == fasttree.export_text(twin)


def test_codes_several_outputs_and_classes_that_no_row_has():
    codes = np.array([[0, 0], [0, 1], [1, 2]])
    tree = engine.grow(codes, [0, 0, 3], n_classes=5)
    assert fasttree.export_rules(tree, class_names=list("abcde")).startswith("if x0 <= 0.5 then class = a")
    assert tree.to_sklearn().predict(codes).tolist() == [0, 0, 3]
    tree = engine.grow(
        engine.Bins.from_codes(codes, categorical_features=[0, 1]), codes * 1.0, category_penalty=0
    )
    np.testing.assert_array_equal(tree.to_estimator().predict(codes), codes)
    assert "x0 == 1" in fasttree.export_text(tree)


def test_an_estimators_bare_tree_is_refused(twins):
    with pytest.raises(TypeError, match="Pass the estimator"):
        fasttree.export_text(twins[1].tree_)
