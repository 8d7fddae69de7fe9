"""A model's held-out score beside that of the best constant guess."""

import numpy as np

from fasttree._cli.depth import Model
from fasttree._cli.messages import counted
from fasttree._cli.problem import Problem


def describe_score(model: Model, training: Problem, held_out: Problem) -> str:
    rows = counted(len(held_out), "row")
    if training.is_classification:
        most_common = training.target.mode().sort()[0]
        metric, guess = "accuracy", most_common
        baseline = (held_out.target == most_common).sum() / len(held_out)
    else:
        if held_out.target.n_unique() == 1:
            return f"Held-out R²: undefined on {rows} with a single value of the target"
        amounts, mean = held_out.target.to_numpy(), training.target.to_numpy().mean()
        metric, guess = "R²", f"the mean, {mean:.6g}"
        baseline = 1 - np.mean((amounts - mean) ** 2) / amounts.var()
    score = model.score(held_out.features, held_out.target)
    return f"Held-out {metric}: {score:z.4f} on {rows}\nBaseline {metric}: {baseline:z.4f} (always {guess})"
