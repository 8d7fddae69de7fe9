"""Fitted models of every kind, each with rows on which an export is likely to part from `predict`."""

import math
from datetime import date, datetime, timedelta
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl

import fasttree as ft
from fasttree._export.subject import read_trees
from fasttree._tree.splits import list_branches

N_ROWS = 300
PROBED_SPLITS = 40  # Of each tree.
UNSEEN_TEXT = ["never seen", "NURSE", "nurse ", "", "a"]
AWKWARD_TEXT = [
    "it's",
    'say "hi"',
    "back\\slash\\",
    "two\nlines\r\n",
    "*/ /* --",
    "??/ ??= ??'",
    "'); DROP TABLE t; --",
    "%s :name $1 ? $$ {0}",
    "`[]`",
    "名前 é 🌲",
    "\t\x01f\x7f\u202e",
]


class Case(NamedTuple):
    model: Any
    rows: pl.DataFrame  # With the model's columns, in order; x0, x1, ... if it was fitted on an array.

    @property
    def X(self):
        """The rows as the model's own methods take them."""
        return self.rows if hasattr(self.model, "feature_names_in_") else self.rows.to_numpy()

    @property
    def cells(self):
        """The rows as float64: seconds for times, level numbers (-1 if unseen), and NaN if missing."""
        return read_cells(self.model, self.X)


def read_cells(model, X):
    cells = model._conform(X).cells
    return np.array(np.column_stack(cells) if isinstance(cells, list) else cells, np.float64, order="C")


def with_gaps(table, seed=1):
    rng = np.random.default_rng(seed)
    return pl.DataFrame([s.clone().scatter(np.flatnonzero(rng.random(len(s)) < 0.1), None) for s in table])


def mixed_table():
    rng = np.random.default_rng(0)
    day, moment = date(1969, 12, 1), datetime(2024, 3, 30)

    def draw(stop):
        return rng.integers(stop, size=N_ROWS).tolist()

    return pl.DataFrame(
        {
            "wide": rng.normal(size=N_ROWS),
            "narrow": rng.normal(size=N_ROWS).astype(np.float32),
            "count": [n - 10 for n in draw(40)],
            "flag": [bool(n) for n in draw(2)],
            "job": [("clerk", "cook", "nurse", "pilot", "vet", "smith", "miner")[n] for n in draw(7)],
            "size": [("S", "M", "L")[n] for n in draw(3)],
            "day": [day + timedelta(n) for n in draw(90)],
            "moment": [moment + timedelta(microseconds=n) for n in draw(10**12)],
            "zoned": pl.Series(draw(10**15)).cast(pl.Datetime("us", "Asia/Tokyo")),
            "clock": [(moment + timedelta(seconds=n)).time() for n in draw(86_400)],
            "wait": [timedelta(milliseconds=n - 10**8) for n in draw(4 * 10**8)],
        }
    )


def extreme_table():
    """Values whose thresholds are hard to write down, or to compare with."""
    rng = np.random.default_rng(2)
    tiny, huge = [0, 5e-324, 1e-323, -5e-324, 2.3e-308, 1e-300], [1e308, 1.7e308, -1.7e308]
    neighbours = [0.1, math.nextafter(0.1, 1), 0.3, 0.1 + 0.2, 1 / 3]
    single = np.array([0.1, 0.2, 0.3, 16_777_216, 16_777_218, 3e38, 1e-44], np.float32)
    large = [2**53, 2**53 + 2, 2**60, 2**60 + 256, 2**60 + 1024, -(2**62), -(2**62) - 1024, 2**63 - 1, 7]
    return pl.DataFrame(
        {
            "wide": rng.choice([*tiny, *huge, *neighbours, math.inf, -math.inf], N_ROWS),
            "narrow": rng.choice([*single, *np.nextafter(single, np.float32(1))], N_ROWS),
            "large": rng.choice(large, N_ROWS),
        }
    )


