"""`costs`, held against exact fractions and against pruning by brute force."""

import copy
import pickle
from datetime import date
from fractions import Fraction
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reliability.plain_c45 import PlainC45, assert_same_nodes
from sklearn.base import clone

import fasttree as ft
from fasttree._tree.decision import Decision

RNG = np.random.default_rng(0)
X = RNG.normal(size=(3000, 3))
Y = np.array(["no", "yes"])[(RNG.random(3000) < 1 / (1 + np.exp(2.5 - X[:, 0] - X[:, 1]))) * 1]
X[RNG.random(X.shape) < 0.05] = np.nan
MISS = {("yes", "no"): 8}
MODELS = {
    "cart": partial(ft.DecisionTreeClassifier, min_samples_leaf=50),
    "id3": partial(ft.ID3Classifier, max_depth=2, max_branches=5),
    "c45": partial(ft.C45Classifier, prune=False, min_cases=20),
    "forest": partial(ft.RandomForestClassifier, 10, min_samples_leaf=20, random_state=0),
    "extra": partial(ft.ExtraTreesClassifier, 10, min_samples_leaf=10, random_state=0),
}


def mean_cost(model, rows):
    predicted = model.predict(X[rows])
    return np.mean((predicted != Y[rows]) * np.where(Y[rows] == "yes", 8, 1))


@given(st.data(), st.integers(1, 4), st.sampled_from([1, 1e-100, 0.1, 1e100]))
def test_the_choice_is_that_of_exact_arithmetic(data, n, unit):
    def draw(least, most, size):
        return data.draw(st.lists(st.integers(least, most), min_size=size, max_size=size))

    costs, counts = np.reshape(draw(-2, 4, n * n), (n, n)), np.array(draw(0, 4, n)) + np.eye(n, dtype=int)[0]
    order = data.draw(st.permutations(range(n)))
    best = min(order, key=lambda k: Fraction(int(counts @ costs[:, k]), int(counts.sum())))
    decision = Decision(np.array(order), costs * unit)
    assert decision.choose(counts / counts.sum()) == best


def test_a_forbidding_cost_does_not_drown_the_others():
    decision = Decision(costs=np.array([[0, 1, 1e30], [2, 0, 1e30], [1, 1, 0]]))
    assert decision.choose(np.array([[0.6, 0.4, 0], [0.7, 0.3, 0], [0, 0, 1]])).tolist() == [1, 0, 2]


@pytest.mark.parametrize("name", MODELS)
def test_probabilities_stay_and_new_rows_cost_less(name, tmp_path):
    train, test = slice(2000), slice(2000, None)
    plain, model = (MODELS[name](costs=costs).fit(X[train], Y[train]) for costs in (None, MISS))
    shares, usual = plain.predict_proba(X), plain.predict(X)
    if name == "c45":  # It collapses other splits.
        plain, shares = copy.copy(model).set_params(costs=None), model.predict_proba(X)
        usual = plain.predict(X)
    np.testing.assert_array_equal(model.predict_proba(X), shares)
    expected = np.where(shares[:, 1] > 1 / 9 + 1e-9, "yes", "no")
    assert mean_cost(model, test) < 0.9 * mean_cost(plain, test)
    assert model.score(X, Y) == np.mean(expected == Y)

    model.save(tmp_path / "model")
    loaded = ft.load(tmp_path / "model")
    assert loaded.costs == clone(model).costs == MISS
    for same in (model, loaded, pickle.loads(pickle.dumps(model)), plain.set_params(costs=[[0, 1], [8, 0]])):
        np.testing.assert_array_equal(same.predict(X), expected)
        assert [same.predict(X[[row]])[0] for row in range(20)] == expected[:20].tolist()
        assert same.predict(X[:0]).shape == (0,)
    for even in (None, {}, [[0, Fraction(1, 3)], [1 / 3, 0]]):
        np.testing.assert_array_equal(loaded.set_params(costs=even).predict(X), usual)
    row = np.flatnonzero(expected != usual)[:1]
    assert str(model.explain(X[row])).startswith("Prediction: yes, with probability 0.")


def test_c45_keeps_the_splits_that_save_costs():
    rows, labels = (
        np.repeat([[0], [1]], 400, axis=0),
        np.repeat(["yes", "no", "yes", "no"], [120, 280, 8, 392]),
    )
    assert ft.C45Classifier().fit(rows, labels).get_n_leaves() == 1
    declared = pd.Series(pd.Categorical(labels, ["yes", "maybe", "no"]))
    for y, unit in [(labels, 1), (labels, 1e-100), (declared, 1e100)]:
        model = ft.C45Classifier(costs=np.array([[0, 1], [8, 0]]) * unit).fit(rows, y)
        assert model.predict_proba([[0], [1]])[:, 1] == pytest.approx([0.3, 0.02])
        assert model.predict([[0], [1]]).tolist() == ["yes", "no"]
    for costs in ({("yes", "no"): 100}, np.zeros((2, 2))):
        assert ft.C45Classifier(costs=costs).fit(rows, labels).get_n_leaves() == 1
    unpruned = ft.C45Classifier(prune=False, costs={("yes", "no"): 1e9}).fit(rows, np.sort(labels)[::-1])
    assert unpruned.get_n_leaves() == 2


