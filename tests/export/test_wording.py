"""What text, rules, pictures and explanations say of risks, weights, gaps and categories."""

import re
from dataclasses import replace
from html import unescape

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from storage import keep

import fasttree as ft
from fasttree._export.gaps import SHARED
from fasttree._export.values import show_fine_share
from fasttree._pictures.cards import describe_tree
from fasttree._pictures.layout import wrap_label
from fasttree._pictures.text import estimate_width

PLANS = pd.DataFrame({"plan": ["free"] * 100 + ["team"] * 200})
LEFT = ["yes"] * 38 + ["no"] * 62 + ["yes"] * 10 + ["no"] * 190


def picture(model, **options):
    return unescape(" ".join(re.findall(r">([^<]+)</text>", ft.export_svg(model, **options))))


def explanation(model, **options):
    return str(model.explain(PLANS[:1], **options))


WRITERS = [ft.export_text, ft.export_rules, picture, explanation]


def test_a_focus_shows_one_probability_throughout():
    model = ft.DecisionTreeClassifier().fit(PLANS, LEFT)
    assert re.findall(r"class = no .* of yes: (.*)\)", ft.export_text(model, focus="yes")) == [
        "0.380",
        "0.050",
    ]
    assert re.findall(r"class = no .* of yes: (.*)\)", ft.export_rules(model, focus="yes")) == [
        "38.0%",
        "5.0%",
    ]
    assert [rule["probability"] for rule in ft.export_rules(model, as_records=True, focus="yes")] == [
        0.38,
        0.05,
    ]
    assert "+0.220  plan is 'free'" in explanation(model, focus="yes")
    renamed = picture(model, focus="yes", class_names={"yes": "gone"})
    assert re.findall(r"[\d.]+% \w+(?= |$)", renamed)[-3:] == ["16.0% gone", "38.0% gone", "5.0% gone"]
    _, risky, safe = describe_tree(model, "test", {"focus": "yes"}).cards
    assert sum(bytes.fromhex(risky.fill[1:])) < sum(bytes.fromhex(safe.fill[1:])) - 100


@pytest.mark.parametrize("write", WRITERS)
def test_a_focus_must_be_a_class(write):
    with pytest.raises(ValueError, match=r"focus must name a class.*Did you mean 'yes'"):
        write(ft.DecisionTreeClassifier().fit(PLANS, LEFT), focus="yess")
    with pytest.raises(ValueError, match="focus needs a classifier"):
        write(ft.DecisionTreeRegressor().fit(PLANS, range(300)), focus=0)
    model = ft.DecisionTreeClassifier(costs=[[0, 1], [8, 0]]).fit(PLANS, np.equal(LEFT, "yes"))
    assert re.search("[Pp]robability of False", write(model, focus=False))


@pytest.mark.parametrize("write", WRITERS)
def test_costs_are_followed_and_stated(write):
    text = write(ft.DecisionTreeClassifier(costs={("yes", "no"): 8}).fit(PLANS, LEFT))
    assert re.search(r"yes\b[^#]*?(0\.380|38(\.0)?%)", text)
    assert (
        "Predicts yes where its probability is above 11.1%, since a miss costs 8 and a false alarm 1" in text
    )


def test_the_costs_of_several_classes_are_listed():
    model = ft.DecisionTreeClassifier(costs={("yes", "no"): 8, ("a", "a"): -2}).fit(PLANS, ["a", *LEFT[1:]])
    assert "# Costs of predicting a as a: -2; yes as no: 8. Any other mistake costs 1." in ft.export_text(
        model
    )