def level_table():
    """Columns of other types than text, to serve as categories."""
    table = mixed_table()
    few = pl.int_range(N_ROWS).shuffle(3) % 5
    return table.select(
        pl.col("count") % 6,
        "flag",
        (pl.col("wide").round() / 10),
        (pl.col("narrow").round() / 10),
        *(pl.col(name).gather(few.shuffle(seed)) for seed, name in enumerate(table.columns[6:])),
    )


ORDERS = {"size": ["xs", "s", "m", "l", "xl", "xxl"], "grade": [9, 2, 7, 4, 5, 1]}


def fit_ordered(model, names=("size", "grade")):
    """Each ordered column declares two values that training lacks. The rows have those, and others."""
    rng, wide = np.random.default_rng(11), gappy().select("wide", "job")
    table = with_gaps(
        pl.DataFrame({name: np.take(ORDERS[name], rng.choice([1, 2, 4, 5], N_ROWS)) for name in names})
    ).hstack(wide if "size" in names else wide.select("wide"))
    y, X = make_targets(table), table.to_pandas()
    for name in names:
        X[name] = pd.Categorical(X[name], ORDERS[name], ordered=True)
    model.fit(X, (y * 3).astype(int) if hasattr(model, "predict_proba") else y)
    others = {"size": "huge", "grade": 3}
    changed = [
        table.head(60).with_columns(pl.lit(value, table[name].dtype).alias(name))
        for name in names
        for value in (*ORDERS[name], others[name])
    ]
    return Case(model, pl.concat([table, *changed]).rechunk())


def awkward_table():
    rng = np.random.default_rng(4)
    return pl.DataFrame(
        {
            name: rng.choice(AWKWARD_TEXT, N_ROWS) if number % 2 else rng.normal(size=N_ROWS)
            for number, name in enumerate(AWKWARD_TEXT)
        }
    )


def make_targets(table, n_outputs=1):
    """Numbers in [0, 1) that depend a little on every column."""
    rng = np.random.default_rng(5)
    ranks = np.column_stack([s.rank("dense").fill_null(0).to_numpy() for s in table]).astype(float)
    waves = np.sin(ranks / ranks.max(axis=0) * 5) @ rng.normal(size=(table.width, n_outputs))
    targets = (waves + rng.normal(size=waves.shape) / 2).argsort(axis=0).argsort(axis=0) / len(table)
    return targets[:, 0] if n_outputs == 1 else targets


def fit(model, table, classes=("low", "mid", "high"), *, n_outputs=1, as_array=False, weigh=False):
    y = make_targets(table, n_outputs)
    if as_array:
        table = table.rename({name: f"x{number}" for number, name in enumerate(table.columns)})
    if hasattr(model, "predict_proba"):
        y = np.array(classes)[(y * len(classes)).astype(int)]
    weights = np.random.default_rng(6).random(len(table)) + 0.1 if weigh else None
    return probe(model.fit(table.to_numpy() if as_array else table, y, weights), table)


def values_around(limit, dtype):
    """The values of a type that lie nearest to a limit, on both sides."""
    if dtype == pl.Boolean or not math.isfinite(limit):
        return []
    if dtype.is_float():
        real = np.float32 if dtype == pl.Float32 else np.float64
        with np.errstate(over="ignore"):
            near = real(limit)
            return [float(near), *(float(np.nextafter(near, real(end))) for end in (-np.inf, np.inf))]
    if dtype.is_integer():
        # Past 2**53 an integer is rounded first, so the turn comes halfway to the next float.
        turns = math.floor(limit), math.floor(Fraction(limit) + Fraction(math.ulp(limit)) / 2)
        return [n for turn in turns for n in (turn - 1, turn, turn + 1) if abs(n) < 2**63]
    if dtype == pl.Date:
        return [math.floor(limit / 86_400) + step for step in (-1, 0, 1)]
    ticks = [math.floor(Fraction(limit) * 10**6) + step for step in (-1, 0, 1, 2)]
    return [tick * 1000 for tick in ticks if 0 <= tick < 86_400 * 10**6] if dtype == pl.Time else ticks


