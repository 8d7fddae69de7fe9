"""A forest's `estimators_`."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple, overload
from weakref import WeakValueDictionary

import numpy as np

from fasttree._estimators.base import BaseDecisionTree
from fasttree._forest.member import Member


class Origin(NamedTuple):
    """The fit that grew a tree. Under `warm_start`, the trees of a forest may differ in it."""

    template: BaseDecisionTree
    fitted: dict[str, Any]


class Members(Sequence[BaseDecisionTree]):
    """A forest's trees as estimators. Each is built when it is asked for, as all at once take much memory."""

    def __init__(self, members: Sequence[Member], origins: Sequence[Origin], costs: Any = None) -> None:
        self._members, self._origins = members, origins
        self.costs = costs  # The forest's, which may have changed since the trees were grown.
        self._in_use: WeakValueDictionary[int, BaseDecisionTree] = WeakValueDictionary()
        self._latest: BaseDecisionTree | None = (
            None  # So that a loop over estimators_[i].tree_ builds it once.
        )

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Members, (self._members, self._origins, self.costs)

    def __repr__(self) -> str:
        return f"<{len(self)} fitted {type(self._origins[0].template).__name__}>"

    def __len__(self) -> int:
        return len(self._members)

    def list_changes(self, template: BaseDecisionTree) -> list[str]:
        """The parameters in which a tree that is grown from this template would differ from any of these."""
        earlier = {id(origin): vars(origin.template) for origin in self._origins}.values()
        return [
            name
            for name, value in vars(template).items()
            if name != "n_jobs" and not all(np.array_equal(value, own[name]) for own in earlier)
        ]

    @overload
    def __getitem__(self, index: int) -> BaseDecisionTree: ...
    @overload
    def __getitem__(self, index: slice) -> list[BaseDecisionTree]: ...
    def __getitem__(self, index: int | slice) -> BaseDecisionTree | list[BaseDecisionTree]:
        if isinstance(index, slice):
            return [self[number] for number in range(len(self))[index]]
        member, (template, fitted), number = self._members[index], self._origins[index], index % len(self)
        if (model := self._in_use.get(number)) is None:
            model = copy.copy(template)
            vars(model).update(fitted, random_state=member.seed, tree_=member.rebuild_tree())
            if self.costs is not None:
                model.set_params(costs=self.costs)
            self._in_use[number] = model
        self._latest = model
        return model
