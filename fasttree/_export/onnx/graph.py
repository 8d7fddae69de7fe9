"""Build a graph one operator at a time."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

from fasttree import __version__

ML = "ai.onnx.ml"
# TreeEnsemble, which came in version 5, has sets of categories and answers in float64.
OPSETS = [helper.make_opsetid("", 21), helper.make_opsetid(ML, 5)]
# In a graph, categories count from here, because onnx's reference evaluator takes a 0 for the end of a set.
FIRST_CATEGORY = 1
MAX_BYTES = onnx.checker.MAXIMUM_PROTOBUF


class Graph:
    def __init__(self, input_names: Iterable[str]) -> None:
        self.model = helper.make_model(
            helper.make_graph([], "fasttree", [], []),
            opset_imports=OPSETS,
            ir_version=helper.find_min_ir_version_for(OPSETS),
            producer_name="fasttree",
            producer_version=__version__,
        )
        self._names = set(input_names)
        self._n_bytes = 0

    def add_input(self, name: str, dtype: DTypeLike, shape: Sequence[int], note: str) -> str:
        """Here and in an output, the shape is that of one row."""
        self.model.graph.input.append(_declare(name, dtype, shape, note))
        return name

    def add_output(self, name: str, source: str, dtype: DTypeLike, shape: Sequence[int]) -> None:
        name = self._claim(name)
        self.model.graph.node.append(helper.make_node("Identity", [source], [name]))
        self.model.graph.output.append(_declare(name, dtype, shape, ""))

    def constant(self, values: ArrayLike, dtype: DTypeLike | None = None) -> str:
        tensor = numpy_helper.from_array(np.asarray(values, dtype), self._claim(f"c{len(self._names)}"))
        self._count(tensor.ByteSize())
        self.model.graph.initializer.append(tensor)
        return str(tensor.name)

    def apply(self, operator: str, *inputs: str, domain: str = "", **attributes: Any) -> str:
        """Arrays among the attributes become tensors."""
        name = self._claim(f"v{len(self._names)}")
        node = helper.make_node(operator, inputs, [name], domain=domain)
        for key, value in attributes.items():
            if isinstance(value, list):  # Of integers, which onnx's helper would check one by one.
                node.attribute.add(name=key, type=onnx.AttributeProto.INTS, ints=value)
            else:
                value = numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
                node.attribute.append(helper.make_attribute(key, value))
        self._count(node.ByteSize())
        self.model.graph.node.append(node)
        return name

    def cast(self, source: str, dtype: DTypeLike) -> str:
        return self.apply("Cast", source, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def take_columns(self, matrix: str, columns: ArrayLike) -> str:
        return self.apply("Gather", matrix, self.constant(columns, np.int64), axis=1)

    def _claim(self, name: str) -> str:
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name

    def _count(self, n_bytes: int) -> None:
        self._n_bytes += n_bytes
        if self._n_bytes > MAX_BYTES:
            raise ValueError(
                "An ONNX file holds 2 GB, and this model needs more. Use fewer or smaller trees."
            )


def _declare(name: str, dtype: DTypeLike, shape: Sequence[int], note: str) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, ["rows", *shape], note)
