"""Draw the pictures of lookahead: python docs/images/draw_lookahead.py FOLDER_OF_PUBLIC_TABLES"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure

import fasttree as ft

FOLDER, DATA = Path(__file__).parent, Path(sys.argv[1])
LEAVES = (2, 4, 6, 8, 12, 16, 24, 32, 48)
TABLES = {
    "numeric/eeg": ft.DecisionTreeClassifier,
    "large/california_housing": ft.DecisionTreeRegressor,
    "numeric/page": ft.DecisionTreeClassifier,
}
NAMES = ("Greedy", "Lookahead")


def read_split(name: str, seed: int = 0) -> list[tuple[pl.DataFrame, pl.Series]]:
    table = pl.read_parquet(DATA / f"{name}.parquet").sample(fraction=1, shuffle=True, seed=seed)
    n = int(0.8 * len(table))
    return [(part[:, :-1], part[:, -1]) for part in (table[:n], table[n:])]


train, held_out = read_split("large/adult")
figure = Figure(figsize=(13, 7.6), layout="constrained")
for level, ax in enumerate(figure.subplots(1, 2)):
    model = ft.DecisionTreeClassifier(max_leaf_nodes=6, lookahead=level).fit(*train)
    ft.plot_tree(model, ax=ax)
    ax.set_title(f"{NAMES[level]}: held-out accuracy {model.score(*held_out):.3f}")
figure.savefig(FOLDER / "lookahead-trees.png", dpi=100)

figure = Figure(figsize=(13, 3.6), layout="constrained")
for (name, kind), ax in zip(TABLES.items(), figure.subplots(1, 3), strict=True):
    splits = [read_split(name, seed) for seed in range(2)]
    for level in (0, 1):
        models = [kind(max_leaf_nodes=n, lookahead=level) for n in LEAVES]
        scores = [np.mean([model.fit(*a).score(*b) for a, b in splits]) for model in models]
        ax.plot(LEAVES, scores, marker="o", label=NAMES[level])
    metric = "R²" if kind is ft.DecisionTreeRegressor else "accuracy"
    ax.set(title=Path(name).name, xlabel="Leaves", ylabel=f"Held-out {metric}", xscale="log")
    ax.set_xticks(LEAVES, map(str, LEAVES))
    ax.minorticks_off()
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, loc="lower right")
figure.savefig(FOLDER / "lookahead-scores.png", dpi=100)
