import _thread
import io
import itertools
import pickle
import sys
import threading
import time
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse
from explained import brute_force, listed
from export_cases import CASES, load_case, read_cells
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fasttree as ft
from fasttree._explanation import contributions, shapley
from fasttree._export.subject import read_trees
from fasttree._forest.member import Member
from fasttree._kernels.isa.dispatch import available_isas, default_isa, use_isa

# shap sets up its colours with calls that matplotlib means to drop.
pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning:shap")


def check_sums(model, X, tolerance=1e-12):
    found = model.explain(X, method="shap")
    expected = getattr(model, "predict_proba", model.predict)(X)
    parts = (expected, found.prediction, found.baseline, found.contributions)
    for wanted, predicted, baseline, changes in zip(*map(listed, parts), strict=True):
        assert_array_equal(predicted, wanted, strict=True)
        assert_allclose(baseline + changes.sum(axis=1), wanted, rtol=0, atol=tolerance, strict=True)
    return found


def check_by_brute_force(model, X, rows):
    found, trees, cells = check_sums(model, X), read_trees(model, "test"), read_cells(model, X)
    changes, baselines = np.stack(listed(found.contributions), axis=2), np.stack(listed(found.baseline))
    for row in rows:
        baseline, values = brute_force(trees, cells[row])
        assert_allclose(changes[row].reshape(values.shape), values, rtol=0, atol=1e-12)
        assert_allclose(baselines.reshape(baseline.shape), baseline, rtol=0, atol=1e-12)


@pytest.mark.parametrize("name", CASES)
def test_every_kind_of_model_agrees_with_brute_force(name):
    case = load_case(name)
    rows = np.random.default_rng(0).choice(len(case.rows), 1 if name in ("chain", "many_levels") else 4)
    check_by_brute_force(case.model, case.X, rows)


@settings(max_examples=40)
@given(
    st.integers(0, 2**32),
    st.sampled_from(
        [
            ft.C45Classifier(prune=False),
            ft.ID3Classifier(),
            ft.DecisionTreeRegressor(criterion="absolute_error"),
            ft.DecisionTreeClassifier(numeric_split="multiway", categorical_split="multiway"),
            ft.DecisionTreeClassifier(numeric_split="interval"),
            ft.ExtraTreesRegressor(2, random_state=0),
        ]
    ),
)
def test_random_tables_agree_with_brute_force(seed, model):
    rng = np.random.default_rng(seed)
    X = np.where(rng.random((70, 4)) < rng.random() / 2, np.nan, rng.integers(6, size=(70, 4)))
    X[60:, 0] += 3  # Some are categories that training lacks.
    y = np.nansum(X[:60, :3], axis=1) // 4
    model.set_params(categorical_features=[0]).fit(X[:60], y, rng.random(60) * 3)
    check_by_brute_force(model, X, range(58, 70, 2))


def test_a_tree_worked_by_hand():
    X, y = [[0, 0, 5], [0, 1, 5], [1, 0, 5], [1, 1, 5]], [0, 2, 10, 20]
    found = ft.DecisionTreeRegressor().fit(X, y).explain(X, method="shap")
    assert (found.baseline, found.method) == (8, "shap")
    assert_allclose(found.contributions, [[-6, -2, 0], [-8, 2, 0], [6, -4, 0], [8, 4, 0]], atol=1e-14)
    assert_allclose(found.importances, [7, 3, 0])
    assert str(found[3]).endswith(
        "SHAP values:\n   8.000  baseline\n  +8.000  x0 is 1\n  +4.000  x1 is 1\n  20.000  prediction"
    )


def test_the_baseline_is_the_mean_of_the_leaves_where_the_root_is_not():
    X = np.random.default_rng(0).normal(size=(80, 3))
    model = ft.DecisionTreeRegressor(criterion="absolute_error", max_depth=3).fit(X, np.exp(2 * X[:, 0]))
    assert check_sums(model, X).baseline == pytest.approx(model.predict(X).mean())
    assert model.tree_.value[0, 0, 0] < model.predict(X).mean() - 1


