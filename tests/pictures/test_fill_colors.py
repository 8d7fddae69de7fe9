"""`fill_colors` gives each class, or a regressor's values, the caller's colour."""

import sys

import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import fasttree as ft
from fasttree._pictures.cards import describe_tree

X = [[0], [1]]
RED, BLUE = "#ff0000", "#0000ff"


@pytest.fixture(scope="module")
def model():
    return ft.DecisionTreeClassifier().fit(X, ["b", "a"])


def list_leaf_colours(model, fill_colors):
    cards = describe_tree(model, "test", {"fill_colors": fill_colors, "max_nodes": 99}).cards
    return [card.outline for card in cards if model.tree_.children_left[card.node] < 0]


@pytest.mark.parametrize(
    "colours", [["red", "#0000FF"], [(1, 0, 0), "b"], np.eye(3)[[0, 2]], {"b": "blue", "a": "red"}]
)
def test_they_are_in_the_order_of_the_classes(model, colours):
    assert list_leaf_colours(model, colours) == [BLUE, RED]


@pytest.mark.parametrize("export", [ft.export_svg, ft.export_html, ft.export_graphviz])
def test_every_picture_shows_them_if_it_is_filled(model, export):
    assert RED in export(model, fill_colors=[RED, BLUE])
    assert export(model, fill_colors=[RED], filled=False) == export(model, filled=False)


def test_plot_tree_shows_them(model):
    ft.plot_tree(model, ax=(ax := Figure().subplots()), fill_colors=["red", "blue"])
    drawn = [np.reshape(artist.get_facecolor(), (-1, 4)) for artist in (*ax.patches, *ax.collections)]
    assert {RED, BLUE} <= set(map(to_hex, np.concatenate(drawn)))


def test_any_number_of_classes_get_them():
    colours = [f"#0000{number:02x}" for number in range(12)]
    assert list_leaf_colours(ft.DecisionTreeClassifier().fit(np.c_[:12], range(12)), colours) == colours


def test_a_regressor_takes_one_for_its_greatest_value():
    assert list_leaf_colours(ft.DecisionTreeRegressor().fit(X, [5, 1]), ["red"]) == [RED, "#ffbfbf"]


def test_with_several_outputs_they_are_the_first_one_s():
    model = ft.DecisionTreeClassifier().fit(np.c_[:3], [[0, 0], [0, 1], [1, 2]])
    first, second = describe_tree(model, "test", {"fill_colors": [RED, BLUE]}).legend
    assert ([key.colour for key in first], len(second)) == ([None, RED, BLUE], 4)


@pytest.mark.parametrize("colours", [["red"], "rb", 2, {"a": "red"}, ["red", '"/><script>'], ["red", None]])
def test_wrong_ones_are_refused(model, colours):
    with pytest.raises(ValueError, match=r"^fill_colors"):
        ft.export_svg(model, fill_colors=colours)


def test_only_names_need_matplotlib(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.colors", None)
    assert list_leaf_colours(model, [RED, BLUE]) == [BLUE, RED]
    with pytest.raises(ImportError, match="pip install matplotlib"):
        list_leaf_colours(model, ["red", "blue"])
