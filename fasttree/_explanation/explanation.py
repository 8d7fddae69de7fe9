"""What `explain` returns: arrays for all rows, and a view of each row."""

import operator
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import NDArray

from fasttree._data.schema import MAX_LISTED_COLUMNS
from fasttree._estimators.base import BaseDecisionTree
from fasttree._estimators.forest import BaseForest
from fasttree._estimators.model import BaseModel
from fasttree._explanation.contributions import Source, cut_into_runs, explain_paths
from fasttree._explanation.shapley import explain_shap
from fasttree._explanation.words import KeptRows, Row, Step, arrange, trace_path, write_report
from fasttree._export.outcomes import read_outcomes
from fasttree._export.subject import read_labels
from fasttree._forest.forest import Forest
from fasttree._tree.tree import Tree

MAX_PRINTED_ROWS = 5
CELLS_AT_ONCE = 1 << 20
# Beside the baseline or the largest contribution, a smaller one is what rounding has left of zero.
ROUNDING = 2.0**-48


class Explanation(Sequence["RowExplanation"]):
    """The reasons for a model's predictions: a sequence with an entry for each row, and arrays for all.

    Attributes
    ----------
    prediction : array
        What `predict` gives or, for a classifier, `predict_proba`.
    baseline : float or array
        The prediction before any column is looked at. It has the shape of one row of `prediction`.
        It is the root's value or, for SHAP values, the weighted mean of the leaves. Those differ with
        medians, honest forests or a `Criterion`.
    contributions : array
        By row, column, and then class or output. `baseline + contributions.sum(axis=1)` is `prediction`.
    importances : array
        By column, the mean absolute contribution: over rows, and over classes or outputs but for a `focus`.
    feature_names : list of str
    method : "path" or "shap"

    For a classifier with several outputs, the first three are lists with an entry for each output.
    """

    def __init__(
        self, model: BaseModel, X: Any, method: Literal["path", "shap"], focus: Any, progress: bool | None
    ) -> None:
        if not (isinstance(method, str) and method in ("path", "shap")):
            raise ValueError(f"method must be 'path' or 'shap', got {method!r}.")
        if not (progress is None or isinstance(progress, bool | np.bool_)):
            raise ValueError(f"progress must be True, False or None, got {progress!r}.")
        assert isinstance(model, BaseForest | BaseDecisionTree)
        source = model._fitted_forest() if isinstance(model, BaseForest) else model._fitted_tree()
        self._source: Source = source
        self._outcomes, table = read_outcomes(model, focus), model._conform(X)
        self._focus = self._outcomes.focus
        if method == "shap":
            self._arrays = explain_shap(source, table, model.n_jobs, progress)
        else:
            self._arrays = explain_paths(source, table, model.n_jobs)
        self._labels, self._rows, self.method = read_labels(model), KeptRows(X, table), method
        self.baseline = arrange(self._arrays.baseline, self._labels.classes)
        self.prediction = arrange(self._arrays.prediction, self._labels.classes)

    @cached_property
    def feature_names(self) -> list[str]:
        return list(self._labels.columns)

    @cached_property
    def contributions(self) -> Any:
        return arrange(self._arrays.spread(slice(None), len(self._labels.columns)), self._labels.classes)

    @cached_property
    def importances(self) -> NDArray[np.float64]:
        arrays, importances = self._arrays, np.zeros(len(self._labels.columns))
        sums = np.zeros((len(arrays.columns), *arrays.baseline.shape))
        for run in cut_into_runs(len(self), CELLS_AT_ONCE // (sums.size + 1) + 1):
            sums += np.abs(arrays.read(slice(*run))).sum(axis=0)
        if self._focus is None:
            importances[arrays.columns] = sums.sum(axis=(1, 2)) / self._source.n_classes.sum()
        else:
            importances[arrays.columns] = sums[:, 0, self._focus]
        return importances / max(len(self), 1)

    def to_sparse(self) -> Any:
        """The contributions as a SciPy CSR array of rows by columns, which costs only what is not zero.

        A model with classes or several outputs gives a list of them, by class or output, and one with both
        a list of such lists. With a `focus` there is only that class's.
        """
        from scipy.sparse import csr_array

        arrays, width = self._arrays, self._arrays.baseline.size
        flat = arrays.by_slot.reshape(len(self), len(arrays.columns) * width)
        shape, matrices = (len(self), len(self._labels.columns)), np.empty(width, object)
        for value in range(width) if self._focus is None else [self._focus]:
            own = csr_array(flat[:, value::width])
            matrices[value] = csr_array((own.data, arrays.columns[own.indices], own.indptr), shape)
        found = self._select(matrices.reshape(arrays.baseline.shape))
        if isinstance(found, list):
            return [output.tolist() for output in found]
        return found.tolist() if isinstance(found, np.ndarray) else found

    def to_shap(self) -> Any:
        """A `shap.Explanation` for shap's plots, with the columns' names, and their text as `display_data`.

        Its shapes are those of `contributions`, without the axis of classes if there is a `focus`. For a
        classifier with several outputs it is a list. Of over 10,000 columns, it has those that are used.
        """
        try:
            import shap
        except ImportError as error:
            raise ImportError("to_shap returns a shap.Explanation: pip install shap") from error
        arrays, columns = self._arrays, self._listed_columns
        values = arrays.spread(slice(None), len(columns))
        tables, names = self._rows.tabulate(columns), [self._labels.columns[j] for j in columns.tolist()]

        def convert(values: Any, baseline: Any, classes: list[str] | None) -> Any:
            if values.ndim == 2:
                classes = None
            starts = np.repeat(np.asarray(baseline)[None], len(self), axis=0)
            return shap.Explanation(values.copy(), starts, *tables, feature_names=names, output_names=classes)

        parts, classes = (self._select(values), self._select(arrays.baseline)), self._labels.classes
        if classes is not None and len(classes) > 1:
            return [convert(*output) for output in zip(*parts, classes, strict=True)]
        return convert(*parts, None if classes is None else classes[0])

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
        return f"<Explanation of {len(self):,} row(s) by {len(self._labels.columns):,} column(s)>"

    def __str__(self) -> str:
        if len(self) <= 1:
            return str(self[0]) if self else repr(self)
        reports = [f"Row {number}. {row}" for number, row in enumerate(self[:MAX_PRINTED_ROWS])]
        if len(self) > MAX_PRINTED_ROWS:
            reports.append(f"... and {len(self) - MAX_PRINTED_ROWS:,} more row(s)")
        return "\n\n".join(reports)

    def _select(self, values: NDArray[Any]) -> Any:
        """As `arrange`, but only the class in focus if there is one."""
        if self._focus is None:
            return arrange(values, self._labels.classes)
        return values[..., 0, self._focus][()]

    @property
    def _listed_columns(self) -> NDArray[np.int64]:
        n_columns = len(self._labels.columns)
        if n_columns > MAX_LISTED_COLUMNS:
            return self._arrays.columns
        return np.arange(n_columns)

    @cached_property
    def _trees(self) -> list[tuple[Tree, dict[int, dict[int, str]]]]:
        """Each with the words that `trace_path` keeps for it."""
        if isinstance(self._source, Tree):
            return [(self._source, {})]
        return [(member.rebuild_tree(), {}) for member in self._source.members]


class RowExplanation:
    """The reasons for one prediction. Print it to read them.

    `prediction`, `baseline` and `contributions` are as in `Explanation`, for this row alone. Each step
    of its `path` has `text`, `column`, `node`, `n_rows`, `prediction` and `share`. Where C4.5 shares the row
    among branches, their steps count by their shares, and the missing column's SHAP value is 0.
    """

    def __init__(self, whole: Explanation, number: int) -> None:
        self._whole, self._number, self._rows = whole, number, slice(number, number + 1)
        self.baseline = whole.baseline
        self.prediction = arrange(whole._arrays.prediction[number], whole._labels.classes)

    @cached_property
    def contributions(self) -> Any:
        labels = self._whole._labels
        return arrange(self._whole._arrays.spread(self._rows, len(labels.columns))[0], labels.classes)

    @property
    def values(self) -> dict[str, str]:
        """Each column's value, in words. Of over 10,000 columns, it has those that the model uses."""
        row = self._whole._rows.read(self._number, self._whole._listed_columns)
        return {self._whole._labels.columns[j]: row.words[j] for j in row.columns.tolist()}

    @property
    def path(self) -> list[Step]:
        """The steps down the tree."""
        if isinstance(self._whole._source, Forest):
            raise AttributeError("A forest has a path in each of its trees. They are in `paths`.")
        return self.paths[0]

    @cached_property
    def paths(self) -> list[list[Step]]:
        """The steps down each tree of a forest, or a list of the one path of a tree."""
        whole, row = self._whole, self._row
        return [trace_path(tree, row, whole._labels, at_zero) for tree, at_zero in whole._trees]

    def __repr__(self) -> str:
        whole = self._whole
        return write_report(
            whole._arrays.baseline,
            whole._arrays.read(self._rows)[0],
            whole._arrays.prediction[self._number],
            whole._outcomes,
            self._row,
            whole._labels,
            (whole._source, self.path) if isinstance(whole._source, Tree) else None,
            whole.method,
        )

    def _list_largest(self, n: int) -> list[tuple[str, str, float]]:
        """The names, values and amounts of the largest contributions to the first output's shown class."""
        whole, row = self._whole, self._row
        shown = whole._outcomes.shown(whole._arrays.prediction[self._number])[0]
        amounts = whole._arrays.read(self._rows)[0, :, 0, shown]
        sizes = np.abs(amounts)
        least = ROUNDING * sizes.max(initial=abs(whole._arrays.baseline[0, shown]))
        slots = [slot for slot in np.argsort(-sizes, kind="stable")[:n] if sizes[slot] > least]
        columns = row.columns[slots].tolist()
        return [
            (whole._labels.columns[j], row.words[j], amounts[i]) for i, j in zip(slots, columns, strict=True)
        ]

    @property
    def _row(self) -> Row:
        """Not kept, since it has a place for every column."""
        return self._whole._rows.read(self._number, self._whole._arrays.columns)
