"""Read `monotonic_cst`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._data.schema import Schema
from fasttree._data.targets import Target


def read_directions(constraints: Any, schema: Schema, target: Target) -> NDArray[np.int8] | None:
    """Each column's constraint on the target or on the first class's share, or None if none has any."""
    if constraints is None:
        return None
    if target.values.shape[1] > 1:
        raise ValueError("monotonic_cst is not supported with multiple outputs.")
    n_classes = 0 if target.classes is None else len(target.classes[0])
    if n_classes > 2:
        raise ValueError(
            f"monotonic_cst is not supported with multiclass targets; y has {n_classes} classes."
        )

    if isinstance(constraints, Mapping):
        if absent := [name for name in constraints if name not in (schema.names or ())]:
            raise ValueError(f"monotonic_cst names columns that X lacks: {absent}.")
        constraints = [constraints.get(schema.name(column), 0) for column in range(len(schema.types))]
    given = np.asarray(constraints, dtype=object)
    if given.shape != (len(schema.types),):
        raise ValueError(f"monotonic_cst has shape {given.shape}, but X has {len(schema.types)} features.")
    for column, direction in enumerate(given):
        if np.ndim(direction) or direction not in (-1, 0, 1):
            raise ValueError(
                f"monotonic_cst must hold -1, 0 or 1, got {direction!r} for {schema.name(column)}."
            )
        if direction and schema.types[column].is_ordered and not schema.types[column].is_cut:
            raise ValueError(f"monotonic_cst cannot constrain {schema.name(column)!r} under multiway splits.")
        if direction and schema.types[column].is_nominal:
            raise ValueError(
                f"monotonic_cst constrains {schema.name(column)!r}, whose categories have no order."
            )
    if n_classes == 1 or not given.any():
        return None
    return (-given if n_classes else given).astype(np.int8)  # The user's are on the second class.
