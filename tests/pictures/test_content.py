"""What the pictures say, held against the rows that trained the tree."""

import re
from datetime import date, timedelta
from inspect import signature

import numpy as np
import polars as pl
import pytest
import sklearn.tree
from hypothesis import given
from hypothesis import strategies as st
from picture_cases import NAMES, load_tree

import fasttree as ft
from fasttree._data.schema import ColumnType
from fasttree._export.values import show_share
from fasttree._pictures.cards import DEFAULTS, describe_tree
from fasttree._pictures.colours import CLASS_COLOURS
from fasttree._pictures.text import Line, show_name, show_short_threshold


def describe(model, **options):
    return describe_tree(model, "test", options)


def texts(card):
    return [row.text for row in card.rows if isinstance(row, Line)]


def labels(model):
    return [(", ".join(c.values).replace("\u00a0", " "), c.remark) for c in describe(model).cards[1:]]


def test_following_the_labels_leads_to_the_predicted_class_and_the_stated_rows():
    rng = np.random.default_rng(0)
    table = pl.DataFrame(
        {
            "age": [int(n) if n % 9 else None for n in rng.integers(60, size=400)],
            "job": [(*"abcde", None)[n] for n in rng.integers(6, size=400)],
            "day": [date(2024, 1, 1) + timedelta(int(n)) for n in rng.integers(99, size=400)],
        }
    )
    y = rng.choice(["no", "yes", "maybe"], 400)
    model = ft.DecisionTreeClassifier(max_depth=6).fit(table, y)
    cards = describe(model, max_depth=6).cards

    def takes(card, value):
        if value is None:
            return "missing" in card.remark and card.remark != "not missing"
        if isinstance(value, str):
            return value in card.values
        if not card.values:
            return card.remark == "not missing"
        sign, limit = card.values[0].split()
        return (value <= (date.fromisoformat if isinstance(value, date) else float)(limit)) == (sign == "≤")

    reached = [[] for _ in cards]
    for row, label, predicted in zip(table.iter_rows(named=True), y, model.predict(table), strict=True):
        at = 0
        while children := [i for i, card in enumerate(cards) if card.parent == at]:
            reached[at].append(label)
            (at,) = (i for i in children if takes(cards[i], row[texts(cards[at])[0]]))
        reached[at].append(label)
        assert texts(cards[at])[0] == predicted
    for card, found in zip(cards, reached, strict=True):
        shares = np.unique(found, return_counts=True)[1] / len(found)
        assert re.match(rf"{len(found)} rows? · {shares.max():.0%}", texts(card)[1])
        assert [share for share, _ in card.rows[1].parts] == pytest.approx(shares)


def test_a_split_on_missing_values_says_so():
    model = ft.DecisionTreeClassifier().fit([[1.0], [2.0], [np.nan]], [0, 0, 1])
    assert labels(model) == [("", "not missing"), ("", "missing")]
    assert [texts(card)[0] for card in describe(model).cards] == ["x0", "class 0", "class 1"]


def test_intervals_and_booleans():
    model = ft.DecisionTreeClassifier(numeric_split="interval").fit([[1], [2], [3]], [0, 1, 0])
    assert labels(model) == [("> 1.5 and ≤ 2.5", ""), ("≤ 1.5 or > 2.5", "")]
    model = ft.DecisionTreeClassifier().fit(pl.DataFrame({"paid": [True, False]}), [0, 1])
    assert [value for value, _ in labels(model)] == ["false", "true"]


@pytest.mark.parametrize("name", NAMES)
def test_every_leaf_is_shown_or_counted(name):
    model = load_tree(name)
    content = describe(model)
    parents = {card.parent for card in content.cards}
    ends = [card for index, card in enumerate(content.cards) if index not in parents]
    counts = [int(texts(card)[-1].split()[0].replace(",", "")) if card.is_truncated else 1 for card in ends]
    assert sum(counts) == model.get_n_leaves()
    assert sum(card.weight_share for card in ends) == pytest.approx(1)
    assert len(content.cards) <= 40
    is_stated = any(f"of {model.tree_.node_count:,} nodes" in note for note in content.notes)
    assert is_stated == any(card.is_truncated for card in ends)
    if name != "extreme_levels":  # Infinity is one of its levels.
        assert not re.search(r"\bnan\b|[>≤=]\sinf", ft.export_svg(model))