def odd_values(column, is_category):
    """In the column's physical type."""
    known = column.to_physical().unique().sort().head(12).to_list() if is_category else []
    if column.dtype == pl.String:
        return [None, *known, *UNSEEN_TEXT]
    if column.dtype.is_float():
        return [None, *known, math.nan, math.inf, -math.inf, 0.0, -0.0]
    if column.dtype == pl.Int64:
        return [None, *known, 0, 99, 2**63 - 1, -(2**63)]
    return [None, False, True] if column.dtype == pl.Boolean else [None, *known, 0]


def probe(model, table):
    """Add to the training rows some that reach a split, with the tested value moved to an edge."""
    rng, cells = np.random.default_rng(7), read_cells(model, Case(model, table).X)
    changes = {name: [] for name in table.columns}
    for tree in read_trees(model, "probe")[:3]:
        ends = tree.apply(cells)
        for node in rng.permutation(np.flatnonzero(tree.children_left >= 0))[:PROBED_SPLITS]:
            last = node
            while tree.children_right[last] >= 0:
                last = tree.children_right[last]
            if not len(arrivals := np.flatnonzero((node <= ends) & (ends <= last))):
                continue
            column = table.to_series(int(tree.feature[node]))
            values = odd_values(column, model.categories_[tree.feature[node]] is not None)
            for branch in list_branches(tree, node):
                values += values_around(branch.lower, column.dtype) + values_around(
                    branch.upper, column.dtype
                )
            changes[column.name] += [(int(rng.choice(arrivals)), value) for value in dict.fromkeys(values)]
    parts = [table, with_gaps(with_gaps(table.head(100), 8), 9), table.clear(1)]
    for name, changed in changes.items():
        if changed:
            rows, values = zip(*changed, strict=True)
            column = pl.Series(name, values, table[name].to_physical().dtype).cast(table[name].dtype)
            parts.append(table[list(rows)].with_columns(column))
    return Case(model, pl.concat(parts).rechunk())


def fit_chain(n_rows=2400):
    """A leaf comes off at each level."""
    table = pl.DataFrame({"x": np.arange(float(n_rows))})
    return probe(ft.DecisionTreeClassifier().fit(table, np.arange(n_rows) % 2), table)


def fit_many_levels():
    table = pl.DataFrame({"code": [f"c{n}" for n in range(1500)] * 2})
    y = np.tile(np.random.default_rng(10).integers(4, size=1500), 2)
    return probe(ft.DecisionTreeClassifier().fit(table, y), table)


def fit_extreme_levels():
    """Levels with no number between them, or none beyond them."""
    levels = [-math.inf, -1.7976931348623157e308, 0.0, 5e-324, 1.0, math.nextafter(1, 2), math.inf]
    table = pl.DataFrame({"level": levels * 2})
    model = ft.ID3Classifier(categorical_features=[0]).fit(table, [1, 2, 0, 1, 0, 2, 3] * 2)
    return probe(model, table)


def fit_near_tie(order):
    """For a missing value the second class of `order` is ahead, but by less than C4.5 counts."""
    y = pl.Series(list(order), dtype=pl.Enum(list(order)))
    return ft.C45Classifier(prune=False).fit([["p"], ["q"]], y, [1e7, 1e7 + 1])


def fit_pruned():
    model = cart(random_state=0).fit(table := gappy(), make_targets(table) > 0.5)
    return probe(model.prune(max_leaf_nodes=9), table)


def fit_two_costs(costs):
    return fit(ft.ExtraTreesClassifier(5, costs=costs, random_state=0), numbers().head(40), (0, 1))


def gappy():
    return with_gaps(mixed_table())


def numbers():
    return gappy().select("wide", pl.col("narrow", "count").cast(pl.Float64))