@pytest.mark.parametrize("focus", [None, "yes"])
@pytest.mark.parametrize("write", WRITERS)
def test_every_weighted_share_says_so(write, focus, tmp_path):
    gappy = PLANS.mask(np.arange(300)[:, None] % 7 == 3)
    for plain in (
        ft.DecisionTreeClassifier().fit(PLANS, LEFT),
        ft.C45Classifier(prune=False).fit(gappy, LEFT),
    ):
        assert "weighted" not in write(plain, focus=focus).replace(SHARED, "").lower()
    ft.DecisionTreeClassifier(class_weight="balanced").fit(PLANS, LEFT).save(tmp_path / "model")
    for model in (
        ft.load(tmp_path / "model"),
        ft.C45Classifier(prune=False).fit(PLANS, LEFT, [3] * 38 + [1] * 262),
    ):
        text = write(model, focus=focus)
        assert not re.search(r"(?<!eighted )(probability|support|confidence)", text)
        assert text.lower().count("weighted") >= 2


def test_a_forest_knows_its_weights_and_gaps_over_all_fits():
    forest = ft.RandomForestClassifier(2, warm_start=True, random_state=0).fit(PLANS, LEFT)
    assert "weighted" not in explanation(forest)
    assert "weighted" in ft.export_text(forest[0]) and "or is missing" not in ft.export_text(forest[0])
    forest.set_params(n_estimators=3).fit(PLANS.mask(np.arange(300)[:, None] == 3), LEFT, [1, 2] * 150)
    forest.set_params(n_estimators=4).fit(PLANS, LEFT)
    assert "weighted" in explanation(forest) and forest._schema.has_missing.all()


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("shape", ["threshold", "interval", "multiway"])
def test_the_rule_that_is_stated_once_is_what_predict_does(shape, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"whole": rng.integers(9, size=60) * 1.0, "gappy": rng.choice([1, 2, 3, np.nan], 60)})
    X["kind"] = rng.choice(list("abcde"), 60)
    model = ft.DecisionTreeRegressor(numeric_split=shape).fit(X, rng.random(60), rng.random(60))
    text, tree = ft.export_text(model), model.tree_
    assert all("gappy" in line for line in text.splitlines() if "is missing" in line)
    assert text.count("with the most rows") == ft.export_rules(model).count("with the most rows") == 1
    for node in np.flatnonzero((tree.feature == 0) | (tree.feature == 2)):
        row = X[model.decision_path(X)[:, node].toarray()[:, 0] > 0][:1]
        row = row.assign(**{X.columns[tree.feature[node]]: None})
        visited = model.decision_path(row).indices
        if node in visited:
            assert max(reversed(tree.children(node)), key=tree.n_node_samples.item) in visited


def test_gaps_are_known_from_any_table_and_are_kept(tmp_path):
    X = pd.DataFrame(
        {"a": np.arange(40.0), "b": [np.nan, *np.arange(39.0) % 2], "c": [*"pq" * 19, "p", None]}
    )
    y = (X["a"] > 9) * 2 + (X["b"] > 0)
    batches = ft.Dataset.from_batches(lambda: [(X[:20], y[:20]), (X[20:], y[20:])])
    for table in (X, ft.Dataset(X), batches):
        ft.DecisionTreeClassifier().fit(table, y).save(tmp_path / "model")
        assert ft.load(tmp_path / "model")._schema.has_missing.tolist() == [False, True, True]


def test_gaps_are_known_in_a_wide_sparse_table(tmp_path):
    rows = np.arange(400)
    X = csr_array((np.where(rows == 7, np.nan, 1.0), (rows, rows % 4 * 5000)), (400, 20_000))
    ft.DecisionTreeClassifier().fit(X, rows % 4).save(tmp_path / "model")
    assert np.flatnonzero(ft.load(tmp_path / "model")._schema.has_missing).tolist() == [15_000]


def test_where_the_rule_is_unknown_or_broken_every_split_speaks():
    old = ft.load(keep.KEPT / "1" / "cart.ftree")
    assert "no gaps" not in ft.export_text(old) + ft.export_rules(old) + picture(old)
    assert ft.export_text(old).count("is missing") == old.tree_.node_count // 2
    model = ft.DecisionTreeClassifier().fit(PLANS, LEFT)
    assert (
        ft.export_rules(model, as_records=True)[1]["text"]
        == "if plan != 'free' or is missing then class = no"
    )
    model.tree_ = replace(model.tree_, n_node_samples=np.array([300, 200, 100]))
    assert "or is missing" in ft.export_text(model) and "no gaps" not in ft.export_text(model)


