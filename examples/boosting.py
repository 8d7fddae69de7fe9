"""Gradient boosting for two classes. The table is binned once, and every tree is grown from those bins.

Run it as it is for a made-up table.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import fasttree
from fasttree import engine

# It keeps the steps of nearly pure leaves small.
L2_PENALTY = 1.0


class Booster:
    """Each tree takes a Newton step on the log loss."""

    def __init__(
        self,
        dataset: fasttree.Dataset,
        y: NDArray[Any],
        n_trees: int = 100,
        max_depth: int = 6,
        learning_rate: float = 0.1,
        n_jobs: int | None = None,
    ) -> None:
        self.bins = engine.Bins(dataset)
        self.start = np.log(y.mean() / (1 - y.mean()))
        self.stages = []
        # NumPy is quickest on few arrays, of float32, that are reused.
        gradients, hessians = pairs = np.empty((2, len(y)), np.float32)
        odds_against = np.full(len(y), np.exp(-self.start), np.float32)
        leaves, y = np.empty(len(y), np.int64), np.asarray(y, np.float32)
        for _ in range(n_trees):
            p = np.divide(1, np.add(1, odds_against, out=gradients), out=gradients)
            np.multiply(p, np.subtract(1, p, out=hessians), out=hessians)
            np.subtract(p, y, out=gradients)
            # The engine writes each row's leaf into `leaves`, so the training rows need no predicting.
            tree = engine.grow(
                self.bins,
                pairs.T,
                criterion="newton",
                l2=L2_PENALTY,
                max_depth=max_depth,
                min_samples_leaf=20,
                n_jobs=n_jobs,
                leaves=leaves,
            )
            steps = learning_rate * tree.value[:, 0, 0]
            odds_against *= np.exp(-steps).astype(np.float32).take(leaves, out=gradients, mode="clip")
            self.stages.append((tree, steps))

    def predict_probability(self, X: Any) -> NDArray[np.float64]:
        numbers = self.bins.as_numbers(X)
        log_odds = self.start + sum(steps[tree.apply(numbers)] for tree, steps in self.stages)
        return np.asarray(1 / (1 + np.exp(-log_odds)))


def main() -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12_000, 8))
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + 0.3 * rng.normal(size=len(X)) > 0
    dataset = fasttree.Dataset(X[:10_000], max_bins=255)
    for n_trees in (1, 10, 100):
        predicted = Booster(dataset, y[:10_000], n_trees).predict_probability(X[10_000:]) > 0.5
        print(f"{n_trees:>3} trees: held-out accuracy {np.mean(predicted == y[10_000:]):.3f}")


if __name__ == "__main__":
    main()
