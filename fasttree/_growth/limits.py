"""The rules that a tree grows under, with every fraction already turned into a number."""

from typing import Literal, NamedTuple


class Limits(NamedTuple):
    criterion: Literal["gini", "entropy", "squared_error"]
    categorical_split: Literal["subset", "one_vs_rest"]
    max_depth: int
    max_leaves: int | None
    max_features: int
    min_rows_to_split: int
    min_leaf_rows: int
    min_leaf_weight: float
    min_decrease: float  # In impurity times weight.
