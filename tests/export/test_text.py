import re
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from oracle import mixed_table

from fasttree import DecisionTreeClassifier, DecisionTreeRegressor, export_text


def test_names_levels_and_missing_values():
    X = pl.DataFrame(
        {"job": ["nurse", "clerk", "pilot", "cook", "pilot", "cook"], "age": [1, 2, 30, 50, None, 20]}
    )
    model = DecisionTreeClassifier(category_penalty=0).fit(X, ["no", "no", "yes", "maybe", "yes", "yes"])
    assert export_text(model) == (
        "if job in {'clerk', 'nurse'}:\n"
        "    class = no  (2 rows, probability 1.000)\n"
        "else:  # job not in {'clerk', 'nurse'}\n"
        "    if age <= 40 or is missing:\n"
        "        class = yes  (3 rows, probability 1.000)\n"
        "    else:  # age > 40\n"
        "        class = maybe  (1 row, probability 1.000)\n"
        "# In a column that had no gaps in training, a missing value follows the branch with the most rows.\n"
    )
    assert (
        export_text(model, max_depth=0) == "... 3 leaves; as one, class = yes  (6 rows, probability 0.500)\n"
    )


@pytest.mark.parametrize(
    ("values", "condition"),
    [
        ([0.1, 0.2], "x <= 0.15"),
        ([1e-9, 5e-9], "x <= 3e-09"),
        ([7.0, None], "x is not missing"),
        ([False, True], "x is false"),
        (["a'\n", "b"], 'x == "a\'\\n"'),
        ([date(1969, 3, 1), date(1969, 3, 4)], "x <= 1969-03-02"),
        ([datetime(2024, 3, 1), datetime(2024, 3, 1, 0, 0, 1)], "x <= 2024-03-01 00:00:00.500000"),
        (
            [datetime(2024, 3, day, tzinfo=ZoneInfo("Asia/Tokyo")) for day in (1, 2)],
            "x <= 2024-03-01 12:00:00+09:00",
        ),
        ([datetime(2024, 3, 1), datetime(2024, 3, 3)], "x <= 2024-03-02"),
        ([datetime(2024, 3, 1), datetime(2024, 3, 2)], "x <= 2024-03-01 12:00:00"),
        ([timedelta(1), timedelta(3)], "x <= 2 days"),
        ([timedelta(-1), timedelta(1)], "x <= 0:00:00"),
        ([time(8), time(9)], "x <= 08:30:00"),
        ([timedelta(hours=-3), timedelta(hours=1)], "x <= -(1:00:00)"),
    ],
)
def test_conditions_are_in_the_columns_own_units(values, condition):
    model = DecisionTreeClassifier().fit(pl.DataFrame({"x": values}), [0, 1])
    assert export_text(model).splitlines()[0] == f"if {condition}:"


def test_running_the_text_gives_the_predictions():
    X, y = mixed_table(np.random.default_rng(0), 150, 4, missing=0.2)
    model = DecisionTreeRegressor().fit(X, y)
    code = export_text(model, decimals=20)
    has_gaps = np.isnan(X).any(axis=0)
    code = re.sub(r"(x\d) is not missing", r"\1 == \1", code)
    code = re.sub(r"if (x\d)(.*) or is missing:", r"if \1\2 or \1 != \1:", code)
    program = compile(re.sub(r"  \(.*", "", code), "tree", "exec")

    tree = model.tree_
    queries = [X]
    for node in np.flatnonzero((tree.feature >= 0) & np.isfinite(tree.threshold)):
        row = X[model.decision_path(X)[:, node].nonzero()[0][0]]
        queries.append(np.tile(row, (3, 1)))
        queries[-1][:, tree.feature[node]] = (
            tree.threshold[node],
            np.nextafter(tree.threshold[node], np.inf),
            np.nan if has_gaps[tree.feature[node]] else 0,
        )
    queries = np.vstack(queries)
    for row, expected in zip(queries, model.predict(queries), strict=True):
        names = {f"x{j}": value for j, value in enumerate(row)}
        exec(program, names)
        assert names["value"] == expected


def test_rows_are_shown_apart_from_weights():
    model = DecisionTreeClassifier(class_weight="balanced").fit([[0], [0], [0], [1]], [0, 0, 0, 1])
    text = export_text(
        model, feature_names=["a\nb"], class_names=["low", "high"], spacing=1, show_weights=True
    )
    assert text.splitlines()[:2] == [
        "if 'a\\nb' <= 0.5:",
        " class = low  (3 rows, weight 2, weighted probability 1.000, weights [2, 0])",
    ]


def test_misuse_is_named():
    model = DecisionTreeRegressor()
    with pytest.raises(ValueError, match="not fitted"):
        export_text(model)
    with pytest.raises(ValueError, match="feature_names must be a list of 1"):
        export_text(model.fit([[0]], [0]), feature_names=["a", "b"])
    with pytest.raises(ValueError, match="max_depth"):
        export_text(model, max_depth=-1)
    with pytest.raises(TypeError, match="fasttree tree"):
        export_text("model")
