"""What `explain` returns: arrays for all rows, and a view of each row."""

import operator
from collections.abc import Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np

from fasttree._estimators.base import BaseDecisionTree
from fasttree._estimators.forest import BaseForest
from fasttree._estimators.model import BaseModel
from fasttree._explanation.contributions import explain_forest, explain_tree
from fasttree._explanation.words import KeptRows, Row, Step, arrange, trace_path, write_report
from fasttree._export.subject import read_labels
from fasttree._forest.forest import Forest
from fasttree._tree.tree import Tree

MAX_PRINTED_ROWS = 5


class Explanation(Sequence["RowExplanation"]):
    """The reasons for a model's predictions: a sequence with an entry for each row, and arrays for all.

    Attributes
    ----------
    prediction : array
        What `predict` gives or, for a classifier, `predict_proba`.
    baseline : float or array
        The prediction before any column is looked at. It has the shape of one row of `prediction`.
    contributions : array
        By row, column, and then class or output. `baseline + contributions.sum(axis=1)` is `prediction`.
    feature_names : list of str

    For a classifier with several outputs, the first three are lists with an entry for each output.
    """

    def __init__(self, model: BaseModel, X: Any) -> None:
        self._source: Tree | Forest
        if isinstance(model, BaseForest):
            self._source, table = model._fitted_forest(), model._conform(X)
            self._arrays = explain_forest(self._source, table, model.n_jobs)
        else:
            assert isinstance(model, BaseDecisionTree)
            self._source, table = model._fitted_tree(), model._conform(X)
            self._arrays = explain_tree(self._source, table, model.n_jobs)
        self._labels, self._rows = read_labels(model), KeptRows(X, table)
        self.feature_names = list(self._labels.columns)
        self.baseline, self.contributions, self.prediction = (
            arrange(values, self._labels.classes) for values in self._arrays
        )

    def __len__(self) -> int:
        return self._rows.table.n_rows

    @overload
    def __getitem__(self, index: int) -> "RowExplanation": ...
    @overload
    def __getitem__(self, index: slice) -> list["RowExplanation"]: ...
    def __getitem__(self, index: int | slice) -> "RowExplanation | list[RowExplanation]":
        if isinstance(index, slice):
            return [RowExplanation(self, row) for row in range(len(self))[index]]
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"There is no row {index} in an explanation of {len(self):,} row(s).")
        return RowExplanation(self, operator.index(index) % len(self))

    def __repr__(self) -> str:
        return f"<Explanation of {len(self):,} row(s) by {len(self.feature_names):,} column(s)>"

    def __str__(self) -> str:
        if len(self) <= 1:
            return str(self[0]) if self else repr(self)
        reports = [f"Row {number}. {row}" for number, row in enumerate(self[:MAX_PRINTED_ROWS])]
        if len(self) > MAX_PRINTED_ROWS:
            reports.append(f"... and {len(self) - MAX_PRINTED_ROWS:,} more row(s)")
        return "\n\n".join(reports)

    @cached_property
    def _trees(self) -> list[Tree]:
        if isinstance(self._source, Tree):
            return [self._source]
        return [member.rebuild_tree() for member in self._source.members]


class RowExplanation:
    """The reasons for one prediction. Print it to read them.

    `prediction`, `baseline` and `contributions` are as in `Explanation`, for this row alone.
    """

    def __init__(self, whole: Explanation, number: int) -> None:
        self._whole, self._number = whole, number
        self.baseline = whole.baseline
        self.contributions = arrange(whole._arrays.contributions[number], whole._labels.classes)
        self.prediction = arrange(whole._arrays.prediction[number], whole._labels.classes)

    @property
    def values(self) -> dict[str, str]:
        """Each column's value, in words."""
        return dict(zip(self._whole._labels.columns, self._row.words, strict=True))

    @property
    def path(self) -> list[Step]:
        """The steps down the tree."""
        if isinstance(self._whole._source, Forest):
            raise AttributeError("A forest has a path in each of its trees. They are in `paths`.")
        return self.paths[0]

    @cached_property
    def paths(self) -> list[list[Step]]:
        """The steps down each tree of a forest, or a list of the one path of a tree."""
        return [trace_path(tree, self._row, self._whole._labels) for tree in self._whole._trees]

    def __repr__(self) -> str:
        source, (baseline, contributions, prediction) = self._whole._source, self._whole._arrays
        contributions, prediction = contributions[self._number], prediction[self._number]
        is_tree = isinstance(source, Tree)
        return write_report(
            baseline,
            contributions,
            prediction,
            source._choose_classes(prediction) if isinstance(source, Tree) else np.argmax(prediction, axis=1),
            self._row,
            self._whole._labels,
            (self._whole._trees[0], self.path) if is_tree else None,
        )

    @cached_property
    def _row(self) -> Row:
        return self._whole._rows.read(self._number)
