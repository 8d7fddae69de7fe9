"""A classifier's `costs`, as a matrix."""

import hashlib
import pickle
from collections.abc import Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.reading.arrays import is_interval
from fasttree._data.targets import TARGET_LIMIT

# Their matrix takes 200 MB.
MAX_CLASSES_WITH_COSTS = 5000


def read_costs(costs: Any, outputs: Sequence[NDArray[Any]] | None) -> NDArray[np.float64] | None:
    """[true class, predicted class], given each output's classes."""
    if costs is None or outputs is None:
        return None
    if len(outputs) > 1:
        raise ValueError(f"costs needs one output, but y has {len(outputs)}. Fit a model for each.")
    classes, n_classes = outputs[0], len(outputs[0])
    if n_classes > MAX_CLASSES_WITH_COSTS:
        raise ValueError(f"costs takes up to {MAX_CLASSES_WITH_COSTS:,} classes, but y has {n_classes:,}.")
    if isinstance(costs, Mapping):
        matrix, numbers = 1 - np.eye(n_classes), _number_classes(classes)
        for pair, cost in zip(costs, _read_amounts(list(costs.values()), (len(costs),)), strict=True):
            if not (isinstance(pair, tuple) and len(pair) == 2):
                raise ValueError(f"costs has the key {pair!r}, which is not a pair (true class, predicted).")
            matrix[_find_class(pair[0], numbers), _find_class(pair[1], numbers)] = cost
        return matrix
    matrix = _read_amounts(costs, (n_classes, n_classes))
    if hasattr(costs, "columns"):
        _refuse_other_order(costs, _number_classes(classes))
    return matrix


def snapshot_costs(costs: Any) -> object:
    """A quick copy of the parameter. Two are equal only if the costs are, even after a change in place."""
    if type(costs) is np.ndarray and not costs.dtype.hasobject:
        return costs.dtype, costs.shape, costs.tobytes()
    try:
        return pickle.dumps(costs)
    except (pickle.PicklingError, TypeError, AttributeError):
        return object()


def digest_costs(matrix: NDArray[np.float64] | None) -> str | None:
    """What a fit keeps of its costs, to tell later whether they have changed."""
    return None if matrix is None else hashlib.sha256((matrix + 0.0).astype("<f8").tobytes()).hexdigest()


def _number_classes(classes: NDArray[Any]) -> dict[Any, int]:
    # NumPy's times may not hash as Python's do.
    spellings = (classes, classes.astype(f"{classes.dtype.kind}8[us]")) if classes.dtype.kind in "mM" else ()
    return {
        label: number
        for labels in (classes.tolist(), *spellings, *(own.tolist() for own in spellings))
        for number, label in enumerate(labels)
    }


def _find_class(label: Any, numbers: dict[Any, int]) -> int:
    number = numbers.get(str(label) if is_interval(type(label)) else label)
    if number is None:
        raise ValueError(
            f"costs names {label!r}, which is not a class of y, such as {next(iter(numbers))!r}."
        )
    return number


def _read_amounts(given: Any, shape: tuple[int, ...]) -> NDArray[np.float64]:
    try:
        amounts = np.asarray(given)
        if amounts.dtype == object and all(isinstance(amount, Real | Decimal) for amount in amounts.flat):
            amounts = amounts.astype(np.float64)
    except (ValueError, OverflowError):  # The rows differ in length, or an integer is beyond float64.
        amounts = np.empty(0)
    if amounts.shape != shape or amounts.dtype.kind not in "biuf":
        wanted = f"a {shape[0]} by {shape[0]} matrix of numbers in the order of classes_, or " * (
            len(shape) > 1
        )
        raise ValueError(
            f"costs must be {wanted}a dict from (true class, predicted) to a number, got {given!r:.200}."
        )
    amounts = amounts.astype(np.float64, order="C")
    if not (np.abs(amounts) <= TARGET_LIMIT).all():
        raise ValueError(f"costs must be finite, and within ±{TARGET_LIMIT:g}.")
    return amounts


def _refuse_other_order(frame: Any, numbers: dict[Any, int]) -> None:
    """A model file would keep a frame's numbers without its labels."""
    for labels in (frame.columns, getattr(frame, "index", ())):
        places = [numbers.get(label) for label in labels]
        if None not in places and places != list(range(len(places))):
            raise ValueError(
                "costs has its classes in another order than classes_. Sort its rows and columns, or give a "
                "dict by (true class, predicted)."
            )
