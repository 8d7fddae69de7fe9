"""What every single tree shares: its fit, and its pruning afterwards."""

import copy
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fasttree._data.reading.vectors import warn_if_reordered
from fasttree._data.targets import Target
from fasttree._data.weights import weigh_rows
from fasttree._estimators.model import BaseClassifier, BaseModel, get_parameters, keep_fit, read_truth
from fasttree._estimators.sklearn_bases import UNUSED, Bunch, get_config
from fasttree._fitting.parameters import Algorithm, Parameters, Scoring
from fasttree._fitting.training import Training, check_unchanged, prepare
from fasttree._fitting.trees import fit_tree, name_loss
from fasttree._pruning import rules
from fasttree._pruning.losses import HeldOut, scale_weights
from fasttree._pruning.path import find_costs, trace_path
from fasttree._tree.prediction import look_up
from fasttree._tree.tree import Tree


class BaseDecisionTree(BaseModel):
    _ALGORITHM: ClassVar[Algorithm] = "cart"
    # check_input is there for scikit-learn's ensembles, which pass it. It is not metadata, and is ignored.
    __metadata_request__fit: ClassVar = {"check_input": UNUSED}
    __metadata_request__predict: ClassVar = {"check_input": UNUSED}

    tree_: Tree
    ccp_alpha_: float
    ccp_table_: dict[str, NDArray[Any]] | None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree. X is a table or a `Dataset`, whose own target is used unless `y` is given.

        A fit that fails or is interrupted leaves the estimator as it was.
        """
        fitted = fit_tree(self._prepare(get_parameters(self), X, y, sample_weight))
        check_unchanged(X)
        keep_fit(self, fitted)
        return self

    def apply(self, X: Any, check_input: bool = True) -> NDArray[np.int64]:
        """The number of the node that each row ends in: a leaf, unless a split has no branch for the row."""
        return look_up(self._fitted_tree(), self._conform(X), None, self.n_jobs)

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """A SciPy CSR matrix, rows by nodes, with a 1 where the row passes through the node."""
        return self._fitted_tree()._paths_to(self.apply(X))

    def get_depth(self) -> int:
        return self._fitted_tree().max_depth

    def get_n_leaves(self) -> int:
        return self._fitted_tree().n_leaves

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the fall in impurity."""
        return self._fitted_tree().compute_feature_importances()

    @property
    def used_features_(self) -> NDArray[np.int64]:
        return self._fitted_tree()._predictor.features.copy()

    def cost_complexity_pruning_path(self, X: Any, y: Any = None, sample_weight: Any = None) -> Bunch:
        """Grow an unpruned tree and list the steps that prune it to its root. The estimator is not changed.

        The arguments are those of `fit`. The result has two arrays, by attribute or by key: `ccp_alphas`, the
        least `ccp_alpha` that takes each step, and `impurities`, the leaves' total impurity after it.

        The path is scikit-learn's, except at ties. Alphas within a relative 1e-10 are equal and go in node
        order, and a node that ties with one below it is one step. A step that costs nothing has the least
        normal float as its alpha, so that it can be asked for.
        """
        tree = self._prepare(get_unpruned_parameters(self), X, y, sample_weight).grow()
        check_unchanged(X)
        return list_pruning_steps(tree)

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
            Rows of an unknown class are ignored, and a split that no row reaches is removed.
        scoring : "brier", "accuracy" or "log_loss", optional
            A classifier's error on those rows. By default its `ccp_scoring`, or "brier" if it has none.
            Under `costs`, "accuracy" is the mean cost.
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
        is_classifier = isinstance(self, BaseClassifier)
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
            tree = rules.merge_equal_leaves(tree, is_classifier, self._read_costs())

        # The memo puts the new tree in the old one's place. The folds are shared: a generator has no copy.
        pruned, folds = copy.copy(self), getattr(self, "ccp_cv", None)
        memo = {id(self): pruned, id(self._fitted_tree()): tree, id(folds): folds}
        pruned.__dict__ = copy.deepcopy(vars(self), memo)
        pruned.ccp_alpha_ = max(self.ccp_alpha_, float(ccp_alpha or 0))
        return pruned

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        """What a notebook shows: a fitted tree's picture, unless scikit-learn is set to show only text."""
        usual = getattr(super(), "_repr_mimebundle_", None)
        if not (hasattr(self, "tree_") and get_config()["display"] == "diagram"):
            return usual(**kwargs) if usual else {"text/plain": repr(self)}
        from fasttree._pictures.svg import export_svg

        return {"text/plain": repr(self), "image/svg+xml": export_svg(self)}

    @property
    def _repr_html_(self) -> Any:
        """scikit-learn's box of parameters, until there is a picture: notebooks prefer HTML to SVG."""
        if hasattr(self, "tree_"):
            raise AttributeError("A fitted tree shows itself as SVG.")
        return super()._repr_html_  # type: ignore[misc]

    def _prepare(self, parameters: Parameters, X: Any, y: Any, sample_weight: Any) -> Training:
        return prepare(parameters, X, y, sample_weight)

    def _fitted_tree(self) -> Tree:
        try:
            return self.tree_
        except AttributeError:
            raise self._not_fitted() from None

    def _name_loss(self, scoring: Scoring | None = None) -> str:
        return name_loss(get_parameters(self), scoring)

    def _read_validation(self, tree: Tree, X: Any, y: Any, sample_weight: Any = None) -> HeldOut:
        leaves = look_up(tree, self._conform(X), None, self.n_jobs)
        if not len(leaves):
            raise ValueError("validation has no rows.")
        warn_if_reordered({"X": X, "y": y, "sample_weight": sample_weight})
        truth = read_truth(self, y, len(leaves))
        if self.criterion == "poisson" and truth.min() < 0:
            raise ValueError("validation has negative targets, for which Poisson deviance is not defined.")

        class_weight, target = getattr(self, "class_weight", None), Target(truth)
        if isinstance(class_weight, str):
            target = self._read_target(y)
        elif class_weight is not None and isinstance(self, BaseClassifier):
            # Keys are held against the model's classes, some of which these rows may lack. A row of a new
            # class loses the same in every node, so any weight will do for it.
            target = Target(np.maximum(truth, 0), tuple(self._list_classes()))
        weights = weigh_rows(sample_weight, class_weight, target)
        return HeldOut(leaves, truth, scale_weights(weights, len(leaves)), self._read_costs())


def get_unpruned_parameters(model: BaseDecisionTree) -> Parameters:
    # A copy of a generator draws what the next fit will, so the path is that fit's.
    return get_parameters(model)._replace(ccp_alpha=0.0, random_state=copy.deepcopy(model.random_state))


def list_pruning_steps(tree: Tree) -> Bunch:
    path = trace_path(tree.parent, find_costs(tree))
    return Bunch(ccp_alphas=path.alphas, impurities=path.impurities)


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
