"""The rules that a tree grows under, with every fraction already turned into a number."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Criterion: TypeAlias = Literal["gini", "entropy", "squared_error", "absolute_error", "poisson"]


class Limits(NamedTuple):
    criterion: Criterion
    categorical_split: Literal["subset", "one_vs_rest"]
    max_depth: int
    max_leaves: int | None
    max_features: int
    min_rows_to_split: int
    min_leaf_rows: int
    min_leaf_weight: float
    min_decrease: float  # In impurity times weight.
    splitter: Literal["best", "random"] = "best"
    # For each feature, the way that it may move the target or the first class's share: 1, -1, or 0 for any.
    directions: NDArray[np.int8] | None = None
