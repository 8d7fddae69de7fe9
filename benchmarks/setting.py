"""What every contender is told about the model that it is to fit."""

import math
import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


class Setting(NamedTuple):
    depth: int | None
    max_bins: int | Literal["auto"] | None
    n_classes: int
    n_threads: int
    criterion: str | None = None
    n_trees: int | None = None
    n_features: int = 1
    seed: int = 0
    own_options: Mapping[str, Any] = {}  # For fasttree alone.
    jar: Path | None = None  # Weka's.

    @property
    def forest_options(self) -> dict[str, Any]:
        options = {"n_estimators": self.n_trees, "n_jobs": self.n_threads, "random_state": self.seed}
        return self.tree_options | options

    @property
    def feature_share(self) -> float:
        """The share of the columns that a node of scikit-learn's forest draws."""
        return math.isqrt(self.n_features) / self.n_features if self.n_classes else 1.0

    @property
    def tree_options(self) -> dict[str, Any]:
        return {"max_depth": self.depth} | ({"criterion": self.criterion} if self.criterion else {})

    def choose(self, module: Any, prefix: str) -> Any:
        return getattr(module, prefix + ("Classifier" if self.n_classes else "Regressor"))


def load_example(name: str) -> dict[str, Any]:
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))
