import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import as_classes, assert_same_tree, children_taken, leaves_of, mixed_table, walk
from partitions import by_equal_width, by_value, score_of
from sklearn.utils.estimator_checks import parametrize_with_checks

from fasttree import Dataset, ID3Classifier, export_text


@parametrize_with_checks([ID3Classifier()])
def test_estimator_checks(estimator, check):
    check(estimator)


@settings(max_examples=40)
@given(seed=st.integers(0, 2**32 - 1))
def test_each_node_takes_the_unused_column_of_most_gain(seed):
    rng = np.random.default_rng(seed)
    X, signal = mixed_table(rng, 20 + seed % 500, 3, 2, rng.choice([0, 0.1]))
    y, n_parts, min_gain = as_classes(signal, 3), rng.integers(2, 11), rng.choice([0, 0.1])
    model = ID3Classifier(max_branches=n_parts, min_gain=min_gain, categorical_features=[3, 4]).fit(X, y)
    tree, used = model.tree_, {-1: set()}
    columns = [by_value(x) if j >= 3 else by_equal_width(x, n_parts) for j, x in enumerate(X.T)]
    for node, _, rows in walk(tree, X):
        gains = [
            score_of(column[rows], y[rows], np.ones(len(rows)), "entropy") / len(rows) for column in columns
        ]
        if not tree.children(node):
            assert len(set(y[rows])) == 1 or max(gains) < min_gain
            continue
        feature = tree.feature[node]
        assert feature == np.argmax(np.array(gains) > max(gains) - 1e-12)
        assert gains[feature] >= min_gain - 1e-12
        assert feature not in used[tree.parent[node]]
        used[node] = used[tree.parent[node]] | {feature}
        taken = children_taken(tree, node, X[rows, feature])
        assert len({*zip(taken, columns[feature][rows], strict=True)}) == len(tree.children(node))
    queries = np.column_stack([rng.permutation(x) for x in X.T])
    np.testing.assert_array_equal(model.apply(queries), leaves_of(tree, queries))


@pytest.mark.parametrize("max_bins", [5, 255, None])
def test_binned_columns_are_used_once_and_rows_reach_their_leaves(max_bins):
    X, signal = mixed_table(np.random.default_rng(3), 50_000, 6, missing=0.05)
    y = as_classes(signal, 2)
    model = ID3Classifier(max_bins=max_bins, min_samples_leaf=3).fit(X, y)
    tree = model.tree_
    np.testing.assert_array_equal(model.decision_path(X).sum(axis=0).A1, tree.n_node_samples)
    for node in np.flatnonzero(tree.feature >= 0):
        above = node
        while (above := tree.parent[above]) >= 0:
            assert tree.feature[above] != tree.feature[node]
    assert_same_tree(tree, pickle.loads(pickle.dumps(model)).fit(Dataset(X, y, max_bins=max_bins)).tree_)


def test_a_value_that_a_node_never_saw_gets_its_shares():
    X = pd.DataFrame({"colour": ["red", "red", "red", "blue", None], "size": [0.0, 0.0, 0.0, 10.0, 10.0]})
    y = ["a", "a", "a", "b", "c"]
    model = ID3Classifier().fit(X, y)
    shares = model.predict_proba(pd.DataFrame({"colour": ["green", None, "blue"], "size": 0.0}))
    np.testing.assert_allclose(shares, [[0.6, 0.2, 0.2], [0, 0, 1], [0, 1, 0]])
    model.fit(X[["size"]], y)
    assert model.apply(pd.DataFrame({"size": [-5, 1, 1.1, 9, 9.1, 50, None]})).tolist() == [
        1,
        1,
        0,
        0,
        2,
        2,
        0,
    ]


def test_a_split_without_gain_is_made_unless_there_is_a_minimum():
    X, y = [["a", "a"], ["a", "b"], ["b", "a"], ["b", "b"]], [0, 1, 1, 0]
    assert ID3Classifier().fit(X, y).predict(X).tolist() == y
    assert ID3Classifier(min_gain=1e-9).fit(X, y).get_n_leaves() == 1


def test_thousands_of_levels_are_learned_in_full():
    X, y = np.arange(18_000)[:, None] // 6, np.random.default_rng(0).integers(0, 5, 3000).repeat(6)
    model = ID3Classifier(categorical_features=[0]).fit(X, y)
    assert (model.get_depth(), model.get_n_leaves(), model.score(X, y)) == (1, 3000, 1)


def test_the_watermelon_tree(shared_data):
    X = pd.read_csv(shared_data / "wild/watermelon_3.csv")
    model = ID3Classifier().fit(X.iloc[:, 1:7], X["好瓜"])
    assert [X.columns[1 + j] for j in model.tree_.feature if j >= 0] == [
        "纹理",
        "根蒂",
        "色泽",
        "触感",
        "触感",
    ]
    assert export_text(model).startswith("if 纹理 == '模糊':\n    class = 否  (3 rows")
