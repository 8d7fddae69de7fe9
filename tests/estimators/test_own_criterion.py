"""A caller's Criterion, held against the built-in squared error and against brute force."""

import copy
import ctypes
import itertools
import math
import pickle
import subprocess
import sys

import numba
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.base import clone

import fasttree
from fasttree import Criterion, DecisionTreeRegressor, ExtraTreesRegressor, RandomForestRegressor, engine
from fasttree.engine._from_c import GAIN, VALUE


def squares(left, right):
    return (
        left[1] ** 2 / left[0] + right[1] ** 2 / right[0] - (left[1] + right[1]) ** 2 / (left[0] + right[0])
    )


def mean(sums):
    return sums[1] / sums[0]


def effect_gain(left, right):
    """Of the sums [treated, their outcomes, controls, theirs]. It is not the same with its sides swapped."""
    if min(left[0], left[2], right[0], right[2]) < 3:
        return np.nan
    gap = left[1] / left[0] - left[3] / left[2] - right[1] / right[0] + right[3] / right[2]
    return gap**2 * (left[0] + left[2]) * (right[0] + right[2]) / (left.sum() + 2 * right.sum())


def even_effect_gain(left, right):
    if min(left[0], left[2], right[0], right[2]) < 3:
        return np.nan
    gap = left[1] / left[0] - left[3] / left[2] - right[1] / right[0] + right[3] / right[2]
    return gap**2 / (1 / left[0] + 1 / left[2] + 1 / right[0] + 1 / right[2])


def effect(sums):
    return sums[1] / sums[0] - sums[3] / sums[2]


def arms(sums):
    return sums[1] / sums[0], sums[3] / sums[2], 1


SQUARES, EFFECT, ARMS = (
    Criterion(squares, mean),
    Criterion(even_effect_gain, effect),
    Criterion(effect_gain, arms),
)


def with_ones(y):
    return np.column_stack([np.ones(len(y)), y])


def by_arm(is_treated, y):
    return np.column_stack([is_treated, is_treated * y, ~is_treated, ~is_treated * y])


def make_table(n_rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["a", "b", "c"])
    many, few, X["count"] = (rng.integers(0, n, n_rows) for n in (40, 6, 9))
    y = X["a"] * X["b"] + np.sin(many) + few % 2 + rng.normal(size=n_rows)
    X["many"], X["few"] = pd.Categorical(many), pd.Categorical(few)
    return X.mask(rng.random(X.shape) < [0.1, 0, 0, 0, 0.05, 0]), y.to_numpy()


def make_trial(n_rows=1500):
    X, y = make_table(n_rows)
    is_treated = np.random.default_rng(1).random(n_rows) < 0.5
    return X, by_arm(is_treated, np.abs(y + 2 * is_treated * (X["c"] > 0).to_numpy()))


def assert_same_tree(found, expected):
    for name in ("feature", "upper", "takes_missing", "levels", "n_node_samples"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name), name)
    np.testing.assert_allclose(found.value, expected.value, rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(found.weighted_n_node_samples, expected.weighted_n_node_samples)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"min_samples_leaf": 7, "max_bins": 32},
        {"max_leaf_nodes": 40},
        {"ccp_alpha": 0.005},
        {"min_impurity_decrease": 0.002, "min_weight_fraction_leaf": 0.01},
        {"splitter": "random", "random_state": 0},
        {"max_features": 2, "random_state": 0},
        {"monotonic_cst": {"b": 1, "a": -1}},
        {"category_penalty": 0},
        {"categorical_split": "one_vs_rest"},
    ],
    ids=str,
)
def test_squared_error_gives_the_built_in_tree(options, is_weighted):
    X, y = make_table()
    weights = np.random.default_rng(2).integers(0, 5, len(y)) / 3 if is_weighted else None
    built_in = DecisionTreeRegressor(**options).fit(X, y, weights)
    own = DecisionTreeRegressor(criterion=SQUARES, **options).fit(X, with_ones(y), weights)
    assert_same_tree(own.tree_, built_in.tree_)
    np.testing.assert_allclose(own.feature_importances_, built_in.feature_importances_, atol=1e-8)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("change", [np.round, np.sign, lambda y: y * 1e-30, lambda y: y * 1e30])
