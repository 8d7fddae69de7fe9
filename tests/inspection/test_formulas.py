import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

from fasttree import impurity, split_score


def test_entropy_of_a_perfect_split():
    assert round(impurity([5, 2], "entropy"), 4) == 0.8631
    assert round(split_score([[5, 0], [0, 2]], "entropy"), 4) == 0.8631


def test_gain_ratio_step_by_step():
    table = [[10, 10, 20], [10, 20, 30]]
    assert round(impurity([20, 30, 50], "entropy"), 4) == 1.4855
    assert round(0.4 * impurity(table[0], "entropy") + 0.6 * impurity(table[1], "entropy"), 4) == 1.4755
    assert round(split_score(table, "entropy"), 5) == 0.00999
    assert round(impurity([40, 60], "entropy"), 4) == 0.9710
    assert round(split_score(table, "gain_ratio"), 5) == 0.01029


def test_gini_step_by_step():
    left, right = impurity([10, 30], "gini"), impurity([20, 40], "gini")
    assert [round(value, 4) for value in (left, right, 0.4 * left + 0.6 * right)] == [0.3750, 0.4444, 0.4167]
    assert round(split_score([[10, 30], [20, 40]], "gini"), 5) == 0.00333


@pytest.mark.parametrize("scale", [1, 1e-300, 1e307])
def test_random_tables_at_any_scale(scale):
    rng = np.random.default_rng(0)
    for _ in range(50):
        table = rng.integers(0, 4, rng.integers(2, 7, 2)) + 0.0
        table[:, 0] += 1
        sizes = table.sum(axis=1) / table.sum()
        gain = entropy(table.sum(axis=0), base=2) - sizes @ entropy(table, base=2, axis=1)
        purity = sizes @ ((table / table.sum(axis=1, keepdims=True)) ** 2).sum(axis=1)
        gini = purity - ((table.sum(axis=0) / table.sum()) ** 2).sum()
        scores = [split_score(table * scale, name) for name in ("gini", "entropy", "log_loss", "gain_ratio")]
        assert scores == pytest.approx([gini, gain, gain, gain / entropy(sizes, base=2)], abs=1e-13)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "gain_ratio"])
def test_nothing_to_gain(criterion):
    assert repr(impurity([0, 7], criterion)) == "0.0"
    assert split_score([[3, 4], [0, 0]], criterion) == 0
    assert split_score([[3, 0], [5, 0]], criterion) == 0
    assert 0 <= split_score([[1, 2], [7, 14]], criterion) < 1e-15


def test_a_crosstab_is_a_table_and_is_left_untouched():
    table = pd.crosstab(np.array(list("aabb")), np.array([0, 0, 1, 1])).astype(float)
    assert (split_score(table, "entropy"), impurity(table.sum())) == (1, 0.5)
    assert table.to_numpy().tolist() == [[2, 0], [0, 2]]


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (impurity, ([1, 2], "poisson"), "criterion must be one of"),
        (impurity, ([[1, 2]],), r"counts must be a vector .* shape is \(1, 2\)"),
        (impurity, (["1", "2"],), "counts must be a vector"),
        (impurity, ({"a": 1},), "counts must be a vector"),
        (impurity, ([1, -1, np.nan, None],), "counts has 3 negative, missing or infinite"),
        (impurity, ([],), "at least one positive"),
        (split_score, ([1, 2],), "table must be a matrix"),
        (split_score, ([[1, 2], [3]],), "table must be a matrix"),
        (split_score, ([[0, 0]],), "at least one positive"),
    ],
)
def test_wrong_input(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)
