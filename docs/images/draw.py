"""Draw the pictures in this folder from the bundled penguins: python docs/images/draw.py"""

from importlib.resources import files
from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

import fasttree as ft

FOLDER = Path(__file__).parent

penguins = pl.read_csv(
    files("fasttree._cli").joinpath("examples/penguins.csv").read_bytes(), null_values="NA"
)
X, y = penguins.drop("species"), penguins["species"]
model = ft.DecisionTreeClassifier(ccp_alpha="cv").fit(X, y)

small = model.prune(max_leaf_nodes=6, merge_leaves=True)
(FOLDER / "penguins.svg").write_text(ft.export_svg(small, title="Which penguin is it?"), "utf-8")
(FOLDER / "focus.svg").write_text(ft.export_svg(small, focus="Chinstrap"), "utf-8")

figure = Figure(figsize=(13, 3.6), layout="constrained")
left, middle, right = figure.subplots(1, 3)
ft.plot_importances(model, ax=left)
ft.plot_pruning_curve(model, ax=middle)
ft.plot_thresholds(X, y, "flipper_length_mm", ax=right)
figure.savefig(FOLDER / "plots.png", dpi=100)
