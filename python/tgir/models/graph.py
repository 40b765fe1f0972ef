"""An ONNX graph whose weights stay in the publisher's safetensors file.

onnx is imported where it is used: that is slow, and a search by id needs no model.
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
    dtype: np.dtype[Any]
    axes: tuple[int | str, ...]
    """An axis with a name is dynamic."""

    def shape(self, lengths: Mapping[str, int]) -> tuple[int, ...]:
        return tuple(lengths[axis] if isinstance(axis, str) else axis for axis in self.axes)


@dataclass(frozen=True)
class Signature:
    inputs: dict[str, TensorType]
    outputs: dict[str, TensorType]

    def dynamic_axes(self) -> set[str]:
        axes = (axis for tensor in self.inputs.values() for axis in tensor.axes)
        return {axis for axis in axes if isinstance(axis, str)}

    def axis_lengths(self, inputs: Mapping[str, DeviceArray]) -> dict[str, int]:
        """Checks the inputs, as a GPU runner hands over bare pointers."""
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
    path: Path
    weights: Path
    """The real file, not a link: runtimes refuse external data outside the folder they are told."""
    revision: str
    """The checksum of `weights`."""
    _: KW_ONLY
    layers: frozenset[str] | None = None
    """The only outputs to compute."""
    size: int | None = None
    """The input's side, if it is not the exported one."""
    in_int8: type[Transformer] | None = None
    """The same graph on tgir's own kernels, if it has been measured there."""

    def __str__(self) -> str:
        return f"{self.path.parent.name}/{self.path.name}"

    def weightless(self) -> onnx.ModelProto:
        """A weight's `location` is still its tensor's name in the checkpoint."""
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
        """With each weight as external data in `weights`, for a runtime to map."""
        model = self.weightless()
        for tensor, span in self._references(model):
            tensor.external_data[0].value = self.weights.name
            tensor.external_data.add(key="offset", value=str(span.offset))
            tensor.external_data.add(key="length", value=str(span.length))
        return model

    def fill(self, model: onnx.ModelProto) -> onnx.ModelProto:
        """Copies the weights into `model`, which came from `weightless`."""
        for tensor, span in self._references(model):
            tensor.raw_data = np.fromfile(
                self.weights, np.uint8, span.length, offset=span.offset
            ).tobytes()
            tensor.ClearField("external_data")
            tensor.ClearField("data_location")
        return model

    def _references(self, model: onnx.ModelProto) -> Iterator[tuple[onnx.TensorProto, TensorSpan]]:
        if external := [tensor for tensor in model.graph.initializer if tensor.external_data]:
            spans = tensor_spans(np.memmap(self.weights, np.uint8, "r").data)
            yield from ((tensor, spans[tensor.external_data[0].value]) for tensor in external)
