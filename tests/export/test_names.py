"""`class_names` and `feature_names` put each name on the right class or column, in every export."""

from datetime import date, datetime
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure

import fasttree as ft

X = pd.DataFrame({"height": [1, 1, 1, 1], "age": [70, 60, 20, 10]})
Y = pd.Series([3, 3, 1, 1])


def plot_tree(model, **options):
    return " ".join(text.get_text() for text in ft.plot_tree(model, ax=Figure().subplots(), **options))


EXPORTS = [
    *(ft.export_text, ft.export_rules, ft.export_sql, ft.export_c),
    *(ft.export_svg, ft.export_html, ft.export_graphviz, plot_tree),
]


def fit(y=Y, X=X):
    return ft.DecisionTreeClassifier().fit(X, y)


def name_the_old_and_the_young(model, class_names):
    young, old = ft.export_rules(model, as_records=True, class_names=class_names)
    return old["prediction"], young["prediction"]


@pytest.mark.parametrize("export", EXPORTS)
def test_every_export_takes_dicts_and_the_own_names_in_any_order(export):
    export = partial(export, fit())
    assert export(class_names={3: "old", 1: "young"}) == export(class_names=["young", "old"]) != export()
    assert export(class_names=Y.unique()) == export(class_names=["1", "3"])
    assert export(feature_names={"age": "years"}) == export(feature_names=["height", "years"]) != export()
    assert export(feature_names=["age", "height"]) == export()


def test_onnx_and_importances_do_too():
    for names, expected in [(["age", "height"], "age"), ({"age": "years"}, "years"), ({1: "years"}, "years")]:
        assert ft.export_onnx(fit(), feature_names=names).graph.input[1].name == expected
        ax = ft.plot_importances(fit(), feature_names=names, ax=Figure().subplots())
        assert ax.get_yticklabels()[0].get_text() == expected


@pytest.mark.parametrize(
    "classes",
    [
        ("old", "new"),
        ("a", "A"),
        (True, False),
        (3.0, 1.0),
        (date(2020, 1, 1), date(1950, 1, 1)),
        (datetime(2020, 1, 1, 5), datetime(1950, 1, 1, 5)),
    ],
)
@pytest.mark.parametrize("series", [pd.Series, partial(pd.Series, dtype="category"), pl.Series])
def test_classes_of_any_type(classes, series):
    old, young = classes
    y = series([old, old, young, young])
    model = fit(y)
    assert name_the_old_and_the_young(model, {old: "first", young: "last"}) == ("first", "last")
    assert name_the_old_and_the_young(model, [old, young]) == (str(old), str(young))
    in_order = name_the_old_and_the_young(model, sorted(y.unique()))
    assert name_the_old_and_the_young(model, y.unique()) == in_order


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({3: "old"}, ("old", "1")),
        ({"3": "old", "1": "young"}, ("old", "young")),
        ({3: "old", 2: "absent from this fold", 1: "young"}, ("old", "young")),
        ({3: 1, 1: 3}, ("1", "3")),
        (pd.Series({3: "old", 1: "young"}), ("old", "young")),
        (pd.Series(["young", "old"]), ("old", "young")),
        (Y.drop_duplicates(), ("3", "1")),
        ({3, 1}, ("3", "1")),
        ([3, 5], ("5", "3")),
    ],
)
def test_other_ways_to_give_names(given, expected):
    assert name_the_old_and_the_young(fit(), given) == expected


def test_own_names_are_known_in_any_case():
    assert name_the_old_and_the_young(fit(["yes", "yes", "no", "no"]), ["Yes", "No"]) == ("Yes", "No")


def test_the_stand_ins_of_an_array_are_not_its_names():
    assert ft.export_text(fit(X=X.to_numpy()), feature_names=["x1", "x0"]).startswith("if x0 <=")
    assert ft.export_text(fit(X=X.to_numpy()), feature_names={"x1": "age"}).startswith("if age <=")


def test_each_output_has_its_own():
    model = fit(np.column_stack([Y, 5 - Y]))
    assert name_the_old_and_the_young(model, [{3: "old"}, [4, 2]]) == (["old", "2"], ["1", "4"])
    with pytest.raises(ValueError, match="for each of the 2 outputs"):
        ft.export_text(model, class_names={3: "old", 1: "young"})


def test_a_tree_of_a_forest_knows_the_classes():
    y = pd.Series(["old", "old", "new", "new"])
    forest = ft.RandomForestClassifier(1, bootstrap=False, max_features=None).fit(X, y)
    assert name_the_old_and_the_young(forest.estimators_[0], y.unique()) == ("old", "new")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"class_names": {0: "young", 1: "old"}}, "class_names has the key 0, .* and none for '3'"),
        ({"class_names": {"young", "old"}}, "class_names is a set"),
        ({"class_names": 2}, "class_names must be a list of 2 names"),
        ({"feature_names": {"aeg": "years"}}, "feature_names has the key 'aeg'"),
        ({"feature_names": ["age", "target"]}, "feature_names would call 'height' by the name of 'age'"),
    ],
)
def test_names_that_cannot_be_placed_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        ft.export_text(fit(), **options)
