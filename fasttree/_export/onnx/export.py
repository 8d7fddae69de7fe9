"""`export_onnx`, which can be imported without the onnx package."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import DTypeLike

from fasttree._data.schema import MAX_LISTED_COLUMNS
from fasttree._estimators.forest import BaseForest
from fasttree._estimators.model import BaseModel
from fasttree._export.columns import check_columns, drop_unused_columns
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
    columns: Literal["all", "used"] = "all",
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
        A vector for each column, under its name, or one matrix `X`. "auto" is a matrix if all columns hold
        numbers, and have no names or are over 10,000. Text goes in as strings, and times as seconds.
    columns : "all" or "used"
        What goes in: the training table's columns, or only the model's `used_features_`.
    dtype : "float64" or "float32"
        The type in which numbers go in. They are compared in float64 either way.
    feature_names : list or dict, optional
        Names for the inputs, in place of the columns' own.
    missing_text : str
        What stands for a missing value in a column of text, since an ONNX string cannot be missing.

    Notes
    -----
    The runtime needs operator set 21 and ai.onnx.ml 5. Each input's `doc_string` says what it takes. Several
    outputs are `label_0`, `probabilities_0` and so on, and an output whose name a column has taken gets a
    final "_". A C4.5 tree is evaluated at every node, so give a large one its rows in batches.
    """
    if inputs not in ("auto", "columns", "matrix"):
        raise ValueError(f"inputs must be 'auto', 'columns' or 'matrix', got {inputs!r}.")
    if dtype not in ("float64", "float32", np.float64, np.float32):
        raise ValueError(f"dtype must be 'float64' or 'float32', got {dtype!r}.")
    if not isinstance(missing_text, str):
        raise ValueError(f"missing_text must be a string, got {missing_text!r}.")
    check_columns(columns)
    model = as_model(model)
    trees, labels = read_trees(model, "export_onnx"), read_labels(model, feature_names)
    try:
        from fasttree._export.onnx.graph import Graph
    except ImportError as error:
        raise ImportError("export_onnx needs the onnx package: pip install onnx") from error
    from fasttree._export.onnx.inputs import (
        MATRIX_NAME,
        MATRIX_NOTE,
        holds_numbers,
        read_columns,
        read_matrix,
    )
    from fasttree._export.onnx.outputs import add_classes, add_numbers, add_values

    schema, stops_at_unseen = model._schema, trees[0].unmatched == "stop"
    is_numeric = schema.tabulate(holds_numbers, np.bool_).all()
    is_wide, has_names = (
        len(schema.types) > MAX_LISTED_COLUMNS,
        bool(schema.names) or feature_names is not None,
    )
    if columns == "used":
        trees, labels, _ = drop_unused_columns(trees, labels)
    if inputs == "matrix" or (inputs == "auto" and is_numeric and (is_wide or not has_names)):
        graph = Graph([MATRIX_NAME])
        matrix = graph.add_input(MATRIX_NAME, dtype, [len(labels.types)], MATRIX_NOTE)
        if is_wide and columns == "all":  # Later operators copy their input.
            trees, labels, sources = drop_unused_columns(trees, labels)
            matrix = graph.take_columns(matrix, sources)
        matrix = read_matrix(graph, matrix, labels, dtype, stops_at_unseen)
    else:
        graph = Graph(labels.columns)
        matrix = read_columns(graph, labels, dtype, missing_text, stops_at_unseen)
    values = add_values(graph, matrix, trees, isinstance(model, BaseForest))
    if (classes := getattr(model, "classes_", None)) is None:
        add_numbers(graph, values, model.n_outputs_)
    else:
        add_classes(graph, values, model._decision(), [classes] if model.n_outputs_ == 1 else classes)
    if path is not None:
        write_atomically(Path(path), graph.model.SerializeToString())
    return graph.model
