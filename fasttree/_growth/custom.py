"""A criterion of the caller's own: its two functions, and what the kernels are told of them."""

from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from fasttree._growth.functions import Pointer, compile_gain, compile_value, read_pointer
from fasttree._kernels.criteria.custom import MAX_STATISTICS

MAX_OUTPUTS = 1 << 16
# Sums that an error message shows in full.
SHOWN_SUMS = 12


class Criterion:
    """A criterion of one's own, for `DecisionTreeRegressor`, the regression forests and `engine.grow`.

    `y` is then a matrix of statistics, with a row for each row of X. The functions get their weighted sums.

    Parameters
    ----------
    gain : function(left, right)
        The worth of a split, from the sums of its two sides. The highest wins. NaN or a negative number
        forbids the split. Pruning and importances add gains up, so a gain should grow with the rows.
    value : function(sums)
        What a node predicts: a number, or a vector of fixed length.
    n_outputs : int, optional
        That length. A pointer's is 1 unless it is given here.
    context : int, optional
        An address, which pointers get as their last argument.

    A function is plain Python that Numba can compile, or else a ctypes or cffi function pointer, a PyCapsule
    or a Numba `cfunc`. Pointers are called from several threads, without the GIL, as

        double gain(const double *left, const double *right, int64_t n_sums, void *context)
        int value(const double *sums, int64_t n_sums, double *out, void *context)

    To fail, `gain` returns infinity, and `value` anything but 0.

    Notes
    -----
    - Compiled functions may use `math`, NumPy, `numba.njit` functions and plain functions of their own
      module. Globals are read once, at compiling. One that will not compile raises TypeError, and one that
      fails or gives an infinite result makes `fit` raise ValueError.
    - Gains that round to the same 32 bits tie. A node whose rows all have the same statistics is a leaf.
    - `ccp_alpha` and `min_impurity_decrease` apply to gains over the root's weight. `tree_.impurity` is all
      that a node's subtree gained, over its weight. `monotonic_cst` needs a value of one number.
    - `score` takes targets, not statistics. `oob_score_` is NaN unless `oob_score` is a function.
    - More than 10 categories are ordered by how far their rows move the node's value. To find that, `value`
      is also called on slightly changed sums. Either set of categories may come to `gain` as `left`.
    - An unfitted model pickles Python functions as pickle does, and refuses pointers.
    """

    def __init__(
        self, gain: Any, value: Any, *, n_outputs: int | None = None, context: int | None = None
    ) -> None:
        for name, number, least, most in (
            ("n_outputs", n_outputs, 1, MAX_OUTPUTS),
            ("context", context, 0, np.iinfo(np.uintp).max),
        ):
            if number is not None and not (isinstance(number, Integral) and least <= int(number) <= most):
                raise ValueError(f"{name} must be None or an integer from {least} to {most}, got {number!r}.")
        self._arguments = gain, value, n_outputs, context
        self._pointers = read_pointer("gain", gain), read_pointer("value", value)
        self._compiled: dict[tuple[int, int], Functions] = {}

    @property
    def gain(self) -> Any:
        return self._arguments[0]

    @property
    def value(self) -> Any:
        return self._arguments[1]

    def __repr__(self) -> str:
        gain, value = (getattr(own, "__name__", "<pointer>") for own in (self.gain, self.value))
        return f"Criterion({gain}, {value})"

    def __deepcopy__(self, memo: Any) -> Self:
        """It never changes, so an estimator's clones share it, and what has been compiled."""
        return self

    def __getstate__(self) -> tuple[Any, ...]:
        if any(self._pointers):
            raise TypeError(
                "A Criterion of C pointers cannot be pickled, as an address means nothing to another "
                "process. A model that has been fitted with it can be."
            )
        return self._arguments

    def __setstate__(self, arguments: tuple[Any, ...]) -> None:
        self._arguments, self._pointers, self._compiled = arguments, (None, None), {}

    def _prepare(self, statistics: NDArray[np.float64], weights: NDArray[Any] | None) -> "Functions":
        """The functions for these statistics. The length of their value is that of all the rows'."""
        n_sums, n_outputs, is_vector = statistics.shape[1], self._arguments[2], False
        if n_sums > MAX_STATISTICS:
            raise ValueError(f"y has {n_sums:,} columns, but a Criterion takes at most {MAX_STATISTICS:,}.")
        if self._pointers[1] is None:
            totals = statistics.sum(axis=0) if weights is None else np.einsum("i,ik", weights, statistics)
            value = _run_value(self.value, totals, n_outputs)
            n_outputs, is_vector = value.size, value.ndim > 0
        return self._compile(n_sums, int(n_outputs or 1), is_vector)

    def _compile(self, n_sums: int, n_outputs: int, is_vector: bool) -> "Functions":
        if (n_sums, n_outputs) not in self._compiled:
            gain = self._pointers[0] or compile_gain(self.gain, n_sums)
            value = self._pointers[1] or compile_value(self.value, n_sums, n_outputs, is_vector)
            context = int(self._arguments[3] or 0)
            recipe = self._compile, (n_sums, n_outputs, is_vector)
            self._compiled[n_sums, n_outputs] = Functions(gain, value, context, n_sums, n_outputs, recipe)
        return self._compiled[n_sums, n_outputs]


