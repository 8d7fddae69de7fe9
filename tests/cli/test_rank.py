import json
from math import log2

import pytest

TABLE = "same,half,whole,y\nk,a,1,p\nk,a,2,p\nk,a,3,q\nk,b,4,q\n"
HALF_GAIN = 1 - 0.75 * (log2(3) - 2 / 3)


@pytest.mark.parametrize(
    ("criterion", "scores"),
    [
        ("gini", [0.5, 1 / 6, 0]),
        ("entropy", [1, HALF_GAIN, 0]),
        ("gain_ratio", [1, HALF_GAIN / (2 - 0.75 * log2(3)), 0]),
    ],
)
def test_scores_worked_by_hand(succeed, write, criterion, scores):
    outcome = succeed("rank", write(TABLE), "--target", "y", "--criterion", criterion, "--json")
    columns = json.loads(outcome.out)["columns"]
    assert [entry["column"] for entry in columns] == ["whole", "half", "same"]
    assert [entry["score"] for entry in columns] == pytest.approx(scores)


def test_the_criterion_follows_the_task(succeed, fail, write):
    path = write("x,y\n1,0.5\n2,2.5\n")
    assert succeed("rank", path, "--target", "y").out.split() == [
        *("Column", "squared_error", "Best", "split"),
        *("x", "1.000", "x", "<=", "1.5"),
    ]
    assert "not for regression" in fail("rank", path, "--target", "y", "--criterion", "gini")
    assert "Did you mean 'entropy'?" in fail("rank", path, "--target", "y", "--criterion", "entrpy")
