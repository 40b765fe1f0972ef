"""Finding patterns in an ONNX graph, and putting other nodes in their place."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import onnx

from tgir.arrays import Array
from tgir.models.tailoring import keep_outputs

RUNTIME_OPERATORS = "com.microsoft"


class Rewrite:
    """The model changes when the `with` block ends. What is then unused is dropped."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._model = model
        self._makers = {name: node for node in model.graph.node for name in node.output}
        self._replacements: dict[str, Sequence[onnx.NodeProto]] = {}
        self.initialisers = {tensor.name: tensor for tensor in model.graph.initializer}

    def nodes(self, kind: str) -> list[onnx.NodeProto]:
        return [node for node in self._model.graph.node if node.op_type == kind]

    def chain(self, value: str, *kinds: str) -> onnx.NodeProto | None:
        """The last of a run of such nodes, going back from `value` by first inputs."""
        node = None
        for kind in kinds:
            if (node := self._makers.get(value)) is None or node.op_type != kind:
                return None
            value = node.input[0] if node.input else ""
        return node

    def past(self, value: str, kind: str) -> str:
        """The first input of the node that makes `value`, if it is of this kind."""
        return node.input[0] if (node := self.chain(value, kind)) else value

    def constant(self, value: str) -> Array:
        node = self.chain(value, "Constant")
        held = onnx.helper.get_attribute_value(node.attribute[0]) if node else None
        held = self.initialisers[value] if held is None else held
        is_tensor = isinstance(held, onnx.TensorProto)
        return onnx.numpy_helper.to_array(held) if is_tensor else np.asarray(held)

    def add_constant(self, name: str, values: Array) -> str:
        if name not in self.initialisers:
            self._model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
            self.initialisers[name] = self._model.graph.initializer[-1]
        return name

    def replace(self, node: onnx.NodeProto, nodes: Sequence[onnx.NodeProto]) -> None:
        self._replacements[node.output[0]] = nodes

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        graph = self._model.graph
        nodes = [new for old in graph.node for new in self._replacements.get(old.output[0], [old])]
        graph.ClearField("node")
        graph.node.extend(nodes)
        keep_outputs(self._model, [output.name for output in graph.output])
        if all(opset.domain != RUNTIME_OPERATORS for opset in self._model.opset_import):
            self._model.opset_import.append(onnx.helper.make_opsetid(RUNTIME_OPERATORS, 1))
