"""C45Classifier as an estimator. test_c45_j48.py holds its trees against J48's."""

import _thread
import copy
import pickle
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from j48_tables import make_table, to_question
from oracle import assert_same_tree
from sklearn.base import clone
from sklearn.datasets import make_hastie_10_2
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from fasttree import C45Classifier, Dataset, DecisionTreeClassifier, _threads, export_text
from fasttree._growth import c45 as growth
from fasttree._tree import prediction


@pytest.fixture(scope="module")
def mixed():
    """Numbers with more values than a byte has codes, categories with unused levels, and gaps."""
    table = make_table(0, 3000, [0, 6, 0, 4, 12, 0, 4], missing=0.08, unused=1, n_values=2000)
    X, y, *_ = to_question(table, {})
    return X[:2000], y[:2000], X[2000:], y[2000:]


@pytest.fixture(scope="module")
def numbers():
    generator = np.random.default_rng(0)
    X = np.round(generator.standard_normal((1500, 5)), 2) * (generator.random((1500, 5)) < 0.6)
    X[:, 4] = generator.integers(-1, 3, 1500)
    y = (X[:, 0] + X[:, 1] * X[:, 2] + (X[:, 4] == 0) + 0.3 * generator.standard_normal(1500)) > 0.3
    X[generator.random(X.shape) < 0.1] = np.nan
    return X, y


def colours(declared=("red", "unused", "blue")):
    X = pd.DataFrame({"colour": pd.Categorical(["red"] * 12 + ["blue"] * 4, declared)})
    return X, ["a"] * 12 + ["b"] * 4


def spread_plainly(tree, row, node=0):
    """Each leaf's share of one row, in which categories are level numbers."""
    children, value = tree.children(node), row[max(tree.feature[node], 0)]
    if not children:
        return {node: 1.0}
    if not np.isnan(value):
        branch = value if np.isnan(tree.threshold[node]) else value > tree.threshold[node]
        return spread_plainly(tree, row, children[int(branch)])
    weights = tree.weighted_n_node_samples
    return {
        leaf: share * weights[child] / weights[node]
        for child in children
        if weights[child]
        for leaf, share in spread_plainly(tree, row, child).items()
    }


def to_numbers(frame):
    return frame.apply(lambda x: x.cat.codes.where(x.notna()) if x.dtype == "category" else x).to_numpy(float)


