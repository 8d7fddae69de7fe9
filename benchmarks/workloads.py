"""The jobs that are timed, and the ratios that fasttree aims for."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

# What is timed: `fit`, `predict` on the held-out rows, or `predict` on one of them.
Figure = Literal["fit", "predict", "row"]
EVERY_FIGURE: tuple[Figure, ...] = ("fit", "predict", "row")
# A fit that takes this long runs once, since the machine's noise averages out over it.
LONG_SECONDS = 10
HISTOGRAM_PEERS = ("lightgbm", "xgboost", "sklearn-hist", "onedal")
BOOSTERS = ("lightgbm", "xgboost", "lightgbm-quantized")
GROWTH_ROWS = (10_000, 100_000)
GROWTH_OPTIONS = {"interval": {"numeric_split": "interval"}, "gain-ratio": {"criterion": "gain_ratio"}}


class Workload(NamedTuple):
    table: str
    peers: tuple[str, ...]  # After one round, only the first of them and the fastest go on.
    n_rows: int | None = None  # To train on. None is four fifths of a public table.
    kind: str = "tree"  # A key of `CONTENDERS`.
    depth: int | None = None
    max_bins: int | Literal["auto"] | None = "auto"
    n_trees: int | None = None
    criterion: str | None = None  # None is each library's default.
    own_options: Mapping[str, Any] = {}  # For fasttree alone.
    figures: tuple[Figure, ...] = ("fit",)  # The first says which peer is the fastest.
    n_held_out: int | None = None  # At most.
    score: str | None = None  # A key of `SCORES`. None is accuracy or R².
    n_rounds: int = 3
    patience: float = 2  # A peer that takes more seconds runs once.
    matches_score: bool = False  # fasttree gets as many trees as it needs to score as the first peer does.


def million(table: str, *peers: str, **options: Any) -> Workload:
    return Workload(table, peers, 1_000_000, depth=10)._replace(**options)


def forest(table: str, *peers: str, **options: Any) -> Workload:
    return Workload(table, peers, kind="forest", n_trees=20, patience=LONG_SECONDS)._replace(**options)


def boosted(table: str, n_rows: int | None = None) -> Workload:
    return Workload(table, BOOSTERS, n_rows, "boosting", depth=6, max_bins=255, n_trees=100, score="auc")


HEADLINE = million("synthetic", *HISTOGRAM_PEERS, max_bins=255, n_rounds=5, patience=LONG_SECONDS)
WORKLOADS = {
    "synthetic-10": HEADLINE._replace(figures=EVERY_FIGURE),
    "synthetic-10-binned": HEADLINE._replace(peers=("lightgbm",), kind="binned tree", n_rounds=3),
    "exact-10": million("synthetic", "lightgbm", "sklearn-hist", "sklearn", patience=LONG_SECONDS),
    "exact-entropy-10": million("synthetic", "sklearn", criterion="entropy"),
    "exact-full": million("synthetic", "onedal", depth=None),
    "exact-covertype": Workload("covertype", ("onedal",)),
    "flights-10": Workload("flights_delay", ("onedal", "lightgbm"), depth=10, max_bins=255),
    "minutes-10": Workload("flights_delay_minutes", ("onedal", "lightgbm"), depth=10, max_bins=255),
    "fashion-full": Workload("fashion_mnist", ("onedal",), max_bins=255),
    "iris": Workload("iris", ("sklearn",)),
    "scale-rows": million("synthetic", n_rows=10_000_000, max_bins=255),
    "scale-columns": million("tenfold", max_bins=255),
    "forest-synthetic": forest("synthetic", "onedal", n_rows=200_000, figures=("fit", "predict")),
    "forest-covertype": forest("covertype", "onedal"),
    "forest-flights": forest("flights_delay", "onedal", figures=("fit", "predict")),
    "forest-minutes": forest("flights_delay_minutes", "onedal"),
    "forest-adult": forest("adult", "onedal", figures=EVERY_FIGURE),
    "forest-diabetes": forest("diabetes130", "onedal"),
    "forest-fashion": forest("fashion_mnist", "onedal"),
    "forest-california": forest("california_housing", "sklearn", "onedal", n_trees=100),
    "forest-classes": forest(
        "letters", "sklearn", "onedal", n_rows=20_000, n_trees=100, figures=("fit", "row")
    ),
    "match-adult": forest("adult", "fastforest", matches_score=True),
    "match-california": forest("california_housing", "fastforest", matches_score=True),
    "match-flights": forest("flights_delay", "fastforest", matches_score=True),
    "shape-wide": million("wide", "onedal", n_rows=4000),
    "shape-classes": million("classes", "onedal", n_rows=200_000),
    "shape-singletons": million("singletons", "sklearn", n_rows=1000),
    "shape-categories": million("categories", "lightgbm"),
    "shape-survey": million("survey", "sklearn", n_rows=200),
    "shape-missing": million("missing", "sklearn-hist", "lightgbm"),
    "shape-sparse": million("sparse", "xgboost", "sklearn", n_rows=200_000),
    "shape-zeros": million("zeros", *HISTOGRAM_PEERS, n_rows=200_000),
    **{
        f"shape-{table}": million(table, *HISTOGRAM_PEERS)
        for table in ("sorted", "rare", "weights", "float64", "fortran", "strings")
    },
    "text-tree": Workload("text", ("sklearn",), 50_000, depth=30),
    "text-forest": Workload("text", ("sklearn",), 50_000, "forest", n_trees=10),
    **{
        f"{name}-{n_rows}": Workload("synthetic", (), n_rows, own_options=options)
        for name, options in GROWTH_OPTIONS.items()
        for n_rows in GROWTH_ROWS
    },
    "lookahead": Workload("synthetic", ("sklearn",), 200_000, depth=4, own_options={"lookahead": 1}),
    "shap": Workload(
        "flights_delay_minutes",
        ("xgboost", "shap"),
        100_000,
        "shap",
        depth=12,
        n_trees=20,
        figures=("predict",),
        n_held_out=400,
    ),
    "boosting-synthetic": boosted("synthetic", 500_000),
    "boosting-flights": boosted("flights_delay"),
    "boosting-diabetes": boosted("diabetes130-30"),
    "own-squares": Workload("california_housing", ("built-in",), kind="squares", n_trees=20),
    "own-uplift": Workload("uplift", ("causalml",), 20_000, "uplift", depth=8, n_trees=20),
    "own-survival": Workload("survival", ("sksurv",), 5000, "survival", n_trees=20, score="concordance"),
    **{f"c45-{table}": Workload(table, ("j48",), kind="c45") for table in ("adult", "connect4", "covertype")},
}


class Target(NamedTuple):
    workload: str
    peer: str
    ratio: float  # The peer's time over fasttree's, at least.
    figure: Figure = "fit"
    score_loss: float | None = None  # At most.


TARGETS = (
    Target("synthetic-10", "lightgbm", 30),
    Target("synthetic-10", "onedal", 2, "predict"),
    Target("exact-10", "lightgbm", 18),
    Target("exact-10", "sklearn", 100),
    Target("iris", "sklearn", 1),
    Target("forest-synthetic", "onedal", 6),
    Target("forest-synthetic", "onedal", 2, "predict"),
    Target("forest-covertype", "onedal", 6, score_loss=0.003),
    Target("forest-flights", "onedal", 4),
    Target("forest-flights", "onedal", 3, "predict"),
    Target("forest-minutes", "onedal", 4),
    Target("forest-adult", "onedal", 3),
    Target("forest-adult", "onedal", 3, "predict"),
    Target("forest-diabetes", "onedal", 3),
    Target("forest-california", "sklearn", 6),
    Target("forest-classes", "sklearn", 6),
    Target("c45-adult", "j48", 10),
)
# The time on the larger of `GROWTH_ROWS` over that on the smaller, at most.
GROWTH_TARGET = 15