def test_ties_and_scales_do_not_part_it_from_the_built_in_tree(change, seed):
    X, y = make_table(400, seed)
    own = DecisionTreeRegressor(criterion=SQUARES).fit(X, with_ones(change(y)))
    assert_same_tree(own.tree_, DecisionTreeRegressor().fit(X, change(y)).tree_)


def test_a_huge_statistic_does_not_round_the_others_away():
    X, y = make_table()
    y = np.where(X["c"] > 2, 1e15, y)
    own = DecisionTreeRegressor(criterion=SQUARES, max_depth=6).fit(X, with_ones(y))
    np.testing.assert_allclose(own.predict(X), DecisionTreeRegressor(max_depth=6).fit(X, y).predict(X))


@pytest.mark.parametrize("forest", [RandomForestRegressor, ExtraTreesRegressor])
@pytest.mark.parametrize(
    "options", [{}, {"min_samples_leaf": 5, "max_features": 3}, {"honest": True}], ids=str
)
def test_squared_error_gives_the_built_in_forest(forest, options):
    X, y = make_table()
    own = forest(3, criterion=SQUARES, random_state=0, **options).fit(X, with_ones(y))
    for found, expected in zip(own, forest(3, random_state=0, **options).fit(X, y), strict=True):
        assert_same_tree(found.tree_, expected.tree_)


def test_a_full_tree_has_the_built_in_impurities_and_pruning_path():
    X, y = make_table(300)
    own, built_in = DecisionTreeRegressor(criterion=SQUARES), DecisionTreeRegressor()
    impurities = own.fit(X, with_ones(y)).tree_.impurity
    np.testing.assert_allclose(impurities, built_in.fit(X, y).tree_.impurity, rtol=1e-6, atol=1e-12)
    alphas = own.cost_complexity_pruning_path(X, with_ones(y)).ccp_alphas
    np.testing.assert_allclose(alphas, built_in.cost_complexity_pruning_path(X, y).ccp_alphas, rtol=1e-5)


def test_sparse_tables_and_datasets():
    rng = np.random.default_rng(0)
    X = scipy.sparse.random(600, 300, density=0.03, format="csr", random_state=0)
    y = X @ rng.normal(size=300)
    expected = DecisionTreeRegressor(max_depth=8).fit(X, y).tree_
    own = DecisionTreeRegressor(criterion=SQUARES, max_depth=8)
    assert_same_tree(own.fit(X, with_ones(y)).tree_, expected)
    assert_same_tree(own.fit(fasttree.Dataset(X, with_ones(y), max_bins=None)).tree_, expected)


def list_divisions(x):
    """Every mask of the rows that a threshold can send left."""
    for value in np.unique(x[~np.isnan(x)]):
        yield x <= value
        if np.isnan(x).any():
            yield (x <= value) | np.isnan(x)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_every_node_has_the_best_split_and_the_value_of_its_sums(is_weighted):
    X, statistics = make_trial(400)
    X, weights = X[["a", "c", "count"]].to_numpy(), np.linspace(0.5, 2, 400) if is_weighted else np.ones(400)
    model = DecisionTreeRegressor(criterion=ARMS, max_depth=4, min_samples_leaf=10)
    tree = model.fit(X, statistics, weights if is_weighted else None).tree_
    reaches, costs = model.decision_path(X).toarray().T > 0, tree.impurity * tree.weighted_n_node_samples
    assert model.n_outputs_ == 3
    assert model.predict(X).shape == (400, 3)
    for node, rows in enumerate(reaches):
        own = (statistics * weights[:, None])[rows]
        np.testing.assert_allclose(tree.value[node, :, 0], arms(own.sum(axis=0)))
        if not tree.is_leaf[node]:
            masks = [mask for x in X[rows].T for mask in list_divisions(x) if 10 <= mask.sum() <= len(x) - 10]
            best = np.nanmax([effect_gain(own[mask].sum(axis=0), own[~mask].sum(axis=0)) for mask in masks])
            left, right = reaches[node + 1][rows], tree.children_right[node]
            assert effect_gain(own[left].sum(axis=0), own[~left].sum(axis=0)) == pytest.approx(best)
            assert costs[node] - costs[node + 1] - costs[right] == pytest.approx(best)


