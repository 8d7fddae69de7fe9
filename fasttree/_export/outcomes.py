"""How text and pictures tell a model's answers: the class chosen, the probability shown, and its weights."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._estimators.forest import BaseForest
from fasttree._estimators.model import BaseClassifier, BaseModel
from fasttree._export.names import Originals
from fasttree._export.values import mark_class, show_fine_share, show_number, show_text
from fasttree._phrases import suggest
from fasttree._tree.decision import Decision
from fasttree._tree.tree import Tree

COSTS_NOTE = "Each prediction is the class of least expected cost, which need not be the most probable."
MAX_LISTED_COSTS = 6  # All the mistakes among three classes.


class Outcomes(NamedTuple):
    decision: Decision
    focus: int | None  # The class whose probability is shown throughout.
    is_weighted: bool

    def shown(self, shares: NDArray[np.float64]) -> NDArray[np.intp]:
        """The class whose probability is shown, along the last axis."""
        return self.decision.choose(shares) if self.focus is None else np.full(shares.shape[:-1], self.focus)

    def qualify(self, figure: str) -> str:
        """The name of a share."""
        return f"weighted {figure}" if self.is_weighted else figure

    def name_probability(self, name: str) -> str:
        return self.qualify(f"probability of {mark_class(show_text(name))}")

    def list_notes(self, classes: Sequence[Sequence[str]] | None) -> list[str]:
        """What a reader must know to see why a class was chosen."""
        if (costs := self.decision.costs) is None or classes is None:
            return []
        if len(costs) != 2 or costs.diagonal().any() or min(costs[0, 1], costs[1, 0]) <= 0:
            return [COSTS_NOTE, *_list_costs(costs, classes[0])]
        own = int(costs[1, 0] >= costs[0, 1]) if self.focus is None else self.focus
        miss, alarm = costs[own, 1 - own], costs[1 - own, own]
        side = "at least" if own == self.decision.list_order(2)[0] else "above"
        return [
            f"Predicts {mark_class(show_text(classes[0][own]))} where its {self.qualify('probability')} is "
            f"{side} {show_fine_share(alarm / (alarm + miss))}, since a miss costs {show_number(miss)} and a "
            f"false alarm {show_number(alarm)}."
        ]


def _list_costs(costs: NDArray[np.float64], names: Sequence[str]) -> list[str]:
    """A sentence of those that are not 1 for a mistake and 0 for a right answer, if they are few."""
    pairs = np.argwhere(costs != 1 - np.eye(len(costs)))
    if not 0 < len(pairs) <= MAX_LISTED_COSTS:
        return []
    listed = (
        f"{show_text(names[i])} as {show_text(names[j])}: {show_number(costs[i, j])}"
        for i, j in pairs.tolist()
    )
    return [f"Costs of predicting {'; '.join(listed)}. Any other mistake costs 1."]


def read_outcomes(model: BaseModel, focus: Any = None) -> Outcomes:
    return Outcomes(model._decision(), _find_focus(model, focus), is_weighted(model))


def _find_focus(model: BaseModel, focus: Any) -> int | None:
    """The class's number."""
    if focus is None:
        return None
    if not isinstance(model, BaseClassifier) or model.n_outputs_ > 1:
        raise ValueError("focus needs a classifier with one output.")
    return find_class("focus", focus, Originals(model.classes_))


def find_class(parameter: str, label: Any, own: Originals) -> int:
    if (number := own.find(label)) is None:
        hint = suggest(str(label), own.names)
        raise ValueError(
            f"{parameter} must name a class, such as {own.names[0]!r}, got {label!r}. {hint}".rstrip()
        )
    return number


def is_weighted(model: Any) -> bool:
    """Whether the model's shares are of weight, and not of rows. A model of format 1 does not say."""
    known = model._is_weighted
    if known or (known is None and getattr(model, "class_weight", None) is not None):
        return True
    if isinstance(model, BaseForest):
        return known is None and getattr(model._sampler, "running_weights", None) is not None
    tree: Tree = model._fitted_tree()
    if known is not None and tree.unmatched == "blend":  # Its weights are only parts of rows.
        return False
    # A forest's tree weighs each row by the times that it was drawn.
    return tree._has_weights
