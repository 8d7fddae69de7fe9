"""C4.5's rule for pruning. A kernel applies it to each node as the node's subtree is finished.

A split first collapses into a leaf unless its subtree, as grown, saves training errors. A split that stands
is then compared in three forms, by the estimated errors of their leaves: as a leaf, with its largest branch
raised into its place and given all its rows, and as it is. The first of those that is within the slack of the
later ones is taken, and a raised branch is pruned afresh. Of equally large branches, the last is raised.

A leaf's estimated errors are the upper confidence limit of a binomial: exact with no errors, by the normal
approximation from one error up, and interpolated in between. Weights and estimates within C4.5's tolerance
of each other are equal.

Under costs, a row weighs what the worst answer for its class would cost, and a leaf's errors are what its
cheapest answer costs. Both are scaled so that the table weighs its effective number of rows (Kish's): a
costly row is still one row of evidence. Where all mistakes cost the same, this is the rule above.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class PruningRule(NamedTuple):
    prunes: bool  # Otherwise splits only collapse.
    raises: bool
    confidence: float
    z: float  # The standard normal quantile at 1 - confidence.
    # The normal approximation counts this much of an error more.
    continuity: float = 0.5
    # A subtree must save more training errors than this, or it collapses.
    collapse_slack: float = 1e-3
    # The smaller tree wins if its estimated errors are no more than this above the other's.
    pruning_slack: float = 0.1


class CostWeights(NamedTuple):
    """What a row counts for in pruning. The classes are in declared order."""

    regrets: NDArray[np.float64]  # [true class, predicted class]
    stakes: NDArray[np.float64]  # By true class, the largest of those.


def weigh_costs(regrets: NDArray[np.float64], class_weights: NDArray[np.float64]) -> CostWeights | None:
    """None if the regrets amount to counting errors."""
    regrets = regrets / (regrets.max() or 1)
    if np.array_equal(regrets, 1 - np.eye(len(regrets))):
        return None
    stakes = regrets.max(axis=1)
    scale = (class_weights * stakes).sum() / ((class_weights * stakes**2).sum() or 1)
    return CostWeights(np.ascontiguousarray(scale * regrets), scale * stakes)


def make_pruning_rule(
    prunes: bool, raises: bool, confidence: float, costs: CostWeights | None
) -> PruningRule:
    confidence = float(np.float32(confidence))  # As J48 holds it.
    rule = PruningRule(prunes, raises, confidence, -NormalDist().inv_cdf(confidence))
    if costs is None:
        return rule
    cheapest = costs.regrets.min(initial=1, where=costs.regrets > 0)  # Saving one such mistake is a gain.
    return rule._replace(collapse_slack=rule.collapse_slack * cheapest)
