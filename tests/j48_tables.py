"""Made-up tables for holding C45Classifier against J48, in the layout of the public sets' answers.

To record J48's answers again: PYTHONPATH=benchmarks python tests/j48_tables.py path/to/weka.jar
"""

import gzip
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from weka import Question, ask_j48

ANSWERS = Path(__file__).resolve().parent / "estimators" / "j48"
OPTION_SETS = [
    {},
    {"prune": False},
    {"subtree_raising": False},
    {"min_cases": 1, "confidence": 0.1},
    {"min_cases": 5, "confidence": 0.5},
]
N_QUERIES = 30
# `levels` gives each column's declared values, or 0 for a number, and the class comes last.
RECIPES = {
    "complete": {"seed": 1, "n_rows": 250, "levels": [0, 3, 0, 4, 2, 0, 3]},
    "missing": {"seed": 17, "n_rows": 200, "levels": [0, 3, 0, 4, 2, 3], "missing": 0.2},
    "weighted": {
        "seed": 3,
        "n_rows": 200,
        "levels": [0, 3, 0, 2, 2],
        "missing": 0.1,
        "weights": [0.25, 0.7, 1, 3.3],
    },
    "weightless": {"seed": 4, "n_rows": 150, "levels": [0, 0, 3, 2], "missing": 0.1, "weights": [0, 1, 1, 2]},
    "empty-branches": {"seed": 5, "n_rows": 200, "levels": [7, 6, 0, 5, 5], "missing": 0.05, "unused": 2},
    "many-valued": {"seed": 6, "n_rows": 60, "levels": [18, 3, 0, 25, 2], "noise": 0.1},
    "all-many-valued": {"seed": 7, "n_rows": 40, "levels": [12, 14, 2], "noise": 0.1},
    "close-values": {"seed": 8, "n_rows": 200, "levels": [0, 0, 2], "step": 4e-6},
    "many-numbers": {"seed": 9, "n_rows": 400, "levels": [0, 0, 3], "missing": 0.05, "n_values": 5000},
}


def make_table(seed, n_rows, levels, missing=0.0, weights=None, unused=0, noise=0.25, step=0.1, n_values=40):
    """Labels follow random effects of the columns and of neighbouring pairs of them."""
    generator = np.random.RandomState(seed)
    n_all, n_classes = n_rows + N_QUERIES, levels[-1]
    columns, scores, previous = [], np.zeros((n_all, n_classes)), np.zeros(n_all, int)
    for n_levels in levels[:-1]:
        if n_levels:
            values = bands = generator.randint(n_levels, size=n_all)
            used = generator.permutation(n_levels)[: max(n_levels - unused, 1)]
            values[:n_rows] = used[values[:n_rows] % len(used)]
        else:
            steps = generator.randint(n_values, size=n_all)
            values, bands = np.round((steps - n_values // 3) * step, 9), steps * 4 // n_values
        scores += generator.standard_normal((bands.max() + 1, 2, n_classes))[bands, previous % 2]
        columns.append(np.where(generator.random_sample(n_all) < missing, np.nan, values))
        previous = bands
    used = generator.permutation(n_classes)[: max(n_classes - unused, 2)]
    labels = np.where(
        generator.random_sample(n_all) < noise, generator.choice(used, n_all), used[scores[:, used].argmax(1)]
    )
    cells = np.column_stack([*columns, labels])
    queries = cells[n_rows:, :-1]
    queries[generator.random_sample(queries.shape) < 0.2] = np.nan
    return {
        "levels": levels,
        "rows": np.where(np.isnan(cells), None, cells)[:n_rows].tolist(),
        "weights": None if weights is None else generator.choice(weights, n_rows).tolist(),
        "queries": np.where(np.isnan(queries), None, queries).tolist(),
    }


def to_frame(rows, levels):
    """The names of levels sort against their declared order, so that mixing the two up shows."""
    cells, columns = np.array(rows, dtype=float), {}
    for j, (values, n_levels) in enumerate(zip(cells.T, levels, strict=False)):
        names = [f"v{n_levels - level:04}" for level in range(n_levels)]
        columns[f"x{j}"] = (
            pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(int), names)
            if n_levels
            else values
        )
    return pd.DataFrame(columns)


def to_question(table, params):
    frame = to_frame(table["rows"], table["levels"])
    queries = to_frame(table["queries"], table["levels"])
    return Question(frame.iloc[:, :-1], frame.iloc[:, -1], table["weights"], queries, params)


def read_answers(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def record_answers(jar):
    for name, recipe in RECIPES.items():
        table = make_table(**recipe)
        runs = ask_j48(jar, [to_question(table, params) for params in OPTION_SETS])
        for run, params in zip(runs, OPTION_SETS, strict=True):
            run["params"] = params
            del run["seconds"]
        text = json.dumps({**table, "runs": runs}, separators=(",", ":"))
        (ANSWERS / f"{name}.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    record_answers(Path(sys.argv[1]))
