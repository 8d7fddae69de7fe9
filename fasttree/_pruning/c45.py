"""C4.5's rule for pruning. A kernel applies it to each node as the node's subtree is finished.

A split first collapses into a leaf unless its subtree, as grown, saves training errors. A split that stands
is then compared in three forms, by the estimated errors of their leaves: as a leaf, with its largest branch
raised into its place and given all its rows, and as it is. The first of those that is within the slack of the
later ones is taken, and a raised branch is pruned afresh. Of equally large branches, the last is raised.

A leaf's estimated errors are the upper confidence limit of a binomial: exact with no errors, by the normal
approximation from one error up, and interpolated in between. Weights and estimates within C4.5's tolerance
of each other are equal.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np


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


def make_pruning_rule(prunes: bool, raises: bool, confidence: float) -> PruningRule:
    confidence = float(np.float32(confidence))  # As J48 holds it.
    return PruningRule(prunes, raises, confidence, -NormalDist().inv_cdf(confidence))
