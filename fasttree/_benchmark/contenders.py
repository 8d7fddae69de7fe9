"""The four contenders, as one estimator that differs in nothing but its criterion."""

from typing import ClassVar

from fasttree._estimators.trees import DecisionTreeClassifier
from fasttree._growth.params import CLASS_CRITERIA

GINI = "gini"
PLAIN_LOG = "entropy_plain_log"
ENTROPY = "entropy"
LABELS = {GINI: "Gini", PLAIN_LOG: "Entropy, plain log", ENTROPY: "Entropy, fast", "gain_ratio": "Gain ratio"}
CONTENDERS = tuple(LABELS)


class Contender(DecisionTreeClassifier):
    _CRITERIA: ClassVar = {**CLASS_CRITERIA, PLAIN_LOG: "plain_log_entropy"}
