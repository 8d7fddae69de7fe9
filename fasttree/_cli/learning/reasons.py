"""The reason for each prediction, in one line."""

from typing import Any

import numpy as np
import polars as pl

from fasttree._estimators.forest import BaseForest

N_LISTED_COLUMNS = 3
JOINT = " | "


def give_reasons(model: Any, features: pl.DataFrame) -> list[str]:
    """A tree's path or, since a forest has too many paths, the columns that moved the prediction most."""
    explanation = model.explain(features)
    if isinstance(model, BaseForest):
        reasons = (_list_contributions(row) for row in explanation)
    else:
        reasons = (JOINT.join(map(str, row.path)) for row in explanation)
    return [reason or "no column is used" for reason in reasons]


def _list_contributions(row: Any) -> str:
    amounts = (
        row.contributions if row.contributions.ndim == 1 else row.contributions[:, row.prediction.argmax()]
    )
    facts = list(row.values.items())
    largest = np.argsort(-np.abs(amounts), kind="stable")[:N_LISTED_COLUMNS]
    return JOINT.join(f"{facts[i][0]} is {facts[i][1]} ({amounts[i]:+.3g})" for i in largest if amounts[i])
