"""Score raw tables beside scikit-learn on ordinal codes, or measure what a column of noise costs."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from contenders import as_ordinal_codes
from numpy.typing import NDArray
from sklearn import ensemble, metrics, tree
from sklearn.model_selection import KFold
from splits import TRAINING_SHARE, add_data_option, read_table

import fasttree

TABLES = ("adult", "connect4", "diabetes130", "diabetes130-30", "flights_delay", "flights_delay_minutes")
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "depth-6": ("DecisionTree", {"max_depth": 6}),
    "leaves-500": ("DecisionTree", {"min_samples_leaf": 500}),
    "cv": ("DecisionTree", {"ccp_alpha": "cv"}),
    "forest": ("RandomForest", {"n_estimators": 30, "n_jobs": -1}),
}
NOISE_MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "full": ("DecisionTree", {}),
    "depth-6": MODELS["depth-6"],
    "forest": MODELS["forest"],
    "extra": ("ExtraTrees", MODELS["forest"][1]),
}
NOISE_CATEGORIES = (100, 700, 5000, 100_000)
N_FOLDS = 5
# The alphas that scikit-learn's cross-validation tries, as shares of the root's impurity.
ALPHA_SHARES = np.geomspace(1e-5, 1e-1, 25)
# Its pruning takes time by the square of the leaves. The trees that it keeps have far fewer than this.
MAX_LEAVES = 8000


def prune_to(model: Any, alpha: float) -> Any:
    """A pruned copy of a fitted scikit-learn tree. Its public way grows the tree again for each alpha."""
    pruned = type(model)(ccp_alpha=alpha)
    vars(pruned).update({name: value for name, value in vars(model).items() if name.endswith("_")})
    pruned._prune_tree()
    return pruned


def cross_validate(model: Any, X: Any, y: NDArray[Any]) -> Any:
    """Prune scikit-learn's tree as ours is: by the Brier score or the squared error of five folds."""
    is_regression = y.dtype.kind == "f"
    truth = y if is_regression else np.eye(y.max() + 1)[y]
    alphas, errors = ALPHA_SHARES * truth.var(axis=0).sum(), np.zeros(len(ALPHA_SHARES))
    model.set_params(max_leaf_nodes=MAX_LEAVES)
    for train, test in KFold(N_FOLDS).split(X):
        pruned = model.set_params(ccp_alpha=alphas[0]).fit(X[train], y[train])
        for step, alpha in enumerate(alphas):
            pruned = prune_to(pruned, alpha)
            answers = pruned.predict(X[test]) if is_regression else pruned.predict_proba(X[test])
            errors[step] += np.square(answers - truth[test]).sum()
    return model.set_params(ccp_alpha=alphas[errors.argmin()]).fit(X, y)


def measure(
    library: Any, kind: str, options: dict[str, Any], X: Any, y: NDArray[Any], seed: int
) -> list[float]:
    """AUC or R², accuracy or R², and the last column's importance."""
    n, is_regression = int(len(y) * TRAINING_SHARE), y.dtype.kind == "f"
    model = getattr(library, kind + ("Regressor" if is_regression else "Classifier"))(
        random_state=seed, **options
    )
    if library is not fasttree and options.get("ccp_alpha") == "cv":
        cross_validate(model, X[:n], y[:n])
    else:
        model.fit(X[:n], y[:n])
    area = score = model.score(X[n:], y[n:])
    if not is_regression:
        shares = model.predict_proba(X[n:])
        area = metrics.roc_auc_score(y[n:], shares[:, 1] if y.max() == 1 else shares, multi_class="ovr")
    return [area, score, model.feature_importances_[-1]]


def compare_tables(folder: Path, names: list[str], models: list[str], n_splits: int) -> None:
    print(f"{'':<34}{'AUC or R²':>20}{'accuracy':>30}")
    print(f"{'':<34}" + f"{'fasttree':>10}{'sklearn':>10}{'difference':>11}" * 2)
    for name in names:
        tables = [read_table(folder, name, seed) for seed in range(n_splits)]
        for label in models:
            kind, options = MODELS[label]
            peer = tree if kind == "DecisionTree" else ensemble
            ours, theirs = np.mean(
                [
                    [
                        measure(fasttree, kind, options, X, y, seed),
                        measure(peer, kind, options, as_ordinal_codes(X), y, seed),
                    ]
                    for seed, (X, y) in enumerate(tables)
                ],
                axis=0,
            )
            cells = [
                f"{a:>10.4f}{b:>10.4f}{a - b:>+11.4f}" for a, b in zip(ours[:2], theirs[:2], strict=True)
            ]
            print(
                f"{name:<23}{label:<11}", *cells[: 1 if name.endswith("minutes") else 2], sep="", flush=True
            )


def draw_noise(n_rows: int, seed: int) -> Iterator[Any]:
    generator = np.random.default_rng(seed)
    yield generator.random(n_rows)
    for n_categories in NOISE_CATEGORIES:
        yield pd.Categorical(generator.integers(n_categories, size=n_rows))
    yield pd.Categorical(generator.permutation(n_rows))


def compare_noise(folder: Path, n_splits: int) -> None:
    print("adult with one more column: AUC, accuracy, and the column's importance")
    print(f"{'':<8}", *(f"{name:>22}" for name in ("a number", *NOISE_CATEGORIES, "an id")), sep="")
    tables = [read_table(folder, "adult", seed) for seed in range(n_splits)]
    for label, (kind, options) in NOISE_MODELS.items():
        figures = [
            [
                measure(fasttree, kind, options, X.assign(noise=noise), y, seed)
                for noise in draw_noise(len(y), seed)
            ]
            for seed, (X, y) in enumerate(tables)
        ]
        cells = (f"{area:>9.4f}{score:>7.4f}{share:>6.3f}" for area, score, share in np.mean(figures, axis=0))
        print(f"{label:<8}", *cells, sep="", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=TABLES, help=f"default: {' '.join(TABLES)}")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--noise", action="store_true", help="add columns of noise to adult instead")
    parser.add_argument("--splits", type=int, default=3, help="to average over; default: %(default)s")
    add_data_option(parser)
    arguments = parser.parse_args()
    if arguments.noise:
        compare_noise(arguments.data, arguments.splits)
    else:
        compare_tables(arguments.data, arguments.tables, arguments.models, arguments.splits)


if __name__ == "__main__":
    main()
