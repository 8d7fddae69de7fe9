"""Pickles and deep copies. They hold the description that a file does, and any other attributes.

Pickles in the wild name this module, `make_blank` and `restore_state`. None may move or change its arguments.
"""

from typing import Any

from fasttree._growth.custom import Criterion
from fasttree._storage import versions
from fasttree._storage.models import ESTIMATORS, describe_model, list_described, name_estimator, restore_model
from fasttree._storage.records import Flaw, ModelFileError

_SUBJECT = "This pickled model"


class _State:
    """Unpickles as a plain dict of attributes, which is what a subclass's `__setstate__` expects."""

    def __init__(self, description: dict[str, Any], others: dict[str, Any]) -> None:
        self._arguments = versions.FORMAT_VERSION, description, others

    def __reduce__(self) -> tuple[Any, ...]:
        return restore_state, self._arguments


def reduce_model(model: object) -> tuple[Any, ...]:
    name, state = name_estimator(type(model)), model.__getstate__()
    # A name lasts, where the module that a class lives in may not.
    kind = name if name is not None and type(model) is ESTIMATORS[name] else type(model)
    if name is not None and isinstance(state, dict):
        try:
            description = describe_model(name, state)
        except Flaw:  # Fitted attributes were edited by hand. No description fits, but nothing may be lost.
            return make_blank, (kind,), state
        described = list_described(description)
        if description["fit"] is None and isinstance(state.get("criterion"), Criterion):
            described.remove("criterion")  # It is on its way to be fitted, and needs the functions.
        state = _State(description, {key: value for key, value in state.items() if key not in described})
    return make_blank, (kind,), state


def make_blank(kind: str | type) -> Any:
    if isinstance(kind, str) and kind not in ESTIMATORS:
        raise ModelFileError(f"{_SUBJECT} is a {kind}, which this release lacks. Upgrade fasttree.")
    return object.__new__(ESTIMATORS[kind] if isinstance(kind, str) else kind)


def restore_state(version: int, description: Any, others: dict[str, Any]) -> dict[str, Any]:
    try:
        versions.check_version(version, _SUBJECT)
        return restore_model(versions.upgrade(description, version))[1] | others
    except Flaw as flaw:
        raise versions.explain_flaw(flaw, _SUBJECT, description) from None
