"""`export_onnx`, which can be imported without the onnx package."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import DTypeLike

from fasttree._estimators.forest import BaseForest
from fasttree._estimators.model import BaseModel
from fasttree._export.names import Names
from fasttree._export.subject import as_model, read_labels, read_trees
from fasttree._files import write_atomically
from fasttree._tree.tree import Tree

if TYPE_CHECKING:
    from onnx import ModelProto


def export_onnx(
    model: BaseModel | Tree,
    path: str | os.PathLike[str] | None = None,
    *,
    inputs: Literal["auto", "columns", "matrix"] = "auto",
    dtype: DTypeLike = "float64",
    feature_names: Names | None = None,
    missing_text: str = "",
) -> "ModelProto":
    """A tree or forest as an ONNX model, which predicts what it does.

    A classifier's outputs are `label` and `probabilities`, and a regressor's is `prediction`.

    Parameters
    ----------
    model : a fitted tree or forest
    path : str or path, optional
        A file to write the model to as well. A failure leaves the old file whole.
    inputs : "auto", "columns" or "matrix"
        A vector for each column, under its name, or one matrix `X`. "auto" is a matrix if the columns have
        no names and all hold numbers. Text goes in as strings, and dates and times as seconds.
    dtype : "float64" or "float32"
        The type in which numbers go in. They are compared in float64 either way.
    feature_names : list or dict, optional
        Names for the inputs, in place of the columns' own.
    missing_text : str
        What stands for a missing value in a column of text, since an ONNX string cannot be missing.
    """
    if inputs not in ("auto", "columns", "matrix"):
        raise ValueError(f"inputs must be 'auto', 'columns' or 'matrix', got {inputs!r}.")
    if dtype not in ("float64", "float32", np.float64, np.float32):
        raise ValueError(f"dtype must be 'float64' or 'float32', got {dtype!r}.")
    if not isinstance(missing_text, str):
        raise ValueError(f"missing_text must be a string, got {missing_text!r}.")
    model = as_model(model)
    trees, labels = read_trees(model, "export_onnx"), read_labels(model, feature_names)
    try:
        from fasttree._export.onnx.graph import Graph
    except ImportError as error:
        raise ImportError("export_onnx needs the onnx package: pip install onnx") from error
    from fasttree._export.onnx.inputs import MATRIX_NAME, holds_numbers, read_columns, read_matrix
    from fasttree._export.onnx.outputs import add_classes, add_numbers, add_values

    is_plain = model._schema.names is None and feature_names is None and all(map(holds_numbers, labels.types))
    stops_at_unseen = trees[0].unmatched == "stop"
    if inputs == "matrix" or (inputs == "auto" and is_plain):
        graph = Graph([MATRIX_NAME])
        matrix = read_matrix(graph, labels, dtype, stops_at_unseen)
    else:
        graph = Graph(labels.columns)
        matrix = read_columns(graph, labels, dtype, missing_text, stops_at_unseen)
    values = add_values(graph, matrix, trees, isinstance(model, BaseForest))
    if (classes := getattr(model, "classes_", None)) is None:
        add_numbers(graph, values, model.n_outputs_)
    else:
        add_classes(graph, values, trees[0], [classes] if model.n_outputs_ == 1 else classes)
    if path is not None:
        write_atomically(Path(path), graph.model.SerializeToString())
    return graph.model