class CostlyC45(PlainC45):
    def collapse(self, node):
        wrong = sum((leaf.weights @ self.regrets).min() for leaf in node.list_leaves())
        if wrong >= (node.weights @ self.regrets).min() - 1e-9:
            node.children = []
        for child in node.children:
            self.collapse(child)

    def estimate(self, weights):
        total, wrong = weights @ self.regrets.max(axis=1), (weights @ self.regrets).min()
        return 0 if total < 1e-6 else wrong + self.margin(total, wrong)


@pytest.mark.parametrize("seed", range(6))
def test_c45_prunes_by_costs_as_plain_numpy_does(seed):
    random = np.random.default_rng(seed)
    rows = random.integers(0, 5, (400, 4)).astype(float)
    labels = np.digitize(rows[:, 0] + rows[:, 1] % 2 + random.normal(size=400), [2, 4])
    rows[:, 3][random.random(400) < 0.1] = np.nan
    costs, weights = random.uniform(1, 9, (3, 3)) * (1 - np.eye(3)), random.integers(1, 3, 400) * 1.0
    options = {"min_cases": 2, "confidence": 0.25, "prune": True, "subtree_raising": True}
    plain, stakes = CostlyC45(rows, labels, [None] * 4, **options), costs.max(axis=1)[labels]
    plain.regrets = costs * (weights @ stakes) / (weights @ stakes**2)
    model = ft.C45Classifier(costs=costs, **options).fit(rows, labels, weights)
    assert assert_same_nodes(model.tree_, plain.fit(weights)) > 1


def test_c45_pruned_by_costs_is_cheaper_on_new_rows():
    train, test = slice(2000), slice(2000, None)
    plain, model = (ft.C45Classifier(costs=costs).fit(X[train], Y[train]) for costs in (None, MISS))
    assert mean_cost(model, test) < mean_cost(plain.set_params(costs=MISS), test)
    even = ft.C45Classifier(costs=[[1, 4], [3, 0]]).fit(X[train], Y[train])
    np.testing.assert_array_equal(even.tree_.value, plain.tree_.value)


@pytest.mark.parametrize("costs", [{("yes", "no"): 1}, [[0, 1], [1, 0]], np.array([[0, 1], [1, 0]])])
def test_costs_that_change_in_place_are_followed(costs):
    model = MODELS["cart"](costs=(costs := copy.deepcopy(costs))).fit(X, Y)
    assert (model.predict(X) == "no").any()
    if isinstance(costs, dict):
        costs["no", "yes"] = -1
    else:
        costs[0][1] = -1
    assert (model.predict(X) == "yes").all()


def test_figures_under_other_costs_do_not_pass_for_current(tmp_path):
    forest = ft.RandomForestClassifier(
        40, max_depth=2, costs=MISS, oob_score=True, oob_importance=True, random_state=0
    )
    forest.fit(X, Y)
    score = forest.oob_score_
    forest.set_params(costs=None).save(tmp_path / "model")
    for same in (forest, ft.load(tmp_path / "model"), pickle.loads(pickle.dumps(forest))):
        for name in ("oob_score_", "oob_importances_"):
            with pytest.raises(AttributeError, match=f"{name} was computed under other costs"):
                getattr(same, name)
        with pytest.raises(ValueError, match="other costs"):
            ft.plot_importances(same, kind="permutation")
        assert not hasattr(same.to_sklearn(), "oob_score_")
        assert same.set_params(costs=[[0, 1], [8, 0]]).oob_score_ == score

    from matplotlib.figure import Figure

    for before, after, label in [
        (None, MISS, "error rate"),
        (MISS, MISS, "mean cost"),
        (MISS, None, "mean cost, under the costs of the fit"),
    ]:
        tree = MODELS["cart"](costs=before, ccp_alpha="cv", ccp_scoring="accuracy").fit(X, Y)
        ax = ft.plot_pruning_curve(tree.set_params(costs=after), ax=Figure().subplots())
        assert ax.get_ylabel() == f"Cross-validated {label}"


