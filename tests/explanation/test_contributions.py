import gc
import pickle
import weakref

import numpy as np
import pytest
import scipy.sparse
from explained import choose_children, listed
from export_cases import CASES, load_case
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fasttree as ft
from fasttree._explanation import contributions
from fasttree._export.subject import read_trees
from fasttree._forest.member import Member
from fasttree._tree import prediction


def walk(tree, row):
    """From the root down, where the kernel climbs."""
    sums, stack = np.zeros((len(row), *tree.value.shape[1:])), [(0, 1)]
    while stack:
        node, share = stack.pop()
        if tree.children_left[node] >= 0:
            for child, part in choose_children(tree, node, row[tree.feature[node]]):
                sums[tree.feature[node]] += share * part * (tree.value[child] - tree.value[node])
                stack.append((child, share * part))
    return sums


def check_sums(model, X):
    found = model.explain(X)
    expected = getattr(model, "predict_proba", model.predict)(X)
    parts = (expected, found.prediction, found.baseline, found.contributions)
    for wanted, predicted, baseline, changes in zip(*map(listed, parts), strict=True):
        assert_array_equal(predicted, wanted, strict=True)
        assert_allclose(baseline + changes.sum(axis=1), wanted, atol=1e-12, strict=True)
    return found


@pytest.mark.parametrize("name", CASES)
def test_contributions_add_up_and_go_to_the_tested_columns(name):
    case = load_case(name)
    found, trees = check_sums(case.model, case.X), read_trees(case.model, "test")
    rows = np.random.default_rng(0).choice(len(found), 3 if name in ("chain", "many_levels") else 40)
    expected = np.array([np.mean([walk(tree, row) for tree in trees], axis=0) for row in case.cells[rows]])
    changes = np.stack(listed(found.contributions), axis=2)[rows]
    assert_allclose(changes.reshape(expected.shape), expected, atol=1e-12)


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.sampled_from([ft.C45Classifier, ft.ID3Classifier, ft.DecisionTreeRegressor]))
def test_random_tables_add_up(seed, kind):
    rng = np.random.default_rng(seed)
    X = np.where(rng.random((120, 4)) < rng.random() / 2, np.nan, rng.integers(6, size=(120, 4)))
    y = np.nansum(X[:60, :2], axis=1) // 3
    check_sums(kind(categorical_features=[0]).fit(X[:60], y, rng.random(60) * 3), X)


def test_a_tree_worked_by_hand():
    X, y = [[0, 0, 5], [0, 1, 5], [1, 0, 5], [1, 1, 5]], [0, 2, 10, 20]
    found = ft.DecisionTreeRegressor().fit(X, y).explain(X)
    assert found.baseline == 8
    assert found.contributions.tolist() == [[-7, -1, 0], [-7, 1, 0], [7, -5, 0], [7, 5, 0]]
    assert found.feature_names == ["x0", "x1", "x2"]


def test_medians_add_up_though_a_split_is_not_the_mean_of_its_children():
    model = ft.RandomForestRegressor(3, criterion="absolute_error", random_state=0)
    X = np.random.default_rng(0).normal(size=(80, 3))
    check_sums(model.fit(X, np.exp(X[:, 0])), X)


@pytest.mark.parametrize("name", ["c45_gaps", "forest"])
def test_threads_and_blocks_change_no_bit(name, monkeypatch):
    case = load_case(name)
    alone = case.model.explain(case.X)
    monkeypatch.setattr(contributions, "ROWS_PER_TASK", 37)
    monkeypatch.setattr(contributions, "count_threads", lambda *_: 4)
    monkeypatch.setattr(prediction, "STEPS_PER_BLOCK", 500)
    shared = case.model.explain(case.X)
    assert_array_equal(shared.contributions, alone.contributions)
    assert_array_equal(shared.baseline, alone.baseline)


@pytest.mark.parametrize("n_kept", [0, 2, 6])
def test_a_forest_is_unpacked_once_as_far_as_there_is_room(n_kept, monkeypatch):
    case = load_case("forest")
    model, expected = pickle.loads(saved := pickle.dumps(case.model)), case.model.explain(case.X)
    room = sum(tree.n_bytes for tree in contributions._CACHE[case.model._forest][:n_kept])
    monkeypatch.setattr(contributions, "MAX_CACHED_BYTES", room)
    unpacked, unpack = [], Member.restore_nodes
    monkeypatch.setattr(Member, "restore_nodes", lambda member: unpacked.append(1) or unpack(member))
    for rows in (slice(None), slice(1), slice(None)):
        found = model.explain(case.X[rows])
        assert_array_equal(found.contributions, expected.contributions[rows])
        assert_array_equal(found.baseline, expected.baseline)
    assert len(unpacked) == 6 + 2 * (6 - n_kept)
    assert len(pickle.dumps(case.model)) == len(saved)


def test_what_is_kept_follows_a_refit_and_goes_with_the_forest():
    X = np.random.default_rng(0).normal(size=(50, 3))
    model = ft.RandomForestRegressor(2, warm_start=True, random_state=0).fit(X, X[:, 0])
    check_sums(model, X)
    values = weakref.ref(contributions._CACHE[model._forest][0].value)
    check_sums(model.set_params(n_estimators=4).fit(X, X[:, 1]), X)
    gc.collect()
    assert values() is None


@pytest.mark.parametrize("kind", [ft.C45Classifier, ft.RandomForestClassifier])
def test_sparse_rows_are_explained_as_dense_ones(kind):
    X = np.random.default_rng(1).choice([0, 0, 1, 2, np.nan], (90, 4))
    model = kind(categorical_features=[1]).fit(X, np.nansum(X, axis=1) > 2)
    X[0, 1] = 7
    dense, sparse = model.explain(X), model.explain(scipy.sparse.coo_array(X))
    assert_array_equal(sparse.contributions, dense.contributions)
    assert (str(sparse), sparse[0].values["x1"]) == (str(dense), "7")


@pytest.mark.parametrize("name", ["cart", "c45", "forest", "outputs", "regressor"])
def test_no_rows(name):
    case = load_case(name)
    assert list(check_sums(case.model, case.X.head(0))) == []


def test_bad_input_is_refused_as_in_predict():
    with pytest.raises(ValueError, match="not fitted"):
        ft.RandomForestRegressor().explain([[1]])
    case = load_case("cart")
    with pytest.raises(ValueError, match=r"lacks columns.*'job'"):
        case.model.explain(case.X.drop("job"))
