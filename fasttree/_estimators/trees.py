"""CART for class labels and for numbers, and ID3."""

from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from fasttree._data.dataset import MaxBins
from fasttree._data.schema import Table
from fasttree._estimators.base import BaseDecisionTree
from fasttree._estimators.model import BaseClassifier, BaseRegressor
from fasttree._estimators.sklearn_bases import UNUSED
from fasttree._fitting.parameters import RandomState, Scoring
from fasttree._fitting.scores import name_classes
from fasttree._growth.custom import Criterion
from fasttree._growth.params import CategoricalSplit, NumericSplit
from fasttree._tree.prediction import look_up
from fasttree._tree.tree import Tree


class BaseTreeClassifier(BaseClassifier, BaseDecisionTree):
    __metadata_request__predict_proba: ClassVar = {"check_input": UNUSED}

    def predict(self, X: Any, check_input: bool = True) -> NDArray[Any]:
        """The most probable class or, under `costs`, that of least expected cost; among equals, the first."""
        tree, table = self._fitted_tree(), self._conform(X)
        if self.n_outputs_ == 1 and table.n_rows > tree.node_count:
            by_node = self.classes_.take(tree._decide(self._read_costs())[:, 0])
            return look_up(tree, table, by_node, self.n_jobs)
        return name_classes(self._list_classes(), self._look_up_numbers(tree, table))

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Each class's share of the weight in each row's leaf, in the order of `classes_`.

        With several outputs, a list of one such matrix for each.
        """
        tree = self._fitted_tree()
        if self.n_outputs_ == 1:
            return look_up(tree, self._conform(X), tree.value[:, 0], self.n_jobs)
        leaves = self.apply(X)
        return [tree.value[leaves, output, :n_classes] for output, n_classes in enumerate(tree.n_classes)]

    def _predict_numbers(self, X: Any) -> NDArray[np.intp]:
        return self._look_up_numbers(self._fitted_tree(), self._conform(X))

    def _look_up_numbers(self, tree: Tree, table: Table) -> NDArray[np.intp]:
        return look_up(tree, table, tree._decide(self._read_costs()), self.n_jobs)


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
        Seeds drawn columns, random splits and folds. None gives the same folds every time.
    class_weight : dict, "balanced" or, with several outputs, a list of dicts, optional
        Multiplies `sample_weight`.
    costs : matrix or dict, optional
        What each answer costs, as [true class, predicted class] in the order of `classes_`, or by such pairs.
        A mistake that a dict leaves out costs 1, and a right answer 0. `predict` then gives the class of
        least expected cost. Probabilities do not change, and `set_params(costs=...)` needs no new fit.
    monotonic_cst : list or dict by name of 1, -1 or 0, optional
        Whether a column may only raise, only lower, or freely move the second of two classes' probability.
    ccp_alpha : float or "cv"
        The strength of cost-complexity pruning. "cv" picks it by cross-validation.
    ccp_cv : int, splitter or iterable of (train, test) indices
        The folds for that. A splitter is given `y`, but neither X nor groups. Rows of weight 0 are in no
        fold. All folds share the whole table's bins and "balanced" class weights.
    ccp_rule : "min" or "1se"
        Take the tree of least held-out error, or the smallest within one standard error of it.
    ccp_scoring : "brier", "accuracy" or "log_loss"
        That error, which `prune(validation=...)` uses too. "accuracy" counts wrong labels, or adds up
        their `costs`. The others judge the probabilities, and so keep a split that finds a rare class without
        making it a leaf's majority. "brier" sums over the classes, so it runs from 0 to 2. To stay finite,
        "log_loss" scores a leaf of n rows by (n * its share + the root's share) / (n + 1).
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
    lookahead : 0, 1 or 2
        0 takes the split that gains most at once. 1 judges a split by the greedy tree that follows it, and 2
        by the tree that 1 would grow. It needs `max_depth`, `max_leaf_nodes` or `ccp_alpha`.
    n_jobs : int, optional
        Threads. None is every core that the process may use. The tree does not depend on it.

    Attributes
    ----------
    tree_, classes_, n_classes_, feature_importances_, n_features_in_, feature_names_in_, max_features_
        As in scikit-learn.
    max_bins_ : int or None
        The limit on bins that was used.
    ccp_alpha_ : float
        The strength of pruning that was used. A refit with this number gives the same tree.
    ccp_table_ : dict of arrays or None
        With ccp_alpha="cv", each candidate tree's alpha, size and errors. Its `alpha` is the geometric middle
        of the range that gives that tree. `cv_error` is the held-out rows' weighted mean loss, and
        `cv_standard_error` is the losses' standard deviation over the root of their effective number.
    categories_ : list
        The categories of each categorical column.
    """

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
        random_state: RandomState = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        costs: Any = None,
        ccp_alpha: float | Literal["cv"] = 0.0,
        monotonic_cst: Any = None,
        max_bins: MaxBins = "auto",
        categorical_features: Any = "auto",
        categorical_split: CategoricalSplit = "subset",
        numeric_split: NumericSplit = "threshold",
        max_branches: int = 10,
        category_penalty: float = 1.0,
        lookahead: int = 0,
        ccp_cv: Any = 5,
        ccp_rule: Literal["min", "1se"] = "min",
        ccp_scoring: Scoring = "brier",
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())


