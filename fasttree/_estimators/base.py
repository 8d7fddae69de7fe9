"""What the classification and regression trees share."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fasttree._estimators.model import BaseModel
from fasttree._estimators.pruning import PruningMixin
from fasttree._estimators.sklearn_bases import UNUSED, get_config
from fasttree._estimators.training import Training
from fasttree._tree.prediction import look_up
from fasttree._tree.tree import Tree


class BaseDecisionTree(PruningMixin, BaseModel):
    # check_input is there for scikit-learn's ensembles, which pass it. It is not metadata, and is ignored.
    __metadata_request__fit: ClassVar = {"check_input": UNUSED}
    __metadata_request__predict: ClassVar = {"check_input": UNUSED}

    tree_: Tree

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree. X is a table or a `Dataset`, whose own target is used unless `y` is given.

        A fit that fails or is interrupted leaves the estimator as it was.
        """
        training = self._prepare(X, y, sample_weight)
        training.check_room(training.table.n_rows)
        self._keep_fitted({**self._describe(training), **self._grow_pruned(training)})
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

    def _prepare(self, X: Any, y: Any, sample_weight: Any) -> Training:
        """Check, read and bin the arguments of `fit`, without changing the estimator."""
        return self._bin(self._read(X, y, sample_weight))

    def _fitted_tree(self) -> Tree:
        try:
            return self.tree_
        except AttributeError:
            raise self._not_fitted() from None
