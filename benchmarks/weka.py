"""Ask Weka's J48 for its trees, and hold fasttree's against them. Asking needs a JDK and weka.jar."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

DRIVER = Path(__file__).resolve().with_name("AskJ48.java")
JAVA = ["java", "-Xss256m", "-XX:MaxRAMPercentage=60", "--add-opens", "java.base/java.lang=ALL-UNNAMED"]
J48_MIN_GAP = 1e-5
# J48 and fasttree add the same weights in different orders.
WEIGHT_TOLERANCE = 1e-6


class Question(NamedTuple):
    """Every column is numeric or a Categorical, and y is a Categorical series."""

    X: Any
    y: Any
    weights: Any
    queries: Any
    params: dict[str, Any]  # Of C45Classifier.


def ask_j48(
    jar: Path, questions: Sequence[Question], max_seconds: float | None = None
) -> list[dict[str, Any]]:
    """For each: J48's reported `seconds`, `nodes`, `leaves`, `tree`, `query_proba` and `query_classes`."""
    with tempfile.TemporaryDirectory() as folder:
        lines = []
        for number, question in enumerate(questions):
            training, queries, model = (
                Path(folder, f"{number}.{end}") for end in ("arff", "q.arff", "model")
            )
            write_arff(training, question.X, question.y, question.weights)
            no_labels = pd.Series(None, question.queries.index, question.y.dtype)
            write_arff(queries, question.queries, no_labels, None)
            lines.append("\t".join(map(str, [training, queries, model, *to_options(**question.params)])))
        command = [*JAVA, f"-Duser.home={folder}", "-cp", str(jar), str(DRIVER)]
        finished = subprocess.run(
            command, input="\n".join(lines), capture_output=True, text=True, timeout=max_seconds
        )
    if finished.returncode:
        raise RuntimeError(f"J48 failed: {finished.stderr[-1000:]}")
    return [json.loads(line) for line in finished.stdout.splitlines()]


def to_options(
    min_cases: int = 2, confidence: float = 0.25, prune: bool = True, subtree_raising: bool = True
) -> list[str]:
    pruning = ["-C", str(confidence), *["-S"] * (not subtree_raising)] if prune else ["-U"]
    return ["-M", str(min_cases), *pruning]


def write_arff(path: Path, X: Any, y: Any, weights: Any) -> None:
    """A category is written as its place in the declaration, which needs no quoting."""
    header, columns = ["@relation table"], []
    for number, column in enumerate([*(X[name] for name in X), y]):
        if isinstance(column.dtype, pd.CategoricalDtype):
            kind = "{" + ",".join(map(str, range(len(column.cat.categories)))) + "}"
            column = column.cat.codes.astype("Int64").where(column.notna())
        else:
            kind = "numeric"
        header.append(f"@attribute a{number} {kind}")
        columns.append(column.reset_index(drop=True))
    if weights is not None:
        columns.append(pd.Series([f"{{{float(weight)!r}}}" for weight in weights]))
    with path.open("w") as file:
        file.write("\n".join([*header, "@data", ""]))
        pd.concat(columns, axis=1).to_csv(file, header=False, index=False, na_rep="?")


def find_difference(model: Any, declared_classes: Sequence[Any], j48_root: dict[str, Any]) -> str | None:
    """The first node in preorder at which a fitted C45Classifier is not J48's tree."""
    tree, columns = model.tree_, [list(declared_classes).index(label) for label in model.classes_]
    class_weights = np.zeros((tree.node_count, len(declared_classes)))
    class_weights[:, columns] = tree.value[:, 0] * tree.weighted_n_node_samples[:, None]
    waiting = [(0, j48_root)]
    while waiting:
        node, theirs = waiting.pop()
        children, their_children = tree.children(node), theirs.get("children", [])
        threshold = float(tree.threshold[node]) if children and not np.isnan(tree.threshold[node]) else None
        test = (int(tree.feature[node]) if children else None, threshold, len(children))
        their_test = (theirs.get("feature"), theirs.get("threshold"), len(their_children))
        if test != their_test:
            return f"node {node} has the feature, threshold and branches {test}, but J48's has {their_test}"
        if np.abs(class_weights[node] - theirs["class_weights"]).max() > WEIGHT_TOLERANCE:
            return f"node {node} weighs {class_weights[node]}, but J48's weighs {theirs['class_weights']}"
        waiting += reversed(list(zip(children, their_children, strict=True)))
    return None