@pytest.mark.parametrize("honest", [False, True])
@pytest.mark.parametrize("is_custom", [False, True])
def test_values_that_are_no_means_of_the_children_agree_with_brute_force(honest, is_custom):
    def gain(left, right):
        return left[0] * right[0] * (left[1] / left[0] - right[1] / right[0]) ** 2 / (left[0] + right[0])

    X = np.random.default_rng(4).normal(size=(200, 4))
    y, criterion = X[:, 0] * X[:, 1] + X[:, 2], "squared_error"
    if is_custom:
        y = np.column_stack([np.ones(200), y])
        criterion = ft.Criterion(gain, lambda sums: np.array([np.tanh(sums[1] / sums[0]), np.log(sums[0])]))
    model = ft.RandomForestRegressor(3, criterion=criterion, honest=honest, max_depth=6, random_state=0)
    check_by_brute_force(model.fit(X, y), X, range(3))


@pytest.mark.parametrize("n_classes", [0, 2, 7])
@pytest.mark.parametrize("is_forest", [False, True])
def test_numeric_models_agree_with_the_shap_package(n_classes, is_forest):
    shap, rng = pytest.importorskip("shap"), np.random.default_rng(1)
    X = rng.integers(50, size=(600, 30)).astype(float)
    y = np.sin(X / 9) @ rng.normal(size=30)
    X[rng.random(X.shape) < 0.05] = np.nan
    kind = ("RandomForest" if is_forest else "DecisionTree") + ("Classifier" if n_classes else "Regressor")
    model = getattr(ft, kind)(random_state=0, **{"n_estimators": 5} if is_forest else {})
    model.fit(X, y.argsort().argsort() * n_classes // len(y) if n_classes else y, rng.random(600) + 0.1)
    found, explainer = check_sums(model, X[:70]), shap.TreeExplainer(model.to_sklearn())
    assert_allclose(found.contributions, explainer.shap_values(X[:70]), rtol=0, atol=1e-10)
    assert_allclose(found.baseline, np.squeeze(explainer.expected_value), rtol=0, atol=1e-10)


def fit_chain(n_columns, weights=None):
    """Row i has a 1 in column i, and the last has none. Each split peels off one row."""
    X, y = np.eye(n_columns + 1, n_columns), np.append(1 + np.arange(n_columns) / n_columns, 0)
    y[:-1] *= np.where(np.arange(n_columns) % 2, 1, -1)
    model = ft.DecisionTreeRegressor().fit(X, y, weights)
    assert model.get_depth() == n_columns
    return model, X


@pytest.mark.parametrize("spread", [0, 8])
def test_a_path_through_a_thousand_columns_adds_up(spread):
    rng = np.random.default_rng(2)
    model, X = fit_chain(1000, 10 ** rng.uniform(-spread, 0, 1001))
    rows = np.vstack([X[::100], np.ones(1000), rng.random((4, 1000)) < [[0.01], [0.1], [0.5], [0.9]]])
    check_sums(model, rows, 1e-11)


def test_a_path_of_a_thousand_tests_of_few_columns_agrees_with_brute_force():
    steps = np.arange(1200.0)
    X = np.where(steps[:, None] // 400 == np.arange(3), steps[:, None] + 1, 0)
    model = ft.DecisionTreeClassifier().fit(X, steps % 2)
    assert model.get_depth() >= 1000
    check_by_brute_force(model, np.vstack([X[::50], [[200, 600.5, 1001], [3, 0, 1100]]]), [5, -2, -1])


def test_fewer_points_than_are_exact_agree_with_whole_numbers():
    """On a chain, a leaf's term is a polynomial with rational coefficients, which is integrated as such."""
    model, _ = fit_chain(n := 150)
    tree, row = model.tree_, (np.arange(n) % 7 == 0).astype(float)
    wanted, exact = int(tree.feature[0]), Fraction(0)
    products = {0: (np.array([Fraction(1)]), None)}  # Over the other columns, and the wanted one's change.
    for node in range(1, tree.node_count):
        parent, (product, change) = tree.parent[node], products[tree.parent[node]]
        share = Fraction(int(tree.n_node_samples[node]), int(tree.n_node_samples[parent]))
        taken = int((row[tree.feature[parent]] > 0.5) == (node != parent + 1))
        if parent:
            product = np.append(product * share, 0) + np.append(0, product * (taken - share))
        products[node] = product, change if parent else taken - share
        if tree.is_leaf[node]:
            integral = sum(term / (power + 1) for power, term in enumerate(product))
            exact += Fraction(tree.value[node, 0, 0]) * products[node][1] * integral
    assert len(shapley._place_points(n)[0]) < n / 2
    assert model.explain([row], "shap").contributions[0, wanted] == pytest.approx(float(exact), abs=1e-14)


@pytest.mark.parametrize("name", ["c45_gaps", "forest", "forest_two_classes", "forest_bands"])
def test_threads_other_rows_and_the_instruction_set_change_no_bit(name, monkeypatch):
    monkeypatch.setattr(shapley, "GROUP_NODES", 50)
    case = load_case(name)
    model = pickle.loads(pickle.dumps(case.model))
    alone = model.explain(case.X, "shap")
    monkeypatch.setattr(shapley, "count_threads", lambda *_: 4)
    monkeypatch.setattr(shapley, "TASKS_PER_THREAD", 5)
    try:
        for isa, rows in itertools.product(available_isas(), [slice(None), slice(3, 4), slice(9, 150)]):
            use_isa(isa)
            shared = model.explain(case.X[rows], "shap")
            assert_array_equal(shared.contributions, alone.contributions[rows])
            assert_array_equal(shared.baseline, alone.baseline)
    finally:
        use_isa(default_isa())


@pytest.mark.parametrize("n_kept", [0, 2, 6])
def test_trees_are_prepared_once_as_far_as_there_is_room(n_kept, monkeypatch):
    monkeypatch.setattr(shapley, "GROUP_NODES", 1)
    case = load_case("forest")
    first, second = (pickle.loads(pickle.dumps(case.model)) for _ in range(2))
    expected = first.explain(case.X, "shap")
    room = sum(group.n_bytes for group in shapley._CACHE[first._forest][:n_kept])
    monkeypatch.setattr(contributions, "MAX_CACHED_BYTES", room)
    unpacked, unpack = [], Member.restore_nodes
    monkeypatch.setattr(Member, "restore_nodes", lambda member: unpacked.append(1) or unpack(member))
    for rows in (slice(None), slice(1)):
        assert_array_equal(second.explain(case.X[rows], "shap").contributions, expected.contributions[rows])
    assert len(unpacked) == 6 + (6 - n_kept)


@pytest.mark.parametrize("name", ["cart", "c45", "forest", "outputs", "regressor", "leaf"])
def test_no_rows(name):
    case = load_case(name)
    found = check_sums(case.model, case.X.head(0))
    assert (list(found), found.importances.any()) == ([], False)


def test_memory_is_little_more_than_the_answer():
    X = np.random.default_rng(3).normal(size=(200_000, 10)).astype(np.float32)
    model = ft.RandomForestClassifier(3, max_depth=3, n_jobs=2).fit(X[:500], X[:500].sum(axis=1) > 0)
    tracemalloc.start()
    found = model.explain(X, "shap")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * (found.contributions.nbytes + found.prediction.nbytes + X.nbytes)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_it(n_jobs, monkeypatch):
    """Uninterrupted, it would take many minutes."""
    model, X = fit_chain(600)
    rows, started, explain_rows = (
        scipy.sparse.csr_array((5_000, 600)),
        threading.Event(),
        shapley._explain_rows,
    )
    monkeypatch.setattr(shapley, "_place_points", lambda _: (np.full(10**5, 0.5), np.full(10**5, 1e-5)))
    monkeypatch.setattr(shapley, "_explain_rows", lambda *given: started.set() or explain_rows(*given))
    threading.Thread(target=lambda: (started.wait(), time.sleep(0.05), _thread.interrupt_main())).start()
    with pytest.raises(KeyboardInterrupt):
        model.set_params(n_jobs=n_jobs).explain(rows, "shap")
    monkeypatch.undo()
    check_sums(model, X[:2])


@pytest.mark.parametrize(
    ("progress", "is_terminal", "is_shown"),
    [(True, False, True), (False, True, False), (None, True, True), (None, False, False)],
)
def test_the_progress_bar(progress, is_terminal, is_shown, monkeypatch):
    monkeypatch.setattr(shapley, "PROGRESS_DELAY_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", type("Screen", (io.StringIO,), {"isatty": lambda _: is_terminal})())
    case = load_case("forest")
    case.model.explain(case.X[:100], "shap", progress=progress)
    assert ("Explaining" in sys.stderr.getvalue()) == is_shown
    assert ("100/100" in sys.stderr.getvalue()) or not progress


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("cart", {"method": "SHAP"}, "method must be 'path' or 'shap'"),
        ("cart", {"progress": "yes"}, "progress must be"),
        ("cart", {"focus": "middle"}, "focus"),
        ("regressor", {"focus": 1}, "focus"),
        ("outputs", {"focus": "low"}, "focus"),
    ],
)
def test_bad_arguments_are_named(name, options, message):
    case = load_case(name)
    with pytest.raises(ValueError, match=message):
        case.model.explain(case.X, **options)
