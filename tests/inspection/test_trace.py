import copy
import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fasttree as ft
from fasttree._cli.main import main
from fasttree._inspection import tracing


def make_table(seed, n_rows=150, has_gaps=True):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "amount": random.normal(size=n_rows),
            "count": random.integers(0, 6, n_rows).astype(float),
            "colour": pd.Categorical(random.choice(list("rgb"), n_rows), categories=list("xrgb")),
            "town": random.choice(list("abcdef"), n_rows),
            "same": 1.0,
        }
    )
    y = (X["amount"] + (X["colour"] == "r") + random.normal(size=n_rows) / 2 > 0.3) + 1 * (X["count"] > 3)
    return X.mask(random.random(X.shape) < 0.1) if has_gaps else X, y, random.integers(0, 4, n_rows) * 1.0


def take(branch, values):
    if branch.levels:
        is_taken = values.isin(branch.levels)
    else:
        is_taken = values.between(branch.lower, branch.upper, "right") if branch.upper is not None else False
    return np.asarray(is_taken | (values.isna() & branch.takes_missing))


def count_classes(y, weights):
    return np.bincount(y, weights, 3)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("criterion", ["gini", "entropy", "gain_ratio"])
def test_scores_are_the_formulas_on_each_nodes_rows(seed, criterion):
    X, y, weights = make_table(seed, has_gaps=False)
    shape = "multiway" if seed % 2 else "subset"
    model = ft.DecisionTreeClassifier(
        criterion=criterion, max_depth=3, category_penalty=0, categorical_split=shape
    )
    trace = ft.trace_tree(model, X, y, weights)
    tree, paths = model.fit(X, y, weights).tree_, model.decision_path(X).toarray()
    splits = [node for node in trace.nodes if node.candidates]
    assert len(trace.nodes) == tree.node_count and len(splits) == tree.node_count - tree.n_leaves
    for node in splits:
        # The text lists a node's branches in an order of its own.
        (number,) = np.flatnonzero((tree.n_node_samples == node.n_rows) & (tree.impurity == node.impurity))
        own = weights * paths[:, number]
        assert list(node.value.values()) == pytest.approx(count_classes(y, own))
        for candidate in filter(lambda candidate: candidate.split, node.candidates):
            table = [
                count_classes(y, own * take(side, X[candidate.feature])) for side in candidate.split.branches
            ]
            assert candidate.gain == pytest.approx(
                ft.split_score(table, criterion.replace("gain_ratio", "entropy"))
            )
            assert candidate.split_information == pytest.approx(ft.impurity(np.sum(table, axis=1), "entropy"))
        (winner,) = (candidate for candidate in node.candidates if candidate.is_chosen)
        score = "gain_ratio" if criterion == "gain_ratio" else "gain"
        assert winner.feature == X.columns[tree.feature[number]]
        assert getattr(winner, score) == pytest.approx(
            max(getattr(other, score) for other in node.candidates)
        )


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(
    "model",
    [
        ft.DecisionTreeClassifier(min_samples_leaf=3),
        ft.DecisionTreeClassifier(ccp_alpha="cv", class_weight="balanced", numeric_split="interval"),
        ft.DecisionTreeRegressor(max_leaf_nodes=9, max_bins=8),
        ft.DecisionTreeRegressor(max_depth=3, criterion="absolute_error"),
        ft.ID3Classifier(max_branches=3),
        ft.C45Classifier(),
        ft.C45Classifier(min_cases=5, min_gap=1e-5),
    ],
    ids=repr,
)
def test_the_winner_is_the_best_candidate_and_makes_the_children(seed, model):
    X, y, weights = make_table(seed)
    before = copy.deepcopy(vars(model))
    nodes = ft.trace_tree(model, X, y, weights if seed % 2 else None).nodes
    assert vars(model) == before
    is_c45 = isinstance(model, ft.C45Classifier)
    for node in filter(lambda node: not node.is_leaf, nodes):
        scores = [
            (other.gain_ratio if is_c45 else other.gain) for other in node.candidates if not other.excluded
        ]
        (winner,) = (candidate for candidate in node.candidates if candidate.is_chosen)
        assert not winner.excluded
        assert (winner.gain_ratio if is_c45 else winner.gain) == pytest.approx(max(scores), abs=1e-6)
        children = [child for child in nodes if child.path and child.path[:-1] == node.path]
        sizes = [branch.n_rows for branch in winner.split.branches]
        if is_c45:
            assert [child.path[-1] for child in children] == [
                side.condition for side in winner.split.branches
            ]
            n_missing = node.n_rows - sum(sizes)
            assert all(
                child.n_rows in (0, n, n + n_missing) for child, n in zip(children, sizes, strict=True)
            )
        else:
            assert sorted(child.n_rows for child in children) == sorted(sizes)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson"])
def test_lookahead_shows_the_split_that_it_made(criterion):
    X = np.random.default_rng(0).normal(size=(400, 3))
    y = 1 + ((X[:, 0] > 0) ^ (X[:, 1] > 0))
    estimator = ft.DecisionTreeClassifier if criterion in ("gini", "entropy") else ft.DecisionTreeRegressor
    model = estimator(criterion=criterion, max_depth=2, lookahead=1)
    trace, tree = ft.trace_tree(model, X, y), model.fit(X, y).tree_
    assert "need not score highest" in str(trace)
    (made,) = (candidate for candidate in trace.nodes[0].candidates if candidate.is_chosen)
    assert (made.feature, made.split.threshold) == (tree.feature[0], tree.threshold[0])
    scored = ft.engine.score_thresholds(X[:, made.feature], y, criterion=criterion)
    assert made.gain == pytest.approx(scored.scores[np.abs(scored.thresholds - tree.threshold[0]).argmin()])
    assert made.gain < scored.scores.max()


