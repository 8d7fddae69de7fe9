"""Call the C API from Python: lend it a context, and turn its error codes into exceptions."""

import weakref
from collections.abc import Callable
from ctypes import byref, c_void_p
from typing import Any, Self

from numpy.typing import NDArray

from fasttree.engine import capi
from fasttree.engine._arguments import Rows, RowTargets, check_rows, read_rows
from fasttree.engine._bins import Bins

CRITERIA = {
    "gini": capi.GINI,
    "entropy": capi.ENTROPY,
    "gain_ratio": capi.GAIN_RATIO,
    "squared_error": capi.SQUARED_ERROR,
    "absolute_error": capi.ABSOLUTE_ERROR,
    "poisson": capi.POISSON,
}
PARAMETERS = {
    capi.BAD_LABEL: "y",
    capi.BAD_VALUE: "y",
    capi.BAD_WEIGHT: "sample_weight",
    capi.NOT_NUMERIC: "feature",
}


def address_of(array: NDArray[Any] | None) -> int | None:
    return None if array is None else array.ctypes.data


def _check_status(status: int) -> None:
    if status == capi.OK:
        return
    message = capi.error_message(status).decode()
    if status == capi.NO_MEMORY:
        raise MemoryError(message)
    raise ValueError(f"Wrong {PARAMETERS[status]}. {message}" if status in PARAMETERS else message)


class _Context:
    def __init__(self, bins: Bins) -> None:
        self.pointer = c_void_p()
        # Not at exit, when a daemon thread may still be using it.
        weakref.finalize(self, capi.context_free, self.pointer).atexit = False
        _check_status(capi.context_new(bins.address, byref(self.pointer)))


class Call:
    """Holds a context, and the arrays that it points to. The next call reuses the context's memory."""

    def __init__(self, bins: Bins, rows: Rows | None, target: RowTargets | None = None) -> None:
        self._bins, self._target = bins, target
        self._rows = None if rows is None else read_rows(rows, bins.shape[0])
        self.n_rows = bins.shape[0] if self._rows is None else len(self._rows)

    def __enter__(self) -> Self:
        try:
            self._context = self._bins._idle_contexts.pop()
        except IndexError:
            self._context = _Context(self._bins)
        if self._target is not None:
            values, n_classes, weights, criterion = self._target
            setter = capi.set_classes if n_classes else capi.set_values
            width = n_classes or self._target.n_outputs
            _check_status(
                setter(
                    self._context.pointer, address_of(values), width, address_of(weights), CRITERIA[criterion]
                )
            )
            self.limit_leaves(1, 0.0)
        return self

    def __exit__(self, *_: object) -> None:
        self._bins._idle_contexts.append(self._context)

    def limit_leaves(self, min_rows: int, min_weight: float) -> None:
        _check_status(capi.set_leaf_limits(self._context.pointer, min(min_rows, self.n_rows + 1), min_weight))

    def run(self, function: Callable[..., int], *arguments: object) -> None:
        """`arguments` are those that follow the context and the rows."""
        status = function(self._context.pointer, address_of(self._rows), self.n_rows, *arguments)
        if status == capi.BAD_ROW and self._rows is not None:
            check_rows(self._rows, self._bins.shape[0])
        _check_status(status)