def test_a_wide_split_keeps_its_largest_branches_and_the_missing_one():
    model = load_tree("wide")
    *shown, rest = describe(model).cards[1:]
    assert sum("missing" in card.remark for card in shown) == 1
    assert ["city 1"] in [card.values for card in shown]
    assert rest.remark == f"{model.get_n_leaves() - len(shown)} more branches"
    assert len(describe(model, max_depth=1).cards) == model.tree_.node_count


def test_limits():
    model = load_tree("chain")
    assert len(describe(model, max_depth=0).cards) == len(describe(model, max_nodes=1).cards) == 1
    assert len(describe(model, max_depth=100).cards) == 201
    assert len(describe(model, max_nodes=100).cards) == 99
    assert ft.export_svg(model, max_nodes=5000).count("<path") == model.tree_.node_count - 1


def test_options():
    model = ft.DecisionTreeRegressor().fit([[0], [1], [1]], [2001.25, 2003, 2005], sample_weight=[2, 1, 1])
    cards = describe(model, feature_names=["a"], impurity=True, node_ids=True, proportion=True).cards
    assert texts(cards[0])[0] == "a"
    assert texts(cards[1]) == ["2001.2", "33% of rows", "weight 2", "impurity 0", "node 1"]
    assert texts(cards[2]) == ["2004", "67% of rows", "impurity 1", "node 2"]
    plain = describe(load_tree("cart"), filled=False, class_names=True)
    assert not {card.outline for card in plain.cards} & set(CLASS_COLOURS)
    assert describe(load_tree("nine_outputs")).notes[0] == "Showing the first 4 of 9 outputs."
    assert "takes all the split's branches" in describe(load_tree("c45")).notes[-1]


def test_label_says_which_cards_name_their_figures():
    model = ft.DecisionTreeRegressor().fit([[0], [1]], [2, 6])
    named = [["x0", "2 rows · value 4", "impurity 4"], ["2", "1 row", "impurity 0"]]
    bare = [["x0", "2 · 4", "4"], ["2", "1", "0"]]
    for label, expected in {"all": named, "root": [named[0], bare[1]], "none": bare}.items():
        assert list(map(texts, describe(model, label=label, impurity=True).cards[:2])) == expected


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(ft.plot_tree, sklearn.tree.plot_tree), (ft.export_graphviz, sklearn.tree.export_graphviz)],
)
def test_every_option_of_scikit_learn_is_known(ours, theirs):
    _, *names = signature(theirs).parameters
    assert set(names) <= {*signature(ours).parameters, *DEFAULTS}


def test_a_branch_without_rows_says_whose_answer_it_gives():
    table = pl.DataFrame({"v": pl.Series(list("aaaabbb"), dtype=pl.Enum(list("abc")))})
    model = ft.C45Classifier().fit(table, list("ppppqqq"))
    assert texts(describe(model).cards[-1]) == ["p", "0 rows · as its parent"]


@pytest.mark.parametrize("export", [ft.export_svg, ft.export_html, ft.export_graphviz])
def test_bad_arguments(export):
    model = load_tree("cart")
    for bad in [
        {"max_depth": -1},
        {"max_nodes": 0},
        {"max_nodes": 10**6},
        {"precision": 1.5},
        {"label": "some"},
        {"class_names": ["a"]},
    ]:
        with pytest.raises(ValueError, match=next(iter(bad))):
            export(model, **bad)
    with pytest.raises(TypeError, match="colour"):
        export(model, colour="red")
    with pytest.raises(TypeError, match="estimators_"):
        export(ft.RandomForestClassifier(2).fit([[0], [1]], [0, 1]))
    with pytest.raises(ValueError, match="not fitted"):
        export(ft.DecisionTreeClassifier())


@given(st.floats(allow_nan=False, allow_infinity=False, min_value=-1e300, max_value=1e300))
def test_a_threshold_is_right_or_says_that_it_is_cut(threshold):
    text = show_short_threshold(threshold, ColumnType(), 3)
    shown = float(text.replace("…", ""))
    assert shown == pytest.approx(threshold, rel=1e-2 if "…" in text else 1e-14, abs=0)


@given(st.text(st.characters()))
def test_any_name_can_be_written_in_xml(name):
    assert re.fullmatch("[\x20-\x7e\xa0-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]+", show_name(name))


def test_shares_are_never_rounded_to_all_or_none():
    assert [show_share(share) for share in (0, 0.001, 0.999, 1)] == ["0%", "<1%", ">99%", "100%"]