def test_a_users_criterion_has_its_gains_and_no_impurity():
    def gain(left, right):
        return left[0] ** 2 / left[1] + right[0] ** 2 / right[1] - (left + right)[0] ** 2 / (left + right)[1]

    X, y, _ = make_table(0)
    criterion = ft.Criterion(gain, lambda sums: sums[0] / sums[1])
    options = {"max_depth": 2, "category_penalty": 0}
    own = ft.trace_tree(
        ft.DecisionTreeRegressor(criterion=criterion, **options), X, np.c_[y, np.ones(len(y))]
    )
    usual = ft.trace_tree(ft.DecisionTreeRegressor(**options), X, y)
    gains = [
        [candidate.gain for node in trace.nodes for candidate in node.candidates] for trace in (own, usual)
    ]
    assert gains[0] == pytest.approx(gains[1])
    assert "Root: 150 rows (value" in str(own)


@pytest.mark.parametrize("model", [ft.DecisionTreeClassifier(), ft.C45Classifier(), ft.ID3Classifier()])
def test_a_sparse_table_has_the_trace_of_its_dense_form(model):
    X = sparse.random(2000, 200, density=0.01, random_state=0, format="csr")
    y = X[:, :30].toarray().any(axis=1)
    assert ft.trace_tree(model, X, y, max_depth=2) == ft.trace_tree(model, X.toarray(), y, max_depth=2)


def test_lookahead_keeps_the_penalised_gain_of_a_split_that_it_agrees_with():
    codes = np.arange(600) % 12
    X, y = {"town": codes.astype(str)}, codes % 2
    greedy, ahead = (ft.trace_tree(ft.DecisionTreeClassifier(max_depth=1, lookahead=n), X, y) for n in (0, 1))
    assert ahead.nodes == greedy.nodes


@pytest.mark.parametrize("last", ["c", None, "d"])
def test_the_penalty_is_stated_where_it_applies(last):
    trace = ft.trace_tree(ft.DecisionTreeClassifier(), {"x": ["a", "b", "c", last] * 9}, [0, 1, 0, 1] * 9)
    assert ("by what chance would give" in str(trace)) == (last != "c")


def test_weights_are_stated():
    X, y, _ = make_table(0)
    for class_weight in (None, "balanced"):
        trace = ft.trace_tree(ft.DecisionTreeClassifier(class_weight=class_weight), X, y, max_depth=1)
        assert ("are weighted" in str(trace)) == bool(class_weight)


def test_max_branches_needs_a_shape_that_has_many(capsys):
    with pytest.raises(SystemExit):
        main(["train", "--example", "--max-branches", "3"])
    assert "--max-branches needs --numeric-split" in capsys.readouterr().err


def test_paths_fold_long_lists():
    codes = np.arange(2000) % 100
    trace = ft.trace_tree(ft.DecisionTreeClassifier(), {"town": codes.astype(str)}, codes % 2)
    assert all(node.path[0].endswith("... 45 more}") for node in trace.nodes[1:])
    assert [len(side.levels) for side in trace.nodes[0].candidates[0].split.branches] == [50, 50]


def test_arrays_datasets_and_several_outputs():
    X, y = np.arange(8.0)[:, None] % [8, 2], np.arange(8) // 4
    model = ft.DecisionTreeClassifier()
    assert ft.trace_tree(model, ft.Dataset(X, y)) == ft.trace_tree(model, X, y)
    assert "*  x0      0.500" in str(ft.trace_tree(model, X, y))
    assert ft.trace_tree(model, X, np.c_[y, y * 0]).nodes[0].value == [{0: 4, 1: 4}, {0: 8}]
    assert str(ft.trace_tree(model, X, y, max_depth=0)).endswith("Root: 8 rows, gini 0.500 (0: 4, 1: 4)")


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (ft.RandomForestClassifier(), TypeError, "single trees, not RandomForestClassifier"),
        (ft.DecisionTreeClassifier(max_features=1), ValueError, "max_features=None"),
        (ft.DecisionTreeClassifier(splitter="random"), ValueError, "splitter='best'"),
        (ft.DecisionTreeClassifier(), ValueError, "over 20 lines"),
    ],
)
def test_what_cannot_be_traced_is_refused(model, error, message, monkeypatch):
    monkeypatch.setattr(tracing, "MAX_CANDIDATES", 20)
    with pytest.raises(error, match=message):
        ft.trace_tree(model, *make_table(0))


def train(capsys, path, *flags):
    assert main(["train", str(path), "--target", "-1", "--test-size", "0", "--trace", *flags]) == 0
    return capsys.readouterr().out


def test_c45_scales_gains_by_the_known_share(capsys, shared_data):
    path = shared_data / "wild" / "西瓜数据集2.0a.csv"
    result = json.loads(train(capsys, path, "--algorithm", "c45", "--json"))
    gains = {entry["feature"]: round(entry["gain"], 3) for entry in result["trace"]["nodes"][0]["candidates"]}
    assert gains == {"色泽": 0.252, "根蒂": 0.171, "敲声": 0.145, "纹理": 0.424, "脐部": 0.289, "触感": 0.006}


def test_the_command_reaches_the_textbooks_tree(capsys, shared_data):
    flags = ["--criterion", "entropy", "--categorical-split", "multiway", "--max-depth", "none"]
    text = train(capsys, shared_data / "wild" / "watermelon_3.csv", *flags)
    winners = [line.split()[1:3] for line in text.splitlines() if line.startswith("*")]
    assert sorted(winners) == [["密度", "0.764"], ["纹理", "0.381"], ["触感", "0.722"]]
    assert "密度 <= 0.3815" in text and "5 leaves" in text