cart, regressor, few = (
    ft.DecisionTreeClassifier,
    ft.DecisionTreeRegressor,
    {"max_depth": 5, "random_state": 0},
)
# Small whole numbers, so that many expected costs are equal but for rounding.
COSTS = [[0, 1, 2], [3, -1, 1], [2, 2, 0]]
TREES = {
    "cart": lambda: fit(cart(), gappy()),
    "complete": lambda: fit(cart(max_depth=6), mixed_table(), (False, True)),
    "regressor": lambda: fit(regressor(max_depth=7), gappy(), weigh=True),
    "array": lambda: fit(cart(max_depth=6), numbers(), (3, -1, 2**40), as_array=True),
    "extremes": lambda: fit(regressor(), with_gaps(extreme_table())),
    "one_vs_rest": lambda: fit(cart(categorical_split="one_vs_rest"), gappy().select("job", "size", "flag")),
    "intervals": lambda: fit(cart(numeric_split="interval"), gappy()),
    "bands": lambda: fit(cart(numeric_split="multiway", categorical_split="multiway"), gappy()),
    "widths": lambda: fit(regressor(numeric_split="equal_width", max_branches=4, max_depth=4), gappy()),
    "typed_levels": lambda: fit(cart(categorical_features=list(range(9))), with_gaps(level_table())),
    "ordered": lambda: fit_ordered(cart()),
    "ordered_intervals": lambda: fit_ordered(cart(numeric_split="interval")),
    "ordered_numbers": lambda: fit_ordered(regressor(max_depth=5), ["grade"]),
    "id3_ordered": lambda: fit_ordered(ft.ID3Classifier(max_branches=3)),
    "c45_ordered": lambda: fit_ordered(ft.C45Classifier(prune=False)),
    "extreme_levels": fit_extreme_levels,
    "many_levels": fit_many_levels,
    "awkward": lambda: fit(cart(), awkward_table(), AWKWARD_TEXT),
    "outputs": lambda: fit(cart(max_depth=5), gappy(), n_outputs=2),
    "regressor_outputs": lambda: fit(regressor(max_depth=5), gappy(), n_outputs=2),
    "pruned": fit_pruned,
    "cart_costs": lambda: fit(cart(min_samples_leaf=5, costs=COSTS), numbers()),
    "leaf": lambda: fit(cart(min_samples_split=10**6), gappy()),
    "one_class": lambda: fit(cart(), gappy(), ["only"]),
    "chain": fit_chain,
    "id3": lambda: fit(ft.ID3Classifier(max_branches=4), mixed_table()),
    "id3_gaps": lambda: fit(ft.ID3Classifier(max_branches=3), gappy()),
    "c45": lambda: fit(ft.C45Classifier(), mixed_table()),
    "c45_gaps": lambda: fit(ft.C45Classifier(prune=False, min_cases=4), gappy(), weigh=True),
    "c45_costs": lambda: fit(ft.C45Classifier(min_cases=6, costs=COSTS), numbers()),
    "c45_levels": lambda: fit(ft.C45Classifier(prune=False), gappy().select("job", "size", "flag")),
}
FORESTS = {
    "forest": lambda: fit(ft.RandomForestClassifier(6, **few), gappy()),
    "forest_two_classes": lambda: fit(ft.RandomForestClassifier(6, **few), gappy(), (0, 1)),
    "forest_ties": lambda: fit(ft.ExtraTreesClassifier(4, random_state=0), numbers().head(60), as_array=True),
    "forest_costs": lambda: fit(ft.ExtraTreesClassifier(5, costs=COSTS, random_state=0), numbers().head(40)),
    "forest_two_costs": lambda: fit_two_costs([[0, 0.1], [0.4, 0]]),
    "forest_perverse_costs": lambda: fit_two_costs([[0.3, 0], [0, 0.2]]),
    "forest_regressor": lambda: fit(ft.RandomForestRegressor(5, **few), gappy()),
    "forest_bands": lambda: fit(
        ft.ExtraTreesRegressor(3, numeric_split="multiway", categorical_split="multiway", **few), gappy()
    ),
    "forest_ordered": lambda: fit_ordered(ft.ExtraTreesClassifier(4, **few)),
    "forest_outputs": lambda: fit(ft.RandomForestClassifier(3, **few), gappy(), n_outputs=2),
    "forest_regressor_outputs": lambda: fit(ft.RandomForestRegressor(3, **few), gappy(), n_outputs=2),
}
CASES = TREES | FORESTS


@cache
def load_case(name):
    return CASES[name]()