def test_a_forests_trees_follow_its_costs():
    forest = MODELS["forest"](costs=MISS).fit(X, Y)
    twin = copy.copy(forest).set_params(costs=None)
    assert (forest[0].costs, twin[0].costs, forest[0].costs) == (MISS, None, MISS)
    assert forest[0] is forest.estimators_[0]
    assert (forest[0].predict(X) == "yes").sum() > (twin[0].predict(X) == "yes").sum()


@pytest.mark.parametrize("name", ["cart", "c45"])
def test_merging_leaves_keeps_the_decisions(name):
    model = MODELS[name]().fit(X, Y).set_params(costs=MISS)
    merged, complete = model.prune(merge_leaves=True), X[~np.isnan(X).any(axis=1)]
    assert merged.get_n_leaves() < model.get_n_leaves()
    np.testing.assert_array_equal(merged.predict(complete), model.predict(complete))


def test_pruning_by_accuracy_finds_the_subtree_of_least_cost():
    model, rows = MODELS["cart"](costs=MISS).fit(X[:2000], Y[:2000]), slice(2000, None)
    tree, visits = model.tree_, model.decision_path(X[rows]).toarray()
    says_yes = tree.value[:, 0, 1] > 1 / 9 + 1e-9
    least = np.where(says_yes, (Y[rows] == "no") @ visits, 8 * (Y[rows] == "yes") @ visits)
    for node in np.flatnonzero(~tree.is_leaf)[::-1]:
        least[node] = min(least[node], least[tree.children(node)].sum())
    pruned = model.prune(validation=(X[rows], Y[rows]), scoring="accuracy")
    assert mean_cost(pruned, rows) == pytest.approx(least[0] / 1000)
    assert 1 < pruned.get_n_leaves() < model.get_n_leaves()


def test_cross_validation_by_accuracy_reports_the_mean_cost():
    fold = np.arange(2000), np.arange(2000, 3000)
    model = MODELS["cart"](costs=MISS, ccp_alpha="cv", ccp_scoring="accuracy", ccp_cv=[fold]).fit(X, Y)
    whole = MODELS["cart"](costs=MISS).fit(X[fold[0]], Y[fold[0]])
    expected = [mean_cost(whole.prune(ccp_alpha=alpha), fold[1]) for alpha in model.ccp_table_["alpha"]]
    np.testing.assert_allclose(model.ccp_table_["cv_error"], expected)


@pytest.mark.parametrize(
    ("labels", "keys"),
    [
        ([False, True], [0, 1]),
        ([1.0, 2.0], [1, 2]),
        ([date(2024, 1, 1), date(2024, 1, 2)], None),
        (np.array(["2024-01-01", "2024-01-02"], "M8[ns]"), None),
        (pd.cut([1, 3], [0, 2, 4]), None),
    ],
)
def test_classes_of_any_type_are_keys(labels, keys):
    common, rare = keys or labels
    y = np.take(labels, [0, 0, 1]) if isinstance(labels, list) else labels[[0, 0, 1]]
    model = ft.DecisionTreeClassifier(costs={(rare, common): 3}).fit([[0]] * 3, y)
    assert model.predict([[0]])[0] == model.classes_[1]


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        ([[0, 1, 1]] * 3, "2 by 2 matrix"),
        ([[0, 1], [1]], "2 by 2 matrix"),
        ([["0", "1"], ["8", "0"]], "matrix of numbers"),
        ("balanced", "2 by 2 matrix"),
        ([[0, 1], [np.inf, 0]], "finite"),
        ({("yes", "no"): np.nan}, "finite"),
        ({("yes", "no"): None}, "to a number"),
        ({"yes": 8}, "not a pair"),
        ({("Yes", "no"): 8}, "names 'Yes', which is not a class"),
        (pd.DataFrame([[0, 8], [1, 0]], ["yes", "no"], ["yes", "no"]), "another order"),
    ],
)
@pytest.mark.parametrize("name", ["cart", "c45", "forest"])
def test_bad_costs_are_named(name, costs, message, tmp_path):
    with pytest.raises(ValueError, match=f"costs.*{message}"):
        MODELS[name](costs=costs).fit(X[:99], Y[:99])
    model = MODELS[name]().fit(X[:99], Y[:99]).set_params(costs=costs)
    for use in (partial(model.predict, X), partial(model.save, tmp_path / "model")):
        with pytest.raises(ValueError, match=f"costs.*{message}"):
            use()


def test_what_cannot_follow_costs_is_refused():
    with pytest.raises(ValueError, match="costs needs one output"):
        ft.DecisionTreeClassifier(costs=MISS).fit(X, np.column_stack([Y, Y]))
    with pytest.raises(ValueError, match="cannot follow costs"):
        MODELS["cart"](costs=MISS).fit(X, Y).to_sklearn()
