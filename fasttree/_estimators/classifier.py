"""CART for class labels."""

from typing import Any, ClassVar, Literal

import numpy as np

from fasttree._data.dataset import MaxBins
from fasttree._estimators.classification import BaseTreeClassifier
from fasttree._estimators.parameters import Scoring
from fasttree._growth.criteria import CLASS_CRITERIA
from fasttree._growth.limits import CategoricalSplit, NumericSplit


class DecisionTreeClassifier(BaseTreeClassifier):
    """A classification tree with scikit-learn's interface, for arrays and data frames.

    Parameters
    ----------
    criterion : "gini", "entropy" (also called "log_loss") or "gain_ratio"
        The impurity that splits lower. Gain ratio divides the fall in entropy by that of the branches' sizes.
    max_depth, min_samples_split, min_samples_leaf, min_weight_fraction_leaf, min_impurity_decrease
        Limits on growth, as in scikit-learn.
    max_leaf_nodes : int, optional
        Grow best-first, up to this many leaves.
    max_features : int, float, "sqrt" or "log2", optional
        How many columns each node draws to search.
    splitter : "best" or "random"
        Whether each column offers its best split, or one drawn at random.
    random_state : int, RandomState or Generator, optional
        Seeds drawn columns, random splits and folds. Without those, nothing is random.
    class_weight : dict, "balanced" or, with several outputs, a list of dicts, optional
        Multiplies `sample_weight`.
    monotonic_cst : list or dict by name of 1, -1 or 0, optional
        Whether a column may only raise, only lower, or freely move the second of two classes' probability.
    ccp_alpha : float or "cv"
        The strength of cost-complexity pruning. "cv" picks it by cross-validation.
    ccp_cv : int, splitter or iterable of (train, test) indices
        The folds for that.
    ccp_rule : "min" or "1se"
        Take the tree of least held-out error, or the smallest within one standard error of it.
    ccp_scoring : "brier", "accuracy" or "log_loss"
        That error, which `prune(validation=...)` uses too. "accuracy" counts wrong labels. The others judge
        the probabilities, and so keep a split that finds a rare class without making it a leaf's majority.
    max_bins : int, None or "auto"
        The most bins for a numeric column. None searches every threshold. So does "auto", except that a
        `Dataset` keeps its own bins.
    categorical_features : "auto", or names, indices or a mask
        Columns to treat as categories, besides those that hold text.
    categorical_split : "subset", "one_vs_rest" or "multiway"
        Whether a split sends any set of categories one way, a single one, or each its own way.
    numeric_split : "threshold", "interval", "equal_width" or "multiway"
        One cut; an interval against the rest; a branch for each of `max_branches` equal parts of the node's
        range; or the best cuts for as many branches, up to `max_branches`, as the data supports.
    max_branches : int
        For the last two of those.
    category_penalty : float
        How much a split of many categories must gain before it is believed, as a multiple of what they gain
        by chance. 0 is the textbook search.
    n_jobs : int, optional
        Threads. None is every core that the process may use. The tree does not depend on it.

    Attributes
    ----------
    tree_, classes_, n_classes_, feature_importances_, n_features_in_, feature_names_in_, max_features_
        As in scikit-learn.
    max_bins_ : int or None
        The limit on bins that was used.
    ccp_alpha_ : float
        The strength of pruning that was used.
    ccp_table_ : dict of arrays or None
        With ccp_alpha="cv", each candidate tree's alpha, size and errors.
    categories_ : list
        The categories of each categorical column.
    """

    _CRITERIA: ClassVar = CLASS_CRITERIA

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: Literal["best", "random"] = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float | Literal["cv"] = 0.0,
        monotonic_cst: Any = None,
        max_bins: MaxBins = "auto",
        categorical_features: Any = "auto",
        categorical_split: CategoricalSplit = "subset",
        numeric_split: NumericSplit = "threshold",
        max_branches: int = 10,
        category_penalty: float = 1.0,
        ccp_cv: Any = 5,
        ccp_rule: Literal["min", "1se"] = "min",
        ccp_scoring: Scoring = "brier",
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())
