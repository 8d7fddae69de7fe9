"""The estimators' pruning methods."""

from typing import Any

from fasttree._estimators.training import Training


class PruningMixin:
    def _grow_pruned(self, training: Training) -> dict[str, Any]:
        """`tree_`, and the other fitted attributes that pruning sets."""
        return {"tree_": training.grow()}
