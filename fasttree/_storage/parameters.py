"""An estimator's parameters, by the names that its constructor gives them."""

import inspect
from functools import cache
from typing import Any

from fasttree._storage.records import Record


@cache
def _find_defaults(estimator: type) -> dict[str, Any]:
    return {name: entry.default for name, entry in sorted(inspect.signature(estimator).parameters.items())}


def describe_parameters(estimator: type, attributes: dict[str, Any]) -> dict[str, Any]:
    return {name: attributes[name] for name in _find_defaults(estimator) if name in attributes}


def restore_parameters(estimator: type, holder: Record, field: str = "parameters") -> dict[str, Any]:
    """One that is absent, as when it is newer than the description, has its default."""
    defaults, given = _find_defaults(estimator), holder.get(field, dict)
    for name in given:
        holder.require(name in defaults, field, f"has {name!r:.40}, which {estimator.__name__} does not take")
    return defaults | given
