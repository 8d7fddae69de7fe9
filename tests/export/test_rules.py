import json
import re

import numpy as np
import polars as pl
import pytest
from export_cases import TREES, load_case

from fasttree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier, export_rules


def meets(case, cells, condition):
    number = (
        case.rows.columns.index(condition["feature"])
        if case.X is case.rows
        else int(condition["feature"][1:])
    )
    x, values = cells[:, number], condition["values"]
    if condition["operator"] == "within":
        is_met = np.zeros(len(x), bool)
        for lower, upper in values:
            is_met |= (lower is None or x > lower) & (upper is None or x <= upper)
    else:
        codes = {level: code for code, level in enumerate(case.model.categories_[number])}
        is_met = np.isin(x, [codes[level] for level in values], invert=condition["operator"] == "not in")
    return np.where(np.isnan(x), condition["missing"], is_met)


@pytest.mark.parametrize("name", TREES)
def test_each_row_meets_the_one_rule_that_predicts_it(name):
    case = load_case(name)
    model, cells = case.model, case.cells
    predicted, ends, n_met = model.predict(case.X), case.model.tree_.apply(cells), np.zeros(len(cells), int)
    rules = export_rules(model, as_records=True)
    for rule in rules:
        features = [condition["feature"] for condition in rule["conditions"]]
        assert len(set(features)) == len(features)
        is_met = np.ones(len(cells), bool)
        for condition in rule["conditions"]:
            is_met &= meets(case, cells, condition)
        assert (predicted[is_met] == rule["prediction"]).all()
        assert (ends[is_met] == rule["node"]).all()
        n_met += is_met
    is_blended = isinstance(model, C45Classifier) & (model.tree_.children_left[ends] >= 0)
    np.testing.assert_array_equal(n_met, ~is_blended)
    assert sum(rule["support"] for rule in rules) == pytest.approx(1)
    lines = [line for line in export_rules(model).splitlines() if not line.startswith("#")]
    if model._schema.has_missing.all():  # The text of other columns is held to account in test_wording.py.
        assert [line.rsplit("  (", 1)[0] for line in lines] == [rule["text"] for rule in rules]


@pytest.mark.parametrize(
    "model", [DecisionTreeClassifier(numeric_split="interval"), ID3Classifier(max_branches=3)]
)
def test_the_text_can_be_run(model):
    rng = np.random.default_rng(0)
    table = pl.DataFrame(
        {
            "x": rng.integers(9, size=200) / 7,
            "job": rng.choice(list("abcde"), 200),
            "on": rng.random(200) < 0.5,
        }
    )
    model.fit(table, rng.choice(["p", "q"], 200))
    rows = table.with_columns(x=pl.Series(rng.normal(size=200)), job=pl.Series(rng.choice(list("abcz"), 200)))
    rules = []
    for test, label in re.findall(r"^if (.*) then class = (.)", export_rules(model), re.MULTILINE):
        test = re.sub(r"(\w+ )?is missing", "False", test.replace(" or is missing", ""))
        test = (
            test.replace("is true", "").replace("is false", "== 0").replace("is not missing", "is not None")
        )
        rules.append((compile(test, "rule", "eval"), label))
    found = [[label for test, label in rules if eval(test, row)] for row in rows.to_dicts()]
    assert found == model.predict(rows)[:, None].tolist()


def test_support_and_confidence_are_by_weight():
    X, y = [[1], [1], [1], [2], [3]], ["a", "a", "b", "b", "a"]
    model = DecisionTreeClassifier().fit(X, y, sample_weight=[1, 2, 1, 4, 2])
    assert export_rules(model, feature_names=["age"]) == (
        "if age <= 1.5 then class = a  (3 rows, weighted support 40%, weighted confidence 75.0%)\n"
        "if 1.5 < age <= 2.5 then class = b  (1 row, weighted support 40%, weighted confidence 100.0%)\n"
        "if age > 2.5 then class = a  (1 row, weighted support 20%, weighted confidence 100.0%)\n"
        "# In a column that had no gaps in training, a missing value follows the branch with the most rows.\n"
    )
    records = json.loads(json.dumps(export_rules(model, as_records=True, class_names=["A", "B"])))
    assert records[1] == {
        "node": 3,
        "text": "if 1.5 < x0 <= 2.5 then class = B",
        "conditions": [
            {
                "feature": "x0",
                "text": "1.5 < x0 <= 2.5",
                "operator": "within",
                "values": [[1.5, 2.5]],
                "missing": False,
            }
        ],
        "prediction": "B",
        "n_rows": 1,
        "support": 0.4,
        "confidence": 1.0,
    }


def test_id3_lists_its_rules_for_new_values_last():
    model = ID3Classifier().fit([["a"], ["a"], ["b"]], [0, 0, 1])
    assert export_rules(model).splitlines()[2:] == [
        "# For values that no training row brought to a split:",
        "if x0 not in {'a', 'b'} then class = 0  (0 rows, support 0%, confidence 66.7%)",
        "# In a column that had no gaps in training, a missing value stops at the split and gets its shares.",
    ]


def test_a_single_leaf_of_a_regressor():
    model = DecisionTreeRegressor().fit([[0]] * 3, [[1, 0], [1, 0], [2, 0]])
    assert export_rules(model, decimals=2) == "if true then value = (1.33, 0)  (3 rows, support 100%)\n"


def test_refusals():
    with pytest.raises(TypeError, match="Pass one of its estimators_"):
        export_rules(load_case("forest").model)
    assert export_rules(load_case("forest").model.estimators_[0]).startswith("if ")
    with pytest.raises(ValueError, match="decimals must be"):
        export_rules(load_case("leaf").model, decimals=-1)
