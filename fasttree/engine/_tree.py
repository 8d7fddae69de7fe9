"""The tree that `grow` returns, and the estimator that stands for it in exports and pictures."""

from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fasttree._data.schema import Schema
from fasttree._data.targets import Target
from fasttree._fitting.parameters import Parameters
from fasttree._fitting.training import describe_fit
from fasttree._fitting.trees import prune_grown
from fasttree._growth.params import CLASS_CRITERIA, NUMERIC_CRITERIA
from fasttree._tree.tree import Tree

if TYPE_CHECKING:
    from fasttree._estimators.base import BaseDecisionTree


def _list_fields(tree: Tree) -> dict[str, Any]:
    return {own.name: getattr(tree, own.name) for own in fields(Tree)}


@dataclass(frozen=True, eq=False, repr=False)
class GrownTree(Tree):
    """A `tree_` that knows its table's columns, so that every export and picture takes it."""

    _schema: Schema = field(kw_only=True)
    _parameters: Parameters = field(kw_only=True)

    @classmethod
    def _from_tree(cls, tree: Tree, schema: Schema, parameters: Parameters) -> Self:
        if parameters.is_custom:
            parameters = parameters._replace(criterion="custom")
        elif parameters.criterion not in CLASS_CRITERIA | NUMERIC_CRITERIA:
            parameters = parameters._replace(criterion="squared_error")
        return cls(**_list_fields(tree), _schema=schema, _parameters=parameters)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._from_tree, (Tree(**_list_fields(self)), self._schema, self._parameters)

    def to_estimator(self) -> "BaseDecisionTree":
        """A fitted `DecisionTreeClassifier` or `DecisionTreeRegressor` with this tree.

        It predicts from any table, and can explain, prune and save. Its classes are the class numbers.
        """
        from fasttree._estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor

        parameters, is_regression = self._parameters, self._parameters.is_regression
        model = DecisionTreeRegressor() if is_regression else DecisionTreeClassifier()
        model.set_params(**{name: getattr(parameters, name) for name in model.get_params()})
        classes = None if is_regression else (np.arange(self.max_n_classes),)
        fitted = describe_fit(parameters, self._schema, None, Target(np.empty((0, self.n_outputs)), classes))
        vars(model).update(fitted | prune_grown(Tree(**_list_fields(self)), 0.0))
        return model

    def to_sklearn(self, *, encode: bool = False) -> Any:
        """A fitted scikit-learn tree that predicts the same, as from an estimator's `to_sklearn`."""
        return self.to_estimator().to_sklearn(encode=encode)
