import io
from datetime import date, datetime, time, timedelta

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from export_cases import gappy, make_targets
from matplotlib import dates, font_manager, pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch
from picture_cases import MARKUP, count_overlaps, load_tree

import fasttree as ft
from fasttree._pictures.axes import _add_new_fonts, style_text


def new_axes(inches=(7, 4)):
    return FigureCanvasAgg(Figure(inches)).figure.add_subplot()


@pytest.fixture
def ax():
    return new_axes()


def require_fonts(*names):
    _add_new_fonts()
    for name in names:
        if not any(known.startswith(name) for known in font_manager.get_font_names()):
            pytest.skip(f"the font {name} is not installed: run ci/run.py system-packages")


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("name", ["cart", "outputs", "wide", "leaf", "c45_gaps", "markup", "scripts", "long"])
def test_text_stays_in_its_card_at_any_size_of_figure(name, caplog):
    if name in ("scripts", "long"):
        require_fonts("Noto Sans CJK", "Symbola")
    ax = new_axes()
    texts = ft.plot_tree(load_tree(name), ax=ax, max_depth=None, max_nodes=15)
    for inches in [(6.4, 4.8), (16, 12)]:
        ax.figure.set_size_inches(inches)
        ax.figure.canvas.draw()  # It would warn of a missing glyph, and fail on a broken formula.
        frames = [p for p in ax.patches if isinstance(p, FancyBboxPatch) and p.get_edgecolor()[3]]
        frames = np.array([frame.get_window_extent().extents for frame in frames])
        assert count_overlaps(frames) == 0
        boxes = np.array([text.get_window_extent().extents for text in texts])
        leading = np.outer(boxes[:, 3] - boxes[:, 1], [0, 0.15, 0, -0.15])
        assert count_overlaps(boxes + leading) == 0
        for text, box in zip(texts, boxes, strict=True):
            is_inside = ((frames[:, :2] <= box[:2]) & (frames[:, 2:] >= box[2:])).all(axis=1).any()
            assert is_inside == (text.get_horizontalalignment() == "center"), text
    assert not caplog.records


@pytest.mark.parametrize(("inches", "is_turned"), [((16, 5), False), ((6, 10), True)])
def test_a_tree_is_turned_to_suit_its_axes(inches, is_turned):
    model = ft.DecisionTreeRegressor().fit(np.arange(16.0)[:, None], np.arange(16))
    leaves = [text for text in ft.plot_tree(model, ax=new_axes(inches)) if text.get_text() == "1 row"]
    assert len(leaves) == 16
    assert len({text.get_position()[0 if is_turned else 1] for text in leaves}) == 1


def test_dollars_are_drawn_as_dollars(ax):
    model = ft.DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    ft.plot_tree(model, ax=ax, feature_names=["$\\bad{$"], class_names=["$a$", "\0\n"])
    with pyplot.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(saved := io.StringIO(), format="svg")
    assert all(f">{text}</text>" in saved.getvalue() for text in ["$\\bad{$", "$a$", "\\x00\\n"])


def test_a_letter_that_no_font_has_gets_advice(monkeypatch):
    _add_new_fonts()
    own = [font for font in font_manager.fontManager.ttflist if font.name.startswith(("DejaVu", "Last"))]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", own)
    with pytest.warns(UserWarning, match="has 名.*fonts-noto-cjk"):
        style_text(["a名"])


def test_an_unused_figure_is_used_and_a_used_one_is_left_alone():
    pyplot.switch_backend("agg")
    model, figure = load_tree("leaf"), pyplot.figure()
    try:
        texts = ft.plot_tree(model, fontsize=9)
        assert texts[0].figure is figure
        assert max(text.get_fontsize() for text in texts) == pytest.approx(9)
        assert ft.plot_importances(model).figure is not figure
    finally:
        pyplot.close("all")


@pytest.mark.parametrize("kind", ["impurity", "permutation"])
def test_importances(ax, kind):
    table = gappy().rename({"wide": MARKUP[4]})
    model = ft.RandomForestRegressor(5, oob_importance=True, random_state=0).fit(table, make_targets(table))
    values = model.feature_importances_ if kind == "impurity" else model.oob_importances_
    ft.plot_importances(model, kind=kind, max_features=10, ax=ax).figure.canvas.draw()
    expected = sorted(zip(values, table.columns, strict=True), reverse=True)[:10]
    assert [
        (b.get_width(), t.get_text()) for b, t in zip(ax.patches, ax.get_yticklabels(), strict=True)
    ] == expected
    assert not any(label.get_parse_math() for label in ax.get_yticklabels())
    assert "1 more column not shown" in ax.get_xlabel()


def test_importances_that_cannot_be_drawn(ax):
    for bad, message in [
        ({"kind": "permutation"}, "oob_importance=True"),
        ({"kind": "x"}, "kind"),
        ({"max_features": 0}, "max_features"),
    ]:
        with pytest.raises(ValueError, match=message):
            ft.plot_importances(load_tree("cart"), ax=ax, **bad)
    with pytest.raises(ValueError, match="not fitted"):
        ft.plot_importances(ft.RandomForestClassifier(), ax=ax)