@parametrize_with_checks([C45Classifier()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_prune_is_a_parameter_and_a_method(numbers):
    model = C45Classifier(prune=False)
    for same in (model, clone(model), copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert same.get_params()["prune"] is False
        assert (bool(same.prune), same.prune, repr(same.prune)) == (False, False, "False")
        assert repr(same) == "C45Classifier(prune=False)"
    assert C45Classifier(prune=model.prune).get_params()["prune"] is False
    shallow = model.fit(*numbers).prune(max_depth=2)
    assert (shallow.get_depth(), shallow.get_params()["prune"]) == (2, False)
    assert "smaller tree" in model.prune.__doc__

    n_unpruned = model.get_n_leaves()
    assert model.set_params(prune=True).get_params()["prune"] is True
    assert model.fit(*numbers).get_n_leaves() < n_unpruned
    search = GridSearchCV(model, {"prune": [False, True]}, cv=2).fit(*numbers)
    assert len(set(search.cv_results_["mean_test_score"])) == 2


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("min_cases", value) for value in (0, 1.5, True, None)),
        *(("confidence", value) for value in (0, 0.51, 1e-60, np.nan, "0.25")),
        *(("prune", value) for value in (None, 1, "no")),
        ("subtree_raising", "yes"),
        *(("min_gap", value) for value in (-1e-5, np.nan, np.inf, True, None, "0")),
        ("max_bins", 1),
        ("n_jobs", 0),
    ],
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises(ValueError, match=f"^{name} must be"):
        C45Classifier(**{name: value}).fit(*colours())


def test_bad_targets_and_weights():
    X = np.arange(4.0)[:, None]
    with pytest.raises(ValueError, match="y has 2 outputs, but C45Classifier takes one"):
        C45Classifier().fit(X, np.eye(4, 2))
    with pytest.raises(ValueError, match="y has 1 missing"):
        C45Classifier().fit(X, pd.Series(["a", None, "b", "a"], dtype="category"))
    with pytest.raises(ValueError, match="sample_weight adds up to more"):
        C45Classifier().fit(X, [0, 0, 1, 1], 1e307)


def test_the_arrays_of_a_split_on_categories():
    model = C45Classifier().fit(*colours())
    tree = model.tree_
    assert model.categories_ == [("red", "unused", "blue")]
    assert (tree.children(0), tree.children_left[0], tree.children_right[0]) == ([1, 2, 3], 1, 3)
    assert (tree.levels.tolist(), tree.level_offsets.tolist()) == ([0, 1, 2], [0, 0, 1, 2, 3])
    assert tree.weighted_n_node_samples.tolist() == tree.n_node_samples.tolist() == [16, 12, 0, 4]
    assert tree.value[:, 0].tolist() == [[0.75, 0.25], [1, 0], [0.75, 0.25], [0, 1]]
    assert tree.impurity == pytest.approx([0.811278, 0, 0, 0])
    assert np.isnan([tree.threshold[0], *tree.branches.lower, *tree.branches.upper]).all()
    assert (tree.branches.unmatched, tree.branches.takes_missing.any()) == ("blend", False)


def test_the_arrays_of_a_split_on_numbers():
    tree = C45Classifier().fit([[1], [2], [8], [9]], [0, 0, 1, 1]).tree_
    assert tree.threshold.tolist() == [2, -2, -2]
    np.testing.assert_array_equal(tree.branches.lower, [np.nan, np.nan, 2])
    np.testing.assert_array_equal(tree.branches.upper, [np.nan, 2, np.inf])
    assert tree.apply([[-np.inf], [2], [np.nextafter(2, 3)], [np.inf], [np.nan]]).tolist() == [1, 1, 2, 2, 0]


def test_an_unused_level_has_a_leaf_and_an_undeclared_one_is_missing():
    model = C45Classifier().fit(*colours())
    assert model.apply(pd.DataFrame({"colour": ["blue", "unused", "new", None]})).tolist() == [3, 2, 0, 0]
    X, y = colours()
    assert C45Classifier().fit(X.astype(str), y).categories_ == [("blue", "red")]
    assert DecisionTreeClassifier().fit(X, y).categories_ == [("blue", "red")]


def test_polars_enums_and_datasets_declare_the_same(mixed):
    X, y, X_held, _ = mixed
    expected = C45Classifier().fit(X, y)

    def to_enum(series):
        return pl.from_pandas(series).cast(pl.Enum(series.cat.categories.tolist()))

    enums = pl.from_pandas(X).with_columns(to_enum(X[name]) for name in X.select_dtypes("category"))
    for arguments in [(enums, to_enum(y)), (Dataset(X, y),), (Dataset(enums, to_enum(y)),), (Dataset(X), y)]:
        model = C45Classifier().fit(*arguments)
        assert_same_tree(model.tree_, expected.tree_)
        np.testing.assert_array_equal(model.predict_proba(X_held), expected.predict_proba(X_held))


@pytest.mark.parametrize("declared", [["b", "unused", "a"], ["a", "b"], [7, 3], [3.0, 7.0], [True, False]])
def test_ties_go_to_the_first_declared_class(declared):
    X, y = np.zeros((2, 1)), pd.Series(pd.Categorical([declared[-1], declared[0]], declared))
    fitted = [C45Classifier().fit(*arguments) for arguments in [(X, y), (X, y.array), (Dataset(X, y),)]]
    for model in (*fitted, fitted[0].prune(merge_leaves=True)):
        assert model.classes_.tolist() == sorted(y)
        assert model.predict(X).tolist() == [declared[0]] * 2
        assert model.score(X, [declared[0]] * 2) == 1


@pytest.mark.parametrize("categorical", ["auto", [4]])
@pytest.mark.parametrize(
    "convert", [scipy.sparse.csr_array, scipy.sparse.csc_matrix, np.asfortranarray, pd.DataFrame]
)
def test_every_container_gives_the_same(numbers, convert, categorical):
    X, y = numbers
    expected = C45Classifier(categorical_features=categorical).fit(X, y)
    model = clone(expected).fit(convert(X), y)
    assert 4 in model.tree_.feature
    assert_same_tree(model.tree_, expected.tree_)
    np.testing.assert_array_equal(model.predict_proba(convert(X)), expected.predict_proba(X))


def test_predictions_agree_with_a_plain_walk(mixed, monkeypatch):
    monkeypatch.setattr(prediction, "STEPS_PER_BLOCK", 1 << 16)
    X, y, X_held, y_held = mixed
    model = pickle.loads(pickle.dumps(C45Classifier().fit(X, y)))
    tree, rows = model.tree_, to_numbers(X_held)
    parts = [spread_plainly(tree, row) for row in rows]
    expected = np.array([sum(share * tree.value[leaf, 0] for leaf, share in row.items()) for row in parts])
    np.testing.assert_allclose(model.predict_proba(X_held), expected, atol=1e-12)
    np.testing.assert_array_equal(tree.predict(rows), model.predict_proba(X_held))
    predicted = model.predict(X_held)
    chosen = expected[np.arange(len(rows)), model.classes_.searchsorted(predicted)]
    np.testing.assert_allclose(chosen, expected.max(axis=1), atol=1e-6)
    assert model.score(X_held, y_held) == np.mean(predicted == y_held)

    ends, paths = model.apply(X_held), model.decision_path(X_held)
    is_stopped = tree.children_left[ends] >= 0
    assert 0 < is_stopped.sum() < len(rows)
    assert np.isnan(rows[is_stopped, tree.feature[ends[is_stopped]]]).all()
    assert all(
        row == {end: 1} for row, end, stopped in zip(parts, ends, is_stopped, strict=True) if not stopped
    )
    np.testing.assert_array_equal(paths.indices[paths.indptr[1:] - 1], ends)
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.predict_proba(X_held[:0]).shape == (0, 3)


def test_smaller_copies(mixed):
    X, y, X_held, _ = mixed
    model = C45Classifier(prune=False).fit(X, y)
    path = model.cost_complexity_pruning_path(X, y)
    for options in [{"max_depth": 2}, {"max_leaf_nodes": 30}, {"ccp_alpha": path.ccp_alphas[-5]}]:
        smaller = model.prune(**options)
        assert 1 < smaller.get_n_leaves() < model.get_n_leaves()
        np.testing.assert_allclose(smaller.predict_proba(X_held).sum(axis=1), 1)
    assert model.prune(max_leaf_nodes=30).get_n_leaves() <= 30
    complete = X_held.dropna()
    np.testing.assert_array_equal(model.prune(merge_leaves=True).predict(complete), model.predict(complete))


def test_validation_rows_are_shared_where_they_miss_a_value(mixed):
    X, y, X_held, y_held = mixed
    model = C45Classifier(prune=False).fit(X, y)
    weights = np.random.default_rng(0).random(len(y_held))

    def find_errors(model):
        """By node, as a leaf."""
        tree = model.tree_
        labels, errors = model.classes_[tree._majority[:, 0]], np.zeros(tree.node_count)
        for row, label, weight in zip(to_numbers(X_held), y_held, weights, strict=True):
            for node, share in spread_plainly(tree, row).items():
                while node >= 0:
                    errors[node] += weight * share * (labels[node] != label)
                    node = tree.parent[node]
        return errors

    least = find_errors(model)
    for node in np.flatnonzero(model.tree_.children_left >= 0)[::-1]:
        least[node] = min(least[node], least[model.tree_.children(node)].sum())
    checked = model.prune(validation=(X_held, y_held, weights), scoring="accuracy")
    assert 1 < checked.get_n_leaves() < model.get_n_leaves()
    assert find_errors(checked)[checked.tree_.children_left < 0].sum() == pytest.approx(least[0])


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("weights", [None, [0, 0.3, 1, 2.7]])
def test_threads_change_no_bit(monkeypatch, missing, weights):
    monkeypatch.setattr(_threads, "MIN_CELLS_PER_THREAD", 1)
    monkeypatch.setattr(growth, "MIN_TASK_CELLS", 1)
    table = make_table(1, 12_000, [0, 3, 2, 0, 5, 300, 3], missing, weights, n_values=1000)
    X, y, weights, *_ = to_question(table, {})
    one, *others = (C45Classifier(n_jobs=n_jobs).fit(X, y, weights).tree_ for n_jobs in (1, 2, 7))
    for other in others:
        assert_same_tree(one, other)


@pytest.mark.parametrize("min_stored_rows", [1, 64])
def test_inherited_histograms_change_no_bit(monkeypatch, min_stored_rows):
    X, y, *_ = to_question(make_table(2, 12_000, [0, 2, 2, 0, 3, 0, 3], n_values=1000), {})
    X = X.assign(x3=X["x3"] // 10, x5=X["x5"].where(X["x0"] < 50))
    monkeypatch.setattr(growth, "MIN_STORED_ROWS", min_stored_rows)
    inherited = C45Classifier(prune=False).fit(X, y).tree_
    monkeypatch.setattr(growth, "MAX_HISTOGRAM_BYTES", 0)
    assert_same_tree(inherited, C45Classifier(prune=False).fit(X, y).tree_)


@pytest.mark.parametrize("max_bins", [8, 400, None])
def test_training_rows_end_where_they_were_counted(max_bins):
    generator = np.random.default_rng(0)
    X = generator.standard_normal((40_000, 3))
    y = X[:, 0] * X[:, 1] + X[:, 2] + 0.3 * generator.standard_normal(len(X)) > 0
    model = C45Classifier(max_bins=max_bins).fit(X, y)
    tree = model.tree_
    assert model.max_bins_ == max_bins
    assert np.isin(tree.threshold[tree.children_left >= 0], X).all()
    np.testing.assert_array_equal(np.ravel(model.decision_path(X).sum(axis=0)), tree.n_node_samples)


@pytest.mark.parametrize(
    ("low", "high"),
    [(1e308, 1.7e308), (-np.inf, np.inf), (-np.inf, 0), (2, np.inf), (2.0**60, 2.0**60 + 256)],
)
def test_extreme_values_are_separated(low, high):
    X, y = [[low], [low], [high], [high]], [0, 0, 1, 1]
    model = C45Classifier().fit(X, y)
    assert (model.tree_.threshold[0], model.predict(X).tolist()) == (low, y)


@pytest.mark.parametrize(("n_rows", "spread"), [(2_000_000, 1), (10_000, 1e-3), (10_000, 1e-300)])
def test_close_values_are_separated(n_rows, spread):
    X, X_held = np.random.default_rng(0).random((2, n_rows, 1)) * spread
    model = C45Classifier().fit(X, X[:, 0] > spread / 2)
    assert (model.get_n_leaves(), model.score(X, X[:, 0] > spread / 2)) == (2, 1)
    assert model.score(X_held, X_held[:, 0] > spread / 2) > 0.999


@pytest.mark.parametrize("scale", [2.0**-40, 2.0**40])
def test_the_scale_of_a_column_changes_only_its_thresholds(numbers, scale):
    X, y = numbers
    plain, scaled = (C45Classifier(prune=False).fit(X * factor, y) for factor in (1, scale))
    np.testing.assert_array_equal(scaled.tree_.feature, plain.tree_.feature)
    np.testing.assert_array_equal(scaled.predict_proba(X * scale), plain.predict_proba(X))


def test_a_cut_needs_more_than_min_gap():
    X, y = [[0], [0], [0.5], [0.5]], [0, 0, 1, 1]
    assert [C45Classifier(min_gap=gap).fit(X, y).get_n_leaves() for gap in (0.49, 0.5)] == [2, 1]


@pytest.mark.parametrize("n_common", [5e7, 5e9])
def test_a_rare_class_is_cut_off_exactly_from_any_number_of_cases(n_common):
    x = np.arange(200)
    y, counts = x >= 170, np.where(x == 0, n_common, 1)
    assert C45Classifier().fit(x[:, None], y, counts).tree_.threshold.tolist() == [169, -2, -2]
    assert C45Classifier(min_gap=1e-5).fit(x[:, None], y, counts).tree_.threshold[0] != 169


@pytest.mark.parametrize("n_rows", [2, 40])
def test_a_short_table_of_counts_gives_the_tree_of_its_cases(n_rows):
    x = np.arange(n_rows)
    y, counts = x % 20 >= min(n_rows // 2, 10), 100 + 7 * x
    counted = C45Classifier().fit(x[:, None], y, counts)
    repeated = C45Classifier().fit(x.repeat(counts)[:, None], y.repeat(counts))
    assert counted.score(x[:, None], y) == 1
    np.testing.assert_array_equal(counted.tree_.threshold, repeated.tree_.threshold)
    assert C45Classifier(min_gap=1e-5).fit(x[:, None], y, counts).get_n_leaves() == 1


@pytest.mark.parametrize("weight", [0.5, 1 / 1500, 5e-324])
def test_small_equal_weights_change_nothing(numbers, weight):
    assert_same_tree(C45Classifier().fit(*numbers, weight).tree_, C45Classifier().fit(*numbers).tree_)


def test_weights_are_cases_unless_they_average_less_than_one(numbers):
    counts = np.random.default_rng(0).choice([0, 0, 0, 0, 1, 3], 1500)
    assert C45Classifier().fit(*numbers, counts).tree_.weighted_n_node_samples[0] == counts.sum()
    shares, smaller = (C45Classifier().fit(*numbers, counts / total).tree_ for total in (4, counts.sum()))
    assert shares.weighted_n_node_samples[0] == pytest.approx(np.count_nonzero(counts))
    assert shares.node_count > 1
    np.testing.assert_array_equal(shares.threshold, smaller.threshold)


@pytest.mark.parametrize(("ensemble", "least_gain"), [(AdaBoostClassifier, 0.1), (BaggingClassifier, 0.04)])
def test_an_ensemble_beats_one_tree(ensemble, least_gain):
    X, y = make_hastie_10_2(3000, random_state=0)
    one, many = C45Classifier(), ensemble(C45Classifier(), n_estimators=50, random_state=0)
    scores = [model.fit(X[:600], y[:600]).score(X[600:], y[600:]) for model in (one, many)]
    assert scores[1] > scores[0] + least_gain
    assert [tree.get_n_leaves() > 1 for tree in many.estimators_] == [True] * 50


def test_tables_with_nothing_to_split():
    X = pd.DataFrame({"gaps": np.nan, "same": 1, "text": pd.Categorical([None] * 8, [])})
    assert C45Classifier().fit(X, [0, 1] * 4).predict_proba(X[:1]).tolist() == [[0.5, 0.5]]
    assert C45Classifier().fit([[1]], ["a"]).predict_proba([[np.nan]]).tolist() == [[1]]
    assert C45Classifier().fit([[1], [2]], [0, 1], [1e-9, 3e-9]).predict([[1]]).tolist() == [1]
    assert C45Classifier(min_cases=10**400).fit(*colours()).get_n_leaves() == 1


def test_three_thousand_levels():
    levels = np.arange(3000).repeat(6)
    with pytest.warns(UserWarning, match="'x0' won a split"):
        model = C45Classifier(categorical_features=[0]).fit(levels[:, None], levels % 7)
    assert (model.get_n_leaves(), model.score(levels[:, None], levels % 7)) == (3000, 1)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_tree_of_depth_2399(n_jobs):
    x = np.arange(2400).repeat(30)
    model = C45Classifier(n_jobs=n_jobs).fit(x[:, None], x % 2)
    assert (model.get_depth(), model.score(x[:, None], x % 2)) == (2399, 1)
    copied = pickle.loads(pickle.dumps(model.prune(max_depth=2398)))
    np.testing.assert_allclose(copied.predict_proba([[np.nan]]), [[0.5, 0.5]])


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_fit(monkeypatch, n_jobs):
    x = np.arange(30_000).repeat(30)  # Minutes of work.
    timer, build = threading.Timer(0.05, _thread.interrupt_main), growth._build
    monkeypatch.setattr(growth, "_build", lambda *arguments: (timer.start(), build(*arguments)))
    model = C45Classifier(n_jobs=n_jobs)
    with pytest.raises(KeyboardInterrupt):
        model.fit(x[:, None], x % 2)
    assert not hasattr(model, "tree_")


def test_without_scikit_learn_pandas_or_scipy(numbers):
    code = """if True:
        import pickle, sys
        sys.modules.update(sklearn=None, scipy=None, pandas=None, pyarrow=None)
        from fasttree import C45Classifier
        X, y = pickle.load(sys.stdin.buffer)
        model = C45Classifier().set_params(prune=False)
        assert repr(model) == "C45Classifier(prune=False)"
        model = model.fit(X, y).prune(max_depth=3)
        pickle.dump((model, model.score(X, y), model.get_params()), sys.stdout.buffer)
    """
    result = subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps(numbers), capture_output=True, check=True
    )
    model, score, parameters = pickle.loads(result.stdout)
    expected = C45Classifier(prune=False).fit(*numbers).prune(max_depth=3)
    assert_same_tree(model.tree_, expected.tree_)
    assert (score, parameters) == (expected.score(*numbers), expected.get_params())


def test_the_text_shows_empty_branches_and_says_how_missing_values_go():
    X = pd.DataFrame({"road": pd.Categorical(["wet"] * 3 + ["dry"] * 3, categories=["wet", "icy", "dry"])})
    y = pd.Categorical(["skid"] * 3 + ["safe"] * 3, categories=["skid", "safe"])
    assert export_text(C45Classifier().fit(X, y)).splitlines() == [
        "if road == 'wet':",
        "    class = skid  (3 rows, probability 1.000)",
        "elif road == 'icy':",
        "    class = skid  (0 rows, probability 0.500)",
        "elif road == 'dry':",
        "    class = safe  (3 rows, probability 1.000)",
        "# A row that meets none of a split's conditions takes all its branches, by their weights.",
    ]