def fit_categories(n_categories, depth):
    names = np.array([f"job{n:03}" for n in range(n_categories)]).repeat(5)
    y = np.random.default_rng(0).random(n_categories).repeat(5)
    table = pd.DataFrame({"job": names})
    return ft.DecisionTreeRegressor(max_depth=depth, category_penalty=0).fit(table, y), table


@pytest.mark.parametrize(("n_categories", "depth"), [(12, 3), (40, 2), (600, 5)])
def test_a_picture_names_the_categories_that_took_each_branch(n_categories, depth):
    model, table = fit_categories(n_categories, depth)
    visits = model.decision_path(table).toarray()
    for card in describe_tree(model, "test", {"max_depth": depth}).cards[1:]:
        went = sorted(set(table["job"][visits[:, card.node] > 0]))
        assert (card.values, card.remark) in [(went, ""), ([], f"{len(went)} other categories")]
        assert card.values or len(went) > 100
        label = " ".join(line.text for line in wrap_label(card, estimate_width))
        assert label == ", ".join(went) or len(went) > 30


def test_long_lists_are_folded_on_request_but_never_in_records():
    model, _ = fit_categories(600, 1)
    for write in (ft.export_text, ft.export_rules):
        n_listed = write(model).splitlines()[0].count("'job")
        assert n_listed > 200
        assert f"', ... {n_listed - 5} more}}" in write(model, max_categories=30)
        assert write(model, max_categories=n_listed) == write(model)
    assert ft.export_rules(model, as_records=True, max_categories=3) == ft.export_rules(
        model, as_records=True
    )


def test_codes_are_listed_by_their_numbers_and_all_of_them_are_not_listed():
    table = pd.DataFrame({"ward": ["b2", "b10", "9", "10", *[None] * 5]})
    model = ft.DecisionTreeClassifier(category_penalty=0).fit(table, [1] * 4 + [0] * 5)
    assert ft.export_text(model).splitlines()[::2] == [
        "if ward in {'9', '10', 'b2', 'b10'}:",
        "else:  # ward is new or is missing",
    ]
    assert "9, 10, b2, b10" in picture(model)


def test_a_minus_sign_counts_in_that_order_and_a_dash_does_not():
    names = ["(-10, -9]", "(-9, 1]", "(1, 9]", "a-2", "a-10"]
    model = ft.DecisionTreeClassifier(category_penalty=0).fit({"x": names + [None] * 6}, [1] * 5 + [0] * 6)
    assert ft.export_text(model).startswith(f"if x in {{{', '.join(map(repr, names))}}}:")


def test_a_rare_share_keeps_its_digits():
    shares = {0: "0%", 1e-12: "<1%", 0.00034: "0.034%", 0.0051: "0.51%", 0.1152: "11.5%", 0.9996: "99.960%"}
    assert {share: show_fine_share(share) for share in shares} == shares
    assert show_fine_share(1 - 1e-16) == "100%"
    model = ft.DecisionTreeClassifier().fit(PLANS, np.arange(300) == 0, [0.01] + [1] * 299)
    assert "True: 0.00010)" in ft.export_text(model, focus=True)
    assert "+0.00007  plan is 'free'" in explanation(model, focus=True)


def test_c45_says_when_rows_are_counted_twice():
    for write in (ft.export_text, ft.export_rules):
        y = ["yes"] * 100 + ["no"] * 200
        assert SHARED not in write(ft.C45Classifier().fit(PLANS, y))
        assert SHARED in write(ft.C45Classifier().fit(PLANS.mask(np.arange(300)[:, None] == 3), y))
