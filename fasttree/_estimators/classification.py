"""What every classification tree does once it is grown."""

from typing import Any, ClassVar

from numpy.typing import NDArray

from fasttree._estimators.base import BaseDecisionTree
from fasttree._estimators.outputs import BaseClassifier
from fasttree._estimators.sklearn_bases import UNUSED
from fasttree._tree.prediction import look_up


class BaseTreeClassifier(BaseClassifier, BaseDecisionTree):
    __metadata_request__predict_proba: ClassVar = {"check_input": UNUSED}

    def predict(self, X: Any, check_input: bool = True) -> NDArray[Any]:
        """The class with the most weight in each row's leaf; among equals, the first in `classes_`."""
        tree = self._fitted_tree()
        table = self._conform(X)
        if self.n_outputs_ == 1 and table.n_rows > tree.node_count:
            return look_up(tree, table, self.classes_.take(tree._majority[:, 0]), self.n_jobs)
        return self._name_classes(look_up(tree, table, tree._majority, self.n_jobs))

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Each class's share of the weight in each row's leaf, in the order of `classes_`.

        With several outputs, a list of one such matrix for each.
        """
        tree = self._fitted_tree()
        if self.n_outputs_ == 1:
            return look_up(tree, self._conform(X), tree.value[:, 0], self.n_jobs)
        leaves = self.apply(X)
        return [tree.value[leaves, output, :n_classes] for output, n_classes in enumerate(tree.n_classes)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that are predicted rightly, in every output."""
        tree = self._fitted_tree()
        return self._score_numbers(
            look_up(tree, self._conform(X), tree._majority, self.n_jobs), X, y, sample_weight
        )