class Functions(NamedTuple):
    """A Criterion, ready for the kernels. They call back here when one of its functions fails."""

    gain: Pointer
    value: Pointer
    context: int
    n_sums: int
    n_outputs: int
    recipe: tuple[Any, ...]  # How another process compiles them for itself.

    def __reduce__(self) -> tuple[Any, ...]:
        return self.recipe

    def refuse_gain(self, left: NDArray[np.float64], right: NDArray[np.float64]) -> NoReturn:
        if self.gain.rerun is not None:
            _run("gain", self.gain.rerun, left=left, right=right)
        raise ValueError(
            f"The Criterion's gain is infinite for {_show(left=left, right=right)}. "
            "To forbid a split, as where it would divide by 0, return NaN."
        )

    def refuse_value(self, sums: Sequence[float]) -> NoReturn:
        given, outcome = np.array(sums), "failed, or is not finite,"
        if self.value.rerun is not None:
            outcome = f"is {_run_value(self.value.rerun, given, self.n_outputs)}"
        raise ValueError(
            f"The Criterion's value {outcome} for {_show(sums=given)}. Every node needs a finite one, so "
            "have the gain return NaN where a side would have none."
        )


def _show(**sums: NDArray[np.float64]) -> str:
    with np.printoptions(threshold=SHOWN_SUMS, suppress=True, linewidth=1000):
        return " and ".join(f"{name}={own}" for name, own in sums.items())


def _run(name: str, function: Callable[..., Any], **sums: NDArray[np.float64]) -> Any:
    """Compiled code can only tell the kernels that it failed. Called from Python, it says why."""
    try:
        with np.errstate(all="ignore"):
            return function(*(own.copy() for own in sums.values()))
    except Exception as error:
        raise ValueError(
            f"The Criterion's {name} raised {type(error).__name__}: {error} (for {_show(**sums)})"
        ) from error


def _run_value(value: Callable[..., Any], sums: NDArray[np.float64], n_outputs: int | None) -> NDArray[Any]:
    returned = _run("value", value, sums=sums)
    found = np.array(returned, dtype=object)
    if found.ndim > 1 or not all(isinstance(own, np.bool_ | Real) for own in found.flat):
        raise TypeError(f"The Criterion's value must be a number or a vector of them, not {returned!r:.80}.")
    if found.size != n_outputs if n_outputs else not 1 <= found.size <= MAX_OUTPUTS:
        raise ValueError(
            f"The Criterion's value must always have {n_outputs or f'from 1 to {MAX_OUTPUTS:,}'} number(s), "
            f"but it has {found.size:,} for {_show(sums=sums)}."
        )
    return found.astype(np.float64)
