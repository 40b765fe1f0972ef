"""An ONNX graph whose weights stay in the publisher's safetensors file.

The package onnx is imported only where it is used, as that is slow and a search by id needs no
model.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tgir.arrays import DeviceArray
from tgir.errors import ModelError
from tgir.tensors import TensorSpan, tensor_spans

if TYPE_CHECKING:
    import onnx

    from tgir.models.transformers import Transformer

BATCH_AXIS = "batch"


@dataclass(frozen=True)
class TensorType:
    """The element type and the axes of one of a graph's inputs or outputs."""

    dtype: np.dtype[Any]
    axes: tuple[int | str, ...]
    """The length of each fixed axis, and the name of each dynamic one."""

    def shape(self, lengths: Mapping[str, int]) -> tuple[int, ...]:
        """Return the tensor's shape, given the length of each dynamic axis by its name."""
        return tuple(lengths[axis] if isinstance(axis, str) else axis for axis in self.axes)


@dataclass(frozen=True)
class Signature:
    """The types of a graph's inputs and outputs, by their names."""

    inputs: dict[str, TensorType]
    outputs: dict[str, TensorType]

    def dynamic_axes(self) -> set[str]:
        """Return the names of the inputs' dynamic axes, such as "batch"."""
        axes = (axis for tensor in self.inputs.values() for axis in tensor.axes)
        return {axis for axis in axes if isinstance(axis, str)}

    def axis_lengths(self, inputs: Mapping[str, DeviceArray]) -> dict[str, int]:
        """Check arrays against the graph's inputs, and return the length of each dynamic axis.

        A GPU runner hands over bare pointers, so nothing later would notice a wrong shape.

        Raises:
            ModelError: An input is missing or unknown, or has the wrong type or shape.
        """
        lengths = {
            axis: length
            for name, tensor in self.inputs.items()
            if name in inputs
            for axis, length in zip(tensor.axes, inputs[name].shape, strict=False)
            if isinstance(axis, str)
        }
        given = {name: (array.dtype, array.shape) for name, array in inputs.items()}
        if lengths.keys() != self.dynamic_axes() or given != {
            name: (tensor.dtype, tensor.shape(lengths)) for name, tensor in self.inputs.items()
        }:
            raise ModelError(f"The graph takes {self.inputs}, not {given}. Export the model again.")
        return lengths


@dataclass(frozen=True)
class Graph:
    """An ONNX file, the checkpoint that holds its weights, and how it is to be cut to size.

    Attributes:
        path: The ONNX file.
        weights: The safetensors file itself, and not a link to it: runtimes refuse external data
            that lies outside the folder that they are given.
        revision: The checksum of `weights`.
        layers: The only outputs to compute. By default, all are computed.
        size: The side of the input in pixels, if it is not the one that was exported.
        in_int8: The same graph on tgir's own kernels, if its accuracy has been measured there.
        needs_float32: Whether it chooses between near ties, which float16 or TF32 would reorder.
    """

    path: Path
    weights: Path
    revision: str
    _: KW_ONLY
    layers: frozenset[str] | None = None
    size: int | None = None
    in_int8: type[Transformer] | None = None
    needs_float32: bool = False

    def __str__(self) -> str:
        return f"{self.path.parent.name}/{self.path.name}"

    def weightless(self) -> onnx.ModelProto:
        """Load the graph, cut down to `layers` and set to `size`, without its weights.

        Each weight is external data whose `location` is its tensor's name in the checkpoint.

        Raises:
            ModelError: The graph cannot take an input of that size.
        """
        import onnx

        from tgir.models.tailoring import keep_outputs, set_size

        model = onnx.load(self.path, load_external_data=False)
        if self.layers:
            keep_outputs(model, self.layers)
        if self.size:
            try:
                set_size(model, self.size)
            except ValueError as error:
                raise ModelError(
                    f"{self} cannot take {self.size} px: {error}. Use a larger size."
                ) from error
        return model

    def signature(self) -> Signature:
        """Return the types of the graph's inputs and outputs, without reading its weights."""
        import onnx

        def typed(values: Any) -> dict[str, TensorType]:
            return {
                value.name: TensorType(
                    onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type),
                    tuple(d.dim_param or d.dim_value for d in value.type.tensor_type.shape.dim),
                )
                for value in values
            }

        graph = self.weightless().graph
        return Signature(typed(graph.input), typed(graph.output))

    def linked(self) -> onnx.ModelProto:
        """Load the graph with each weight as an offset into `weights`, for a runtime to map."""
        model = self.weightless()
        for tensor, span in self._references(model):
            tensor.external_data[0].value = self.weights.name
            tensor.external_data.add(key="offset", value=str(span.offset))
            tensor.external_data.add(key="length", value=str(span.length))
        return model

    def fill(self, model: onnx.ModelProto) -> onnx.ModelProto:
        """Copy the weights into `model`, which came from `weightless`, and return it."""
        for tensor, span in self._references(model):
            tensor.raw_data = np.fromfile(
                self.weights, np.uint8, span.length, offset=span.offset
            ).tobytes()
            tensor.ClearField("external_data")
            tensor.ClearField("data_location")
        return model

    def _references(self, model: onnx.ModelProto) -> Iterator[tuple[onnx.TensorProto, TensorSpan]]:
        """Yield each of the model's external tensors, with the place of its bytes in `weights`."""
        if external := [tensor for tensor in model.graph.initializer if tensor.external_data]:
            spans = tensor_spans(np.memmap(self.weights, np.uint8, "r").data)
            yield from ((tensor, spans[tensor.external_data[0].value]) for tensor in external)
