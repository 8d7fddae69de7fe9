"""The estimators' pruning methods."""

import copy
from collections.abc import Iterator, Mapping
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from fasttree._data.reading.vectors import warn_if_reordered
from fasttree._data.schema import Table
from fasttree._data.targets import Target
from fasttree._data.weights import weigh_rows
from fasttree._estimators.parameters import Scoring, check_scoring, draw_seed
from fasttree._estimators.sklearn_bases import Bunch, ClassifierMixin
from fasttree._estimators.training import Training
from fasttree._growth.limits import Criterion
from fasttree._pruning import rules
from fasttree._pruning.cross_validation import Fold, check_cv, deal_folds, prune_by_folds, read_folds
from fasttree._pruning.losses import CLASS_LOSSES, HeldOut, scale_weights
from fasttree._pruning.path import find_costs, trace_path
from fasttree._tree.prediction import look_up
from fasttree._tree.tree import Tree

# Shuffles the folds when random_state is None, so that the same data gives the same model.
_DEFAULT_FOLD_SEED = 0


class PruningMixin:
    ccp_alpha: float | Literal["cv"] = 0.0
    ccp_cv: Any = 5
    ccp_rule: Literal["min", "1se"] = "min"
    ccp_scoring: Scoring = "brier"

    ccp_alpha_: float
    ccp_table_: dict[str, NDArray[Any]] | None

    if TYPE_CHECKING:  # What the estimator supplies.
        _CRITERIA: ClassVar[Mapping[str, Criterion]]
        criterion: str
        random_state: int | np.random.RandomState | np.random.Generator | None
        n_jobs: int | None

        def _prepare(self, X: Any, y: Any, sample_weight: Any) -> Training: ...
        def _fitted_tree(self) -> Tree: ...
        def _conform(self, X: Any) -> Table: ...
        def _read_target(self, y: Any) -> Target: ...
        def _read_truth(self, y: Any, n_rows: int) -> NDArray[Any]: ...

    def cost_complexity_pruning_path(self, X: Any, y: Any = None, sample_weight: Any = None) -> Bunch:
        """Grow an unpruned tree and list the steps that prune it to its root. The estimator is not changed.

        The arguments are those of `fit`. The result has two arrays, by attribute or by key: `ccp_alphas`, the
        least `ccp_alpha` that takes each step, and `impurities`, the leaves' total impurity after it.
        """
        # A copy of a generator draws what the next fit will, so the path is that fit's.
        model = copy.copy(self)
        model.random_state = copy.deepcopy(self.random_state)
        tree = model._prepare(X, y, sample_weight).grow()
        path = trace_path(tree.parent, find_costs(tree))
        return Bunch(ccp_alphas=path.alphas, impurities=path.impurities)

    def prune(
        self,
        *,
        max_depth: int | None = None,
        ccp_alpha: float | None = None,
        validation: tuple[Any, Any] | tuple[Any, Any, Any] | None = None,
        scoring: Scoring | None = None,
        max_leaf_nodes: int | None = None,
        merge_leaves: bool = False,
    ) -> Self:
        """A fitted copy with a smaller tree. Nothing is refitted, and this model is not changed.

        Give at least one option. Several apply in the order below. The copy has this model's parameters and
        `ccp_table_`, which describe the fit; its `ccp_alpha_` is the greater of this model's and `ccp_alpha`.

        Parameters
        ----------
        max_depth : int, optional
            Keep this many levels of splits; 0 leaves only the root.
        ccp_alpha : float, optional
            Cost-complexity pruning, as in `fit`.
        validation : (X, y) or (X, y, sample_weight), optional
            Keep the smallest of the subtrees with the least error on these rows. `class_weight` applies.
        scoring : "brier", "accuracy" or "log_loss", optional
            A classifier's error on those rows. By default its `ccp_scoring`, or "brier" if it has none.
        max_leaf_nodes : int, optional
            Keep the subtree of least training impurity among those with at most this many leaves. Where the
            leaves held times the leaves wanted pass 250 million, only subtrees that contain the largest
            cost-complexity tree within the limit are considered.
        merge_leaves : bool
            Merge sibling leaves that predict the same, repeatedly. `predict` gives the same answers, but
            class probabilities are pooled.
        """
        tree = self._fitted_tree()
        _check_options(max_depth, ccp_alpha, validation, max_leaf_nodes, merge_leaves)
        is_classifier = isinstance(self, ClassifierMixin)
        if scoring is not None and not (is_classifier and validation is not None):
            raise ValueError("scoring is only for a classifier that is pruned by validation rows.")
        if max_depth is not None:
            tree = rules.prune_to_depth(tree, int(max_depth))
        if ccp_alpha is not None:
            tree = rules.prune_to_alpha(tree, float(ccp_alpha))
        if validation is not None:
            loss = self._name_loss(scoring)
            tree = rules.prune_to_rows(tree, self._read_validation(tree, *validation), loss)
        if max_leaf_nodes is not None:
            tree = rules.prune_to_leaves(tree, int(max_leaf_nodes))
        if merge_leaves:
            tree = rules.merge_equal_leaves(tree, is_classifier)

        # The memo puts the new tree in the old one's place. The folds are shared: a generator has no copy.
        pruned = copy.copy(self)
        memo = {id(self): pruned, id(self._fitted_tree()): tree, id(self.ccp_cv): self.ccp_cv}
        pruned.__dict__ = copy.deepcopy(vars(self), memo)
        pruned.ccp_alpha_ = max(self.ccp_alpha_, float(ccp_alpha or 0))
        return pruned

    def _grow_pruned(self, training: Training) -> dict[str, Any]:
        """`tree_`, and the other fitted attributes that pruning sets."""
        if self.ccp_alpha == "cv":
            folds = self._make_folds(training)
            tree, alpha, table = prune_by_folds(training, folds, self._name_loss(), self.ccp_rule)
            return {"tree_": tree, "ccp_alpha_": alpha, "ccp_table_": table}
        return self._prune_as_asked(training.grow())

    def _prune_as_asked(self, tree: Tree) -> dict[str, Any]:
        alpha = float(self.ccp_alpha)
        if alpha > 0:
            tree = rules.prune_to_alpha(tree, alpha)
        return {"tree_": tree, "ccp_alpha_": alpha, "ccp_table_": None}

    def _name_loss(self, scoring: Scoring | None = None) -> str:
        if not isinstance(self, ClassifierMixin):
            return self._CRITERIA[self.criterion]
        name, scoring = ("ccp_scoring", self.ccp_scoring) if scoring is None else ("scoring", scoring)
        check_scoring(name, scoring)
        return CLASS_LOSSES[scoring]

    def _make_folds(self, training: Training) -> Iterator[Fold]:
        check_cv(self.ccp_cv)
        weights = training.weights
        has_weight = np.ones(training.table.n_rows, np.bool_) if weights is None else weights > 0
        if not isinstance(self.ccp_cv, Integral):
            return read_folds(self.ccp_cv, training.target, has_weight, training.kept)
        seed = _DEFAULT_FOLD_SEED if self.random_state is None else draw_seed(self.random_state)
        return deal_folds(int(self.ccp_cv), training.target, has_weight, seed)

    def _read_validation(self, tree: Tree, X: Any, y: Any, sample_weight: Any = None) -> HeldOut:
        leaves = look_up(tree, self._conform(X), None, self.n_jobs)
        if not len(leaves):
            raise ValueError("validation has no rows.")
        warn_if_reordered({"X": X, "y": y, "sample_weight": sample_weight})
        truth = self._read_truth(y, len(leaves))
        if self.criterion == "poisson" and truth.min() < 0:
            raise ValueError("validation has negative targets, for which Poisson deviance is not defined.")

        class_weight, target = getattr(self, "class_weight", None), Target(truth)
        if isinstance(class_weight, str):
            target = self._read_target(y)
        elif class_weight is not None:
            # Keys are held against the model's classes, some of which these rows may lack. A row of a new
            # class loses the same in every node, so any weight will do for it.
            classes = vars(self)["classes_"]
            target = Target(np.maximum(truth, 0), tuple(classes) if tree.n_outputs > 1 else (classes,))
        weights = weigh_rows(sample_weight, class_weight, target)
        return HeldOut(leaves, truth, scale_weights(weights, len(leaves)))


def _check_options(
    max_depth: Any, ccp_alpha: Any, validation: Any, max_leaf_nodes: Any, merge_leaves: Any
) -> None:
    for name, value, kind, least in [
        ("max_depth", max_depth, Integral, 0),
        ("ccp_alpha", ccp_alpha, Real, 0),
        ("max_leaf_nodes", max_leaf_nodes, Integral, 1),
    ]:
        if value is not None and (
            isinstance(value, bool) or not (isinstance(value, kind) and float(value) >= least)
        ):
            wanted = "an integer" if kind is Integral else "a number"
            raise ValueError(f"{name} must be None or {wanted} of at least {least}, got {value!r}.")
    if validation is not None and not (isinstance(validation, tuple | list) and len(validation) in (2, 3)):
        raise ValueError("validation must be a tuple (X, y) or (X, y, sample_weight).")
    if not isinstance(merge_leaves, bool | np.bool_):
        raise ValueError(f"merge_leaves must be True or False, got {merge_leaves!r}.")
    if not merge_leaves and all(
        value is None for value in (max_depth, ccp_alpha, validation, max_leaf_nodes)
    ):
        raise ValueError(
            "prune needs an option: max_depth, ccp_alpha, validation, max_leaf_nodes or merge_leaves=True."
        )
