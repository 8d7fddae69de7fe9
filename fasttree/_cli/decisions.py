"""--costs and --focus: from the names that were typed to a model's classes."""

from argparse import Namespace
from contextlib import suppress
from typing import Any

import polars as pl

from fasttree._cli.messages import UserError, as_user_errors, listed
from fasttree._cli.problem import Problem
from fasttree._data.targets import encode_labels
from fasttree._estimators.forest import BaseForest
from fasttree._export.names import Originals
from fasttree._export.outcomes import find_class
from fasttree._export.subject import list_classes

Costs = dict[tuple[Any, Any], float]


class _TypedClasses(Originals):
    """A class that is a number is found however it is written, as in a file: +1 and 1.0 are 1."""

    def find(self, key: Any) -> int | None:
        if (number := super().find(key)) is None:
            with suppress(ValueError):
                return self._positions.get(float(key))
        return number


def read_class_flags(problem: Problem, arguments: Namespace) -> Costs | None:
    """The costs to train with. The focus is checked now too, and not after a long fit."""
    if not (arguments.costs or arguments.focus):
        return None
    classes = _list_classes(problem.target) if problem.is_classification else None
    if arguments.focus:
        _find_focus(arguments.focus, classes)
    return _read_costs(arguments.costs, classes)


def drop_absent_classes(model: Any, target: pl.Series) -> None:
    """The rows that are not held out may lack one."""
    if getattr(model, "costs", None):
        present = set(_list_classes(target))
        model.costs = {pair: cost for pair, cost in model.costs.items() if present.issuperset(pair)}


def replace_costs(model: Any, given: list[tuple[str, float]] | None) -> None:
    if given is not None and ((costs := _read_costs(given, _get_classes(model))) or hasattr(model, "costs")):
        model.costs = costs


def choose_focus(model: Any, arguments: Namespace) -> Any:
    """The class that --focus names or, without the flag, the rarer of two. Otherwise None."""
    classes = _get_classes(model)
    if arguments.focus:
        return _find_focus(arguments.focus, classes)
    if arguments.focus is False or classes is None or len(classes) != 2:
        return None
    if (rarer := model._rarer_class) is None:
        first = model.estimators_[0] if isinstance(model, BaseForest) else model
        rarer = int(first.tree_.value[0, 0, 1] <= 0.5)
    return classes[rarer]


def _get_classes(model: Any) -> list[Any] | None:
    return list_classes(model)[0] if hasattr(model, "classes_") and model.n_outputs_ == 1 else None


def _list_classes(target: pl.Series) -> list[Any]:
    return list(encode_labels(target.unique())[0].tolist())


def _find_focus(name: str, classes: list[Any] | None) -> Any:
    if classes is None:
        raise UserError("--focus needs a model that predicts classes, of one target.")
    with as_user_errors():
        return classes[find_class("--focus", name, _TypedClasses(classes))]


def _read_costs(given: list[tuple[str, float]] | None, classes: list[Any] | None) -> Costs | None:
    if not given:
        return None
    if classes is None:
        raise UserError("--costs needs a model that predicts classes, of one target.")
    own = _TypedClasses(classes)
    return {
        (classes[truth], classes[predicted]): cost
        for text, cost in given
        for truth, predicted in _find_pairs(text, own)
    }


def _find_pairs(text: str, own: Originals) -> list[tuple[int, int]]:
    """One class stands for every way to miss it. A class's own name may hold a colon."""
    if (truth := own.find(text)) is not None:
        return [(truth, other) for other in range(len(own.names)) if other != truth]
    for colon in (place for place, letter in enumerate(text) if letter == ":"):
        truth, predicted = own.find(text[:colon]), own.find(text[colon + 1 :])
        if truth is not None and predicted is not None:
            return [(truth, predicted)]
    raise UserError(
        f"--costs: {text!r} is neither a class nor TRUE:PREDICTED. The classes are "
        f"{listed([*map(repr, own.names)])}."
    )