def test_the_cross_validated_pruning_curve(ax):
    model = ft.DecisionTreeRegressor(ccp_alpha="cv").fit(table := gappy(), make_targets(table))
    _, kept, curve = ft.plot_pruning_curve(model, ax=ax).lines
    assert np.array_equal(curve.get_data(), [model.ccp_table_["n_leaves"], model.ccp_table_["cv_error"]])
    assert kept.get_xydata().tolist() == [[model.get_n_leaves(), model.ccp_table_["cv_error"].min()]]
    assert ax.get_ylabel() == "Cross-validated mean squared error"


@pytest.mark.parametrize(
    ("scoring", "name"), [("brier", "Brier score"), ("accuracy", "error rate"), ("log_loss", "log loss")]
)
def test_the_pruning_curve_names_its_scoring(ax, scoring, name):
    model = ft.DecisionTreeClassifier(ccp_alpha="cv", ccp_scoring=scoring).fit([[0], [1]] * 5, [0, 1] * 5)
    assert ft.plot_pruning_curve(model, ax=ax).get_ylabel() == f"Cross-validated {name}"


@pytest.mark.parametrize("name", ["cart", "id3", "c45", "leaf", "member"])
def test_the_training_curve_runs_from_the_tree_to_its_root(ax, name):
    tree = load_tree(name).tree_
    points = ft.plot_pruning_curve(load_tree(name), ax=ax).lines[0].get_xydata()
    is_leaf = tree.children_left < 0
    impurity = np.average(tree.impurity[is_leaf], weights=tree.weighted_n_node_samples[is_leaf])
    assert points[[0, -1]].ravel() == pytest.approx([tree.n_leaves, impurity, 1, tree.impurity[0]])


@pytest.mark.parametrize("wrap", [np.array, scipy.sparse.csr_array])
def test_threshold_scores_by_hand(ax, wrap):
    ft.plot_thresholds(wrap([[9.0, 0], [9, 2], [9, 3], [9, 4]]), list("aabb"), 1, ax=ax)
    assert ax.lines[0].get_xydata().ravel() == pytest.approx([1, 1 / 6, 2.5, 1 / 2, 3.5, 1 / 6])
    assert (legend(ax), ax.get_xlabel()) == (["Best threshold: ≤ 2.5"], "x1")


@pytest.mark.parametrize(
    ("criterion", "max_bins"), [("gini", None), ("entropy", 16), ("absolute_error", None)]
)
def test_a_dataset_gives_the_curve_of_its_table(criterion, max_bins):
    y, weights = make_targets(table := gappy()), np.random.default_rng(0).random(len(table)) + 0.1
    y = y if criterion == "absolute_error" else np.where(y > 0.5, "high", "low")
    dataset, options = (
        ft.Dataset(table, y, max_bins=max_bins),
        {"criterion": criterion, "sample_weight": weights},
    )
    for column in ("wide", "day"):
        found = ft.plot_thresholds(dataset, column=column, ax=new_axes(), **options)
        expected = ft.plot_thresholds(table, y, column, max_bins=max_bins, ax=new_axes(), **options)
        assert found.lines[0].get_xydata() == pytest.approx(expected.lines[0].get_xydata())
        assert legend(found) == legend(expected)


def test_thresholds_of_dates_lie_on_a_calendar(ax):
    table = pl.DataFrame({"signup": [*(date(2024, 3, day) for day in (1, 3, 5, 7)), None]})
    ft.plot_thresholds(table, list("aabbb"), "signup", ax=ax).figure.canvas.draw()
    assert [dates.num2date(x).day for x in ax.lines[0].get_xydata()[:, 0]] == [2, 4, 6]
    assert legend(ax) == ["Best threshold: ≤ 2024-03-04", "Missing against the rest"]


@pytest.mark.parametrize(
    ("values", "label", "tick"),
    [
        ([time(hour) for hour in (0, 8, 16, 23)], "t", "12:00"),
        ([timedelta(hours=hours) for hours in (0, 8, 16, 24)], "t (hours)", "12"),
        (
            pl.Series([datetime(2024, 1, 1, h) for h in (1, 3, 5, 7)]).dt.replace_time_zone("Asia/Tokyo"),
            "t (Asia/Tokyo)",
            "04:00",
        ),
    ],
)
def test_thresholds_of_times(ax, values, label, tick):
    ft.plot_thresholds(pl.DataFrame({"t": values}), list("aabb"), "t", ax=ax).figure.canvas.draw()
    assert ax.get_xlabel() == label
    assert tick in [text.get_text() for text in ax.get_xticklabels()]


def test_columns_without_thresholds(ax):
    table = pl.DataFrame({"job": ["a", "b"], "same": [1, 1], "gap": [1, None]})
    for column, message in [
        ("job", "is a category"),
        ("same", "no split"),
        ("jobb", "mean 'job'"),
        (3, "no column"),
    ]:
        with pytest.raises(ValueError, match=message):
            ft.plot_thresholds(table, [0, 1], column, ax=ax)
    with pytest.raises(TypeError, match="needs column="):
        ft.plot_thresholds(ft.Dataset(table, [0, 1]), "gap", ax=ax)
    with pytest.raises(ValueError, match="already settled"):
        ft.plot_thresholds(ft.Dataset(table), [0, 1], "gap", max_bins=8, ax=ax)
    assert legend(ft.plot_thresholds(table, [0, 1], "gap", ax=ax)) == ["Missing against the rest"]
