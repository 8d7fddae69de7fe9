"""Time SHAP values beside XGBoost's pred_contribs and shap. All three explain the very same trees."""

import argparse
import json
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shap
import xgboost
from compare import show_seconds
from contenders import as_ordinal_codes
from measure import seconds_for
from numpy.typing import NDArray
from workloads import TRAINING_SHARE

import fasttree

# Each contender gets as many rows as make this many visits to a node, which take it about a second or less.
VISITS = {"fasttree": 2**29, "xgboost": 2**25, "shap": 2**22}
# XGBoost shares rows out among its threads.
MIN_ROWS = {"fasttree": 128, "xgboost": 8, "shap": 1}


def to_xgboost(forest: Any, n_threads: int) -> xgboost.Booster:
    """scikit-learn's forest as a model whose trees add up to its mean."""
    blank = xgboost.DMatrix(np.zeros((1, forest.n_features_in_)), [0])
    model = json.loads(xgboost.train({"base_score": 0}, blank, len(forest)).save_raw("json"))
    for written, estimator in zip(
        model["learner"]["gradient_booster"]["model"]["trees"], forest, strict=True
    ):
        tree = estimator.tree_
        splits, values = np.flatnonzero(tree.children_left >= 0), tree.value[:, 0, 0] / len(forest)
        # XGBoost expects a split's children side by side.
        order = np.append(0, np.column_stack([tree.children_left, tree.children_right])[splits])
        places = order.argsort()
        left = np.where(tree.children_left >= 0, places[tree.children_left], -1)
        below = np.minimum(tree.threshold, 1e38).astype(np.float32)
        limits = np.where(below > tree.threshold, below, np.nextafter(below, np.float32(np.inf)))
        arrays = {
            "left_children": left,
            "right_children": left + (left >= 0),
            "split_indices": np.maximum(tree.feature, 0),
            "split_conditions": np.where(left >= 0, limits, values),
            "default_left": tree.missing_go_to_left,
            "sum_hessian": tree.weighted_n_node_samples,
            "base_weights": values,
            "loss_changes": np.zeros(len(left)),
            "split_type": np.zeros(len(left), int),
        }
        written.update({name: array[order].tolist() for name, array in arrays.items()})
        written["parents"] = [2**31 - 1, *places[splits].repeat(2).tolist()]
        written["tree_param"]["num_nodes"] = str(len(left))
    return xgboost.Booster({"nthread": n_threads}, model_file=bytearray(json.dumps(model), "ascii"))


def count_nodes(model: Any) -> int:
    return sum(tree.tree_.node_count for tree in model.estimators_)


def time_calls(
    calls: dict[str, Callable[[Any], NDArray[Any]]], X: Any, n_nodes: int, n_rounds: int
) -> dict[str, float]:
    """Nanoseconds for each row and node: the median of alternating rounds."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(n_rounds):
        for name, call in calls.items():
            rows = X[: max(VISITS[name] // n_nodes, MIN_ROWS[name])]
            times[name].append(seconds_for(lambda: call(rows)) * 1e9 / len(rows) / n_nodes)  # noqa: B023
    return {name: statistics.median(own) for name, own in times.items()}


def compare(frame: pd.DataFrame, y: NDArray[Any], depth: int | None, arguments: argparse.Namespace) -> str:
    X, n = as_ordinal_codes(frame), min(int(len(y) * TRAINING_SHARE), arguments.rows or len(y))
    n_trees = arguments.trees if depth else arguments.full_trees
    settings = {"max_depth": depth, "n_jobs": arguments.threads, "random_state": 0}
    model = fasttree.RandomForestRegressor(n_trees, **settings).fit(X[:n], y[:n])
    row, converted = X[n : n + 1], model.to_sklearn() if arguments.peers else None
    calls: dict[str, Callable[[Any], NDArray[Any]]] = {
        "fasttree": lambda rows: model.explain(rows, "shap", progress=False).contributions
    }
    if "xgboost" in arguments.peers:
        booster = to_xgboost(converted, arguments.threads)
        calls["xgboost"] = lambda rows: booster.predict(xgboost.DMatrix(rows), pred_contribs=True)[:, :-1]
    if "shap" in arguments.peers:
        explainer = shap.TreeExplainer(converted)
        calls["shap"] = lambda rows: explainer.shap_values(rows, check_additivity=False)

    first = seconds_for(lambda: calls["fasttree"](row))
    later = statistics.median(seconds_for(lambda: calls["fasttree"](row)) for _ in range(5))
    answers = {name: call(row) for name, call in calls.items()}
    times = time_calls(calls, X[n:], count_nodes(model), arguments.rounds)
    cells = [
        str(depth or "Full"),
        str(n_trees),
        f"{count_nodes(model):,}",
        f"{model.score(X[n:], y[n:]):.3f}",
    ]
    cells.append(f"{times['fasttree']:.2f}")
    for peer in arguments.peers:
        gap = np.abs(answers[peer] - answers["fasttree"]).max()
        cells += [f"{times[peer]:.1f}", f"{times[peer] / times['fasttree']:.0f}", f"{gap:.0e}"]

    raw = fasttree.RandomForestRegressor(n_trees, **settings).fit(frame[:n], y[:n])
    raw.explain(frame[:1], "shap")
    calls = {"fasttree": lambda rows: raw.explain(rows, "shap", progress=False).contributions}
    on_frame = time_calls(calls, frame[n:], count_nodes(raw), arguments.rounds)["fasttree"]
    return " | ".join([*cells, f"{on_frame:.2f}", show_seconds(first), show_seconds(later)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", default="flights_delay_minutes", help="default: %(default)s")
    parser.add_argument("--depths", type=int, nargs="+", default=[6, 12, 0], help="0 is fully grown")
    parser.add_argument("--rows", type=int, help="the most to train on; default: four fifths of the table")
    parser.add_argument("--trees", type=int, default=20, help="default: %(default)s")
    parser.add_argument("--full-trees", type=int, default=4, help="where fully grown; default: %(default)s")
    parser.add_argument("--peers", nargs="*", choices=["xgboost", "shap"], default=["xgboost", "shap"])
    parser.add_argument("--threads", type=int, default=2, help="default: %(default)s")
    parser.add_argument("--rounds", type=int, default=3, help="default: %(default)s")
    parser.add_argument("--data", type=Path, default=Path(__file__).resolve().parents[2] / "shared/data")
    arguments = parser.parse_args()

    frame = pd.read_parquet(arguments.data / f"large/{arguments.table}.parquet").sample(
        frac=1, random_state=0
    )
    y = frame.pop(frame.columns[-1]).to_numpy(float)
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
    peers = [title for peer in arguments.peers for title in (peer, "Ratio", "Largest difference")]
    titles = [
        "Depth",
        "Trees",
        "Nodes",
        "R²",
        "fasttree",
        *peers,
        "With categories",
        "First row",
        "A later row",
    ]
    print(f"Nanoseconds for each row and node, on {arguments.threads} thread(s)\n")
    print(f"| {' | '.join(titles)} |\n|---|{'---:|' * (len(titles) - 1)}")
    for depth in arguments.depths:
        print(f"| {compare(frame, y, depth or None, arguments)} |", flush=True)


if __name__ == "__main__":
    main()
