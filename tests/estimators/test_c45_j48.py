"""C45Classifier builds J48's trees, node for node."""

import numpy as np
import pytest
from j48_tables import ANSWERS, OPTION_SETS, RECIPES, read_answers, to_question
from weka import J48_MIN_GAP, find_difference

from fasttree import C45Classifier

PUBLIC_SETS = """
    anneal audiology autos balance-scale breast-cancer breast-w car colic contact-lenses credit-a diabetes
    heart-c hepatitis hypothyroid iris kr-vs-kp lymph mushroom nursery primary-tumor sick sonar tic-tac-toe
    vehicle vote weather.nominal weather.numeric
"""


def assert_matches(table, run, min_gap=J48_MIN_GAP):
    X, y, weights, queries, params = to_question(table, run["params"])
    model, declared = C45Classifier(min_gap=min_gap, **params).fit(X, y, weights), list(y.cat.categories)
    assert find_difference(model, declared, run["tree"]) is None, params
    assert (model.tree_.node_count, model.get_n_leaves()) == (run["nodes"], run["leaves"])
    expected = np.array(run["query_proba"])[:, [declared.index(label) for label in model.classes_]]
    np.testing.assert_allclose(model.predict_proba(queries), expected, rtol=0, atol=1e-9)
    if "query_classes" in run:
        assert model.predict(queries).tolist() == [declared[number] for number in run["query_classes"]]


@pytest.mark.parametrize("name", PUBLIC_SETS.split())
def test_public_sets(shared_data, name):
    table = read_answers(shared_data / "j48" / f"{name}.json.gz")
    assert [run["params"] for run in table["runs"]] == OPTION_SETS
    for run in table["runs"]:
        assert_matches(table, run)
        assert_matches(table, run, min_gap=0)


@pytest.mark.parametrize("options", range(len(OPTION_SETS)))
@pytest.mark.parametrize("name", RECIPES)
def test_made_up_tables(name, options):
    table = read_answers(ANSWERS / f"{name}.json.gz")
    assert_matches(table, table["runs"][options])
    if name != "close-values":
        assert_matches(table, table["runs"][options], min_gap=0)


@pytest.mark.parametrize("name", ["complete", "missing", "weighted"])
def test_the_made_up_tables_call_for_raising(name):
    pruned, unpruned, unraised = (
        run["tree"] for run in read_answers(ANSWERS / f"{name}.json.gz")["runs"][:3]
    )
    assert pruned != unraised != unpruned


def test_a_difference_is_found():
    table = read_answers(ANSWERS / "missing.json.gz")
    X, y, *_ = to_question(table, {})
    root = table["runs"][0]["tree"]
    assert "branches" in find_difference(C45Classifier(prune=False).fit(X, y), y.cat.categories, root)
    root["children"][-1]["class_weights"][0] += 0.001
    assert "weighs" in find_difference(C45Classifier().fit(X, y), y.cat.categories, root)