class DecisionTreeRegressor(BaseRegressor, BaseDecisionTree):
    """A regression tree with scikit-learn's interface, for arrays and data frames.

    The criterion is "squared_error" (also called "friedman_mse"), "absolute_error", whose leaves predict the
    median, "poisson", for targets that are not negative, or a `Criterion` of one's own. The other parameters
    and the attributes are those of `DecisionTreeClassifier`, less the ones about classes.
    """

    def __init__(
        self,
        *,
        criterion: str | Criterion = "squared_error",
        splitter: Literal["best", "random"] = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: RandomState = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float | Literal["cv"] = 0.0,
        monotonic_cst: Any = None,
        max_bins: MaxBins = "auto",
        categorical_features: Any = "auto",
        categorical_split: CategoricalSplit = "subset",
        numeric_split: NumericSplit = "threshold",
        max_branches: int = 10,
        category_penalty: float = 1.0,
        lookahead: int = 0,
        ccp_cv: Any = 5,
        ccp_rule: Literal["min", "1se"] = "min",
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def predict(self, X: Any, check_input: bool = True) -> NDArray[np.float64]:
        """The weighted mean target in each row's leaf or, under absolute error, the median."""
        tree = self._fitted_tree()
        by_node = tree.value[:, 0, 0] if self.n_outputs_ == 1 else tree.value[:, :, 0]
        return look_up(tree, self._conform(X), by_node, self.n_jobs)


class ID3Classifier(BaseTreeClassifier):
    """Quinlan's ID3. Each node splits on the column of highest information gain, once on any path.

    Missing values are a branch of their own. A row whose value no training row had at a node gets that
    node's own class shares. It warns if an id, or another column of very many categories, wins a split.

    Parameters
    ----------
    max_branches : int
        The number of equal-width intervals that each numeric column's range is cut into.
    min_gain : float
        A node stays a leaf unless its split gains at least this many bits.
    max_depth, min_samples_split, min_samples_leaf, min_weight_fraction_leaf, max_leaf_nodes,
    min_impurity_decrease, class_weight, costs, ccp_alpha, ccp_cv, ccp_rule, ccp_scoring, max_bins,
    categorical_features, n_jobs
        As in `DecisionTreeClassifier`, which also lists the attributes.
    random_state : int, RandomState or Generator, optional
        Seeds the folds of ccp_alpha="cv". Nothing else is random.
    """

    _ALGORITHM: ClassVar = "id3"
    _CRITERIA: ClassVar = {"entropy": "entropy"}
    criterion = "entropy"
    categorical_split = "multiway"
    numeric_split = "equal_width"

    def __init__(
        self,
        *,
        max_branches: int = 10,
        min_gain: float = 0.0,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        costs: Any = None,
        ccp_alpha: float | Literal["cv"] = 0.0,
        ccp_cv: Any = 5,
        ccp_rule: Literal["min", "1se"] = "min",
        ccp_scoring: Scoring = "brier",
        random_state: RandomState = None,
        max_bins: MaxBins = "auto",
        categorical_features: Any = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())
