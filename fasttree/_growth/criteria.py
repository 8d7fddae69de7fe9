"""The names that users give to criteria, and what each stands for."""

from fasttree._growth.limits import Criterion

CLASS_CRITERIA: dict[str, Criterion] = {
    "gini": "gini",
    "entropy": "entropy",
    "log_loss": "entropy",
    "gain_ratio": "gain_ratio",
}
NUMERIC_CRITERIA: dict[str, Criterion] = {
    "squared_error": "squared_error",
    "friedman_mse": "squared_error",
    "absolute_error": "absolute_error",
    "poisson": "poisson",
}
CRITERIA = CLASS_CRITERIA | NUMERIC_CRITERIA