@pytest.mark.parametrize("seed", range(5))
def test_few_categories_get_the_best_of_all_subsets(seed):
    rng = np.random.default_rng(seed)
    codes, statistics = rng.integers(0, 8, 200), by_arm(rng.random(200) < 0.5, rng.normal(size=200))
    model = DecisionTreeRegressor(criterion=EFFECT, max_depth=1, categorical_features=[0], category_penalty=0)
    tree = model.fit(codes[:, None], statistics).tree_
    masks = (np.array(sides)[codes] for sides in itertools.product([False, True], repeat=8))
    best = np.nanmax([even_effect_gain(statistics[m].sum(axis=0), statistics[~m].sum(axis=0)) for m in masks])
    assert tree.impurity[0] * 200 == pytest.approx(best)


def choose_arm(sums):
    return 1.0 if sums[1] / sums[0] > sums[3] / sums[2] else 0.0


@pytest.mark.parametrize("criterion", [EFFECT, Criterion(even_effect_gain, choose_arm)], ids=repr)
def test_many_categories_are_ordered_by_what_the_value_measures(criterion):
    rng = np.random.default_rng(0)
    codes, is_treated = rng.integers(0, 60, 12_000), rng.random(12_000) < 0.5
    effects, levels = rng.choice([-1.0, 1.0], 60), rng.normal(size=60)
    y = levels[codes] + is_treated * effects[codes] + rng.normal(size=len(codes)) / 2
    model = DecisionTreeRegressor(criterion=criterion, max_depth=1, categorical_features=[0])
    leaves = model.fit(codes[:, None], by_arm(is_treated, y)).apply(np.arange(60)[:, None])
    assert abs(np.corrcoef(leaves, effects)[0, 1]) == pytest.approx(1)


def test_categories_that_move_the_outcome_but_not_the_effect_pay_the_penalty():
    rng = np.random.default_rng(0)
    X, is_treated = np.column_stack([rng.integers(0, 300, 6000), rng.random(6000)]), rng.random(6000) < 0.5
    y = rng.normal(size=300)[X[:, 0].astype(int)] + 0.6 * is_treated * (X[:, 1] > 0.5) + rng.normal(size=6000)
    for penalty, column in ((0, 0), (1, 1)):
        model = DecisionTreeRegressor(
            criterion=EFFECT, max_depth=1, categorical_features=[0], category_penalty=penalty
        )
        assert model.fit(X, by_arm(is_treated, y)).tree_.feature[0] == column


def test_threads_do_not_change_a_bit():
    X, statistics = make_trial(40_000)
    one, four = (
        DecisionTreeRegressor(criterion=ARMS, max_depth=5, max_bins=255, n_jobs=n).fit(X, statistics).tree_
        for n in (1, 4)
    )
    for name in ("feature", "upper", "levels", "value", "impurity"):
        np.testing.assert_array_equal(getattr(one, name), getattr(four, name))


