"""The exports' trees, and those that are hard to draw."""

# ruff: noqa: RUF001

from functools import cache

import numpy as np
import polars as pl
from export_cases import TREES, load_case

import fasttree as ft

MARKUP = [
    "</script><script>window.ran = 1</script>",
    '<img src="x" onerror="window.ran = 1">',
    "<!-- <script>",
    "&amp; &lt;b&gt; &#65; & ]]>",
    "$x^2$ $title \\$",
    "\\N \\G \\l end\\",
    "\"double\" 'single'",
]
SCRIPTS = [
    "客户的年收入（人民币）",
    "الدخل السنوي للعميل",
    "😀🌲🌲 emoji",
    "ЖШЩЮ доход",
    "ｆｕｌｌ",
    "می\u200cخواهم",
]
LONG = [
    "W" * 300,
    "a_very_long_name_" * 9 + "end",
    "很长的名字" * 30,
    "i" * 500,
    "e" + "\u0301" * 3,
    "MMM mmm @@@ %%%",
]


def fit_named(names):
    """They serve as columns, levels and classes."""
    rng = np.random.default_rng(0)
    table = {name: rng.choice(names, 200) if i % 2 else rng.normal(size=200) for i, name in enumerate(names)}
    return ft.DecisionTreeClassifier(max_depth=4).fit(pl.DataFrame(table), rng.choice(names, 200))


def fit_wide():
    rng = np.random.default_rng(0)
    cities = [f"city {n}" if n % 97 else None for n in [*range(400), *rng.zipf(1.3, 3000) % 400]]
    model = ft.DecisionTreeClassifier(categorical_split="multiway", category_penalty=0)
    return model.fit(pl.DataFrame({"city": cities}), rng.integers(12, size=len(cities)))


def fit_outputs():
    rng = np.random.default_rng(0)
    return ft.DecisionTreeRegressor(max_depth=2).fit(rng.random((50, 2)), rng.random((50, 9)))


OTHERS = {
    "markup": lambda: fit_named(MARKUP),
    "scripts": lambda: fit_named(SCRIPTS),
    "long": lambda: fit_named(LONG),
    "wide": fit_wide,
    "nine_outputs": fit_outputs,
    "member": lambda: load_case("forest").model.estimators_[1],
    "member_bands": lambda: load_case("forest_bands").model.estimators_[0],
}
NAMES = [*TREES, *OTHERS]


@cache
def load_tree(name):
    return OTHERS[name]() if name in OTHERS else load_case(name).model


def count_overlaps(boxes):
    """Among rows of (left, top, right, bottom)."""
    boxes = np.asarray(boxes, float)
    meet = (boxes[:, None, :2] < boxes[None, :, 2:]).all(axis=2)
    return int(np.triu(meet & meet.T, 1).sum())
