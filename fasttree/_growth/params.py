"""The rules that a tree grows under, with every fraction already turned into a number."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fasttree._growth.custom import Functions

# "plain_log_entropy" is the benchmark's yardstick, for one output and no monotonic constraints.
CriterionName: TypeAlias = Literal[
    "gini",
    "entropy",
    "plain_log_entropy",
    "gain_ratio",
    "squared_error",
    "absolute_error",
    "poisson",
    "newton",
    "custom",
]
CategoricalSplit: TypeAlias = Literal["subset", "one_vs_rest", "multiway"]
NumericSplit: TypeAlias = Literal["threshold", "interval", "equal_width", "multiway"]
# The names that users give to criteria, and what each stands for.
CLASS_CRITERIA: dict[str, CriterionName] = {
    "gini": "gini",
    "entropy": "entropy",
    "log_loss": "entropy",
    "gain_ratio": "gain_ratio",
}
NUMERIC_CRITERIA: dict[str, CriterionName] = {
    "squared_error": "squared_error",
    "friedman_mse": "squared_error",
    "absolute_error": "absolute_error",
    "poisson": "poisson",
}
CRITERIA = CLASS_CRITERIA | NUMERIC_CRITERIA


class GrowthParams(NamedTuple):
    criterion: CriterionName
    categorical_split: CategoricalSplit
    max_depth: int
    max_leaves: int | None
    max_features: int
    min_rows_to_split: int
    min_leaf_rows: int
    min_leaf_weight: float
    min_decrease: float  # In impurity times weight.
    splitter: Literal["best", "random"] = "best"
    # For each feature, the way that it may move the target or the first class's share: 1, -1, or 0 for any.
    monotonic_cst: NDArray[np.int8] | None = None
    numeric_split: NumericSplit = "threshold"
    max_branches: int = 2
    min_gain: float = 0.0  # In bits, within the node.
    # [feature, low or high]: the range that equal widths divide. Without it, each node divides its own.
    ranges: NDArray[np.float64] | None = None
    stops_unmatched: bool = False  # A value that a split did not see gets no branch.
    counts_constants: bool = True  # Whether a constant feature uses up one of max_features.
    category_penalty: float = 0.0  # Multiplies the gain that many categories are taken to owe to chance.
    bins_choose_feature: bool = False  # In an exact table, only the bins near the best edge are opened.
    shuffles_ties: bool = False  # Features tie in an order drawn from the node's seed, not in the table's.
    lookahead: int = 0
    # One cell, in which the calling thread notes its stage of work for a sampler to read.
    stage: NDArray[np.int32] | None = None
    functions: Functions | None = None  # Those of the criterion "custom".

    @property
    def has_branches(self) -> bool:
        return self.numeric_split != "threshold" or self.categorical_split == "multiway"

    @property
    def counts_distinct_rows(self) -> bool:
        """Whether a limit on rows is in force. A row that a bootstrap repeats must then be listed once."""
        return self.min_leaf_rows > 1 or self.min_rows_to_split > 2