def test_the_engine_takes_one():
    X, y = make_table()
    bins, leaves = engine.Bins(X), np.empty(len(y), np.int64)
    tree = engine.grow(bins, with_ones(y), criterion=SQUARES, rows=np.arange(900) // 2, leaves=leaves)
    assert engine.Criterion is Criterion
    assert_same_tree(tree, engine.grow(bins, y, rows=np.arange(900) // 2))
    np.testing.assert_allclose(tree.value[leaves[:450], 0, 0], y[:450])
    assert pickle.loads(pickle.dumps(tree)).to_estimator().criterion == "custom"
    with pytest.raises(ValueError, match="only in DecisionTreeRegressor"):
        engine.best_split(bins, with_ones(y), criterion=SQUARES)


@pytest.fixture(scope="module", params=["tree", "forest"])
def fitted(request):
    X, statistics = make_trial()
    if request.param == "tree":
        return DecisionTreeRegressor(criterion=ARMS, max_depth=4).fit(X, statistics), X
    return RandomForestRegressor(4, criterion=ARMS, max_depth=4, honest=True).fit(X, statistics), X


def test_a_saved_model_predicts_without_the_functions(fitted, tmp_path):
    model, X = fitted
    model.save(tmp_path / "model.ftree")
    (tmp_path / "model.pickle").write_bytes(pickle.dumps(model))
    X.to_pickle(tmp_path / "X.pickle")
    code = """if True:
        import pickle, sys, fasttree, numpy
        sys.modules["numba"] = None
        X, pickled = (pickle.load(open(f"{sys.argv[1]}/{name}.pickle", "rb")) for name in ("X", "model"))
        models = pickled, fasttree.load(f"{sys.argv[1]}/model.ftree")
        numpy.save(f"{sys.argv[1]}/predicted.npy", [model.predict(X) for model in models])
    """
    assert b"effect_gain" not in pickle.dumps(model)
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "predicted.npy"), [model.predict(X)] * 2)


def test_a_loaded_model_needs_the_functions_only_to_be_fitted_again(fitted, tmp_path):
    (model, X), statistics = fitted, make_trial()[1]
    model.save(tmp_path / "model.ftree")
    loaded = fasttree.load(tmp_path / "model.ftree")
    np.testing.assert_array_equal(loaded.feature_importances_, model.feature_importances_)
    loaded.save(tmp_path / "again.ftree")
    assert (tmp_path / "again.ftree").read_bytes() == (tmp_path / "model.ftree").read_bytes()
    with pytest.raises(ValueError, match="set criterion to a Criterion"):
        loaded.fit(X, statistics)
    assert loaded.set_params(criterion=EFFECT).fit(X, statistics).n_outputs_ == 1


def test_copies_and_unfitted_pickles_keep_the_functions(fitted):
    model, _ = fitted
    assert clone(model).criterion is ARMS
    assert copy.deepcopy(model).criterion is ARMS
    assert pickle.loads(pickle.dumps(clone(model))).criterion.gain is effect_gain
    assert "Criterion(effect_gain, arms)" in repr(model)


@pytest.mark.parametrize("method", ["path", "shap"])
def test_explanations_add_up(fitted, method):
    model, X = fitted
    found = model.explain(X[:20], method)
    np.testing.assert_allclose(found.baseline + found.contributions.sum(axis=1), model.predict(X[:20]))
    assert str(found[0])


def test_exports_and_pictures():
    duckdb = pytest.importorskip("duckdb")
    X, statistics = make_trial()
    X = X[["a", "b", "c", "count"]]
    model = DecisionTreeRegressor(criterion=EFFECT, max_depth=3).fit(X, statistics)
    query = f"SELECT {fasttree.export_sql(model, dialect='duckdb')} FROM X"
    np.testing.assert_allclose(duckdb.sql(query).df().iloc[:, 0], model.predict(X))
    np.testing.assert_array_equal(model.to_sklearn(encode=True).predict(X), model.predict(X))
    for export in (fasttree.export_text, fasttree.export_rules, fasttree.export_svg, fasttree.export_c):
        assert export(model)
    assert model.feature_importances_.argmax() == 2
    root = fasttree.trace_tree(model, X, statistics, max_depth=1).nodes[0]
    assert max(root.candidates, key=lambda own: own.gain).is_chosen
    assert model.prune(max_leaf_nodes=2).tree_.feature[0] == 2


def test_out_of_bag_predictions_and_warm_start():
    X, y = make_table(300)
    options = {"random_state": 0, "bootstrap": True, "oob_score": True}
    expected = ExtraTreesRegressor(40, **options).fit(X, y)
    model = ExtraTreesRegressor(30, criterion=SQUARES, warm_start=True, **options).fit(X, with_ones(y))
    assert math.isnan(model.oob_score_)
    model.set_params(n_estimators=40, oob_score=lambda statistics, found: (statistics[:, 1] - found).std())
    np.testing.assert_allclose(model.fit(X, with_ones(y)).oob_prediction_, expected.oob_prediction_)
    assert model.oob_score_ == pytest.approx((y - expected.oob_prediction_).std())
    with pytest.raises(ValueError, match="outputs"):
        model.set_params(n_estimators=41, criterion=ARMS).fit(X, make_trial(300)[1])


DOUBLES = numba.types.CPointer(numba.float64)


@pytest.fixture(scope="module")
def pointers():
    @numba.cfunc(numba.float64(DOUBLES, DOUBLES, numba.int64, DOUBLES))
    def gain(left, right, n_sums, context):
        gap = left[1] / left[0] - right[1] / right[0]
        return context[0] * gap**2 * left[0] * right[0] / (left[0] + right[0])

    @numba.cfunc(numba.intc(DOUBLES, numba.int64, DOUBLES, DOUBLES))
    def value(sums, n_sums, out, context):
        out[0], out[1] = sums[1] / sums[0], n_sums
        return context[1] > sums[0]

    return gain, value


def as_capsule(function):
    arguments = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
    return ctypes.PYFUNCTYPE(ctypes.py_object, *arguments)(("PyCapsule_New", ctypes.pythonapi))(
        function.address, None, None
    )


def as_cffi(function):
    result = "double" if function.ctypes.restype is ctypes.c_double else "int"
    return (
        pytest.importorskip("cffi").FFI().cast(f"{result}(*)(void*, void*, void*, void*)", function.address)
    )


@pytest.mark.parametrize("convert", [lambda own: own, lambda own: own.ctypes, as_capsule, as_cffi])
def test_pointers(pointers, convert):
    (X, y), context = make_table(300), np.array([1.0, 0.0])
    criterion = Criterion(*map(convert, pointers), n_outputs=2, context=context.ctypes.data)
    model = DecisionTreeRegressor(criterion=criterion, max_depth=4)
    expected = DecisionTreeRegressor(max_depth=4).fit(X, y).predict(X)
    with pytest.raises(TypeError, match="C pointers cannot be pickled"):
        pickle.dumps(model)
    predicted = pickle.loads(pickle.dumps(model.fit(X, with_ones(y)))).predict(X)
    np.testing.assert_allclose(predicted, np.column_stack([expected, np.full(300, 2)]))
    for context[:], message in (([np.inf, 0], "gain is infinite"), ([1, 100], "value failed")):
        with pytest.raises(ValueError, match=message):
            model.fit(X, with_ones(y))


def test_what_is_not_such_a_function_is_refused(pointers):
    for gain, value in ((1, mean), (squares, "mean"), (np.sum, mean), (None, None)):
        with pytest.raises(TypeError, match="must be a plain Python function"):
            Criterion(gain, value)
    for gain, value in (pointers[::-1], (ctypes.CFUNCTYPE(ctypes.c_double)(), mean)):
        with pytest.raises(TypeError, match="must point to a function `double gain"):
            Criterion(gain, value)
    with pytest.raises(ValueError, match="n_outputs must be"):
        Criterion(squares, mean, n_outputs=0)


def raise_on_few(left, right):
    if left[0] + right[0] < 50:
        raise KeyError("too few")
    return left[0] * right[0]


def nan_on_few(sums):
    return np.nan if sums[0] < 50 else 1.0


@pytest.mark.parametrize(
    ("gain", "value", "kind", "message"),
    [
        (raise_on_few, mean, ValueError, r"gain raised KeyError: 'too few' \(for left=\["),
        (lambda left, right: left[2], mean, ValueError, "gain raised IndexError"),
        (lambda left, right: left[0] / 0, mean, ValueError, "gain is infinite"),
        (lambda left, right: object(), mean, TypeError, "could not compile the Criterion's gain"),
        (lambda left, right: left, mean, TypeError, "could not compile the Criterion's gain"),
        (lambda left: 1.0, mean, TypeError, "could not compile the Criterion's gain"),
        (squares, lambda sums: sums[5], ValueError, "value raised IndexError"),
        (squares, lambda sums: "a", TypeError, "value must be a number or a vector"),
        (squares, lambda sums: np.eye(2), TypeError, "value must be a number or a vector"),
        (squares, lambda sums: sums[: 1 + (sums[0] > 99)], ValueError, "must always have 2 number"),
        (lambda left, right: 1.0 if left[0] > 9 else None, mean, ValueError, "gain raised .* got None"),
        (squares, lambda sums: 1.0 if sums[0] > 99 else None, TypeError, "a vector of them, not None"),
        (squares, nan_on_few, ValueError, r"value is nan for sums=\["),
    ],
)
def test_a_function_that_fails_is_named(gain, value, kind, message):
    X, y = make_table(3000)
    model = RandomForestRegressor(4, criterion=Criterion(gain, value), n_jobs=2)
    with pytest.raises(kind, match=message):
        model.fit(X, with_ones(y))
    assert not hasattr(model, "n_outputs_")


def test_gains_too_large_to_add_up_are_refused():
    X, y = make_table(50)
    with pytest.raises(ValueError, match="too large for float64"):
        DecisionTreeRegressor(criterion=Criterion(GAIN(lambda *_: 1e308), mean)).fit(X, with_ones(y))


def test_a_pointer_must_write_every_output():
    def value(sums, n_sums, out, context):
        ctypes.c_double.from_address(out).value = 1
        return 0

    X, y = make_table(50)
    criterion = Criterion(GAIN(lambda *_: 1), VALUE(value), n_outputs=2)
    with pytest.raises(ValueError, match="value failed, or is not finite"):
        DecisionTreeRegressor(criterion=criterion).fit(X, with_ones(y))


def test_a_function_may_write_to_its_arguments():
    def gain(left, right):
        apart = left[1] ** 2 / left[0] + right[1] ** 2 / right[0]
        left += right
        return apart - left[1] ** 2 / left[0]

    X, y = make_table(300)
    own = DecisionTreeRegressor(criterion=Criterion(gain, mean)).fit(X, with_ones(y))
    assert_same_tree(own.tree_, DecisionTreeRegressor().fit(X, y).tree_)


def test_functions_may_call_plain_helpers_and_return_any_vector():
    def explained(sums):
        return sums[1] * mean(sums)

    def gain(left, right, penalty=0.0):
        def score(sums):
            return sums[1] * mean(sums)

        return score(left) + score(right) - explained(left + right) - penalty

    X, y = make_table(200)
    expected = DecisionTreeRegressor(max_depth=3).fit(X, y).predict(X)
    for value in (lambda sums: [mean(sums), 2.0], lambda sums: np.array([mean(sums), 2])):
        model = DecisionTreeRegressor(criterion=Criterion(numba.njit(gain), value), max_depth=3)
        np.testing.assert_allclose(model.fit(X, with_ones(y)).predict(X) - [0, 2], np.c_[expected, 0 * y])


def test_without_numba_the_error_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    with pytest.raises(ImportError, match="pip install numba"):
        DecisionTreeRegressor(criterion=Criterion(squares, mean)).fit([[0], [1]], [[1, 0], [1, 1]])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (fasttree.DecisionTreeClassifier(), "only in DecisionTreeRegressor"),
        (fasttree.RandomForestClassifier(), "only in DecisionTreeRegressor"),
        (DecisionTreeRegressor(ccp_alpha="cv"), "ccp_alpha='cv' needs y to hold what is predicted"),
        (DecisionTreeRegressor(numeric_split="interval"), "needs numeric_split='threshold'"),
        (DecisionTreeRegressor(categorical_split="multiway"), "two-way categorical_split"),
        (DecisionTreeRegressor(monotonic_cst={"a": 1}), "multiple outputs"),
        (DecisionTreeRegressor(lookahead=1, max_depth=2), "lookahead compares trees"),
        (RandomForestRegressor(quantiles=True), "quantiles=True needs y"),
        (RandomForestRegressor(oob_importance=True), "oob_importance needs y"),
    ],
)
def test_what_cannot_go_with_one_is_refused_by_name(model, message):
    with pytest.raises(ValueError, match=message):
        model.set_params(criterion=ARMS).fit(*make_trial(100))


def test_held_out_rows_cannot_prune_and_sums_have_a_limit():
    X, y = make_table(100)
    model = DecisionTreeRegressor(criterion=SQUARES).fit(X, with_ones(y))
    with pytest.raises(ValueError, match="held-out rows needs y"):
        model.prune(validation=(X, y))
    with pytest.raises(ValueError, match="not statistics"):
        model.score(X, with_ones(y))
    with pytest.raises(ValueError, match="at most 2,048"):
        model.fit(X, np.ones((100, 2049)))
