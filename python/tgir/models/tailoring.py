"""Fits an image graph to one use, so that a runtime sees fixed shapes and no unused layer."""

from collections.abc import Collection

import onnx


def keep_outputs(model: onnx.ModelProto, names: Collection[str]) -> None:
    """Remove all outputs but `names` in place, with the nodes and weights that only they need."""
    graph, needed = model.graph, set(names)
    for at in reversed(range(len(graph.node))):
        if needed.isdisjoint(graph.node[at].output):
            del graph.node[at]
        else:
            needed.update(graph.node[at].input)
    for values, kept in ((graph.output, names), (graph.initializer, needed)):
        for at in reversed(range(len(values))):
            if values[at].name not in kept:
                del values[at]


def set_size(model: onnx.ModelProto, size: int) -> None:
    """Change the side of the model's square input in place, and infer its outputs' new shapes.

    Raises:
        ValueError: The layers do not fit together at that size, or an output would be empty.
    """
    for axis in model.graph.input[0].type.tensor_type.shape.dim[1:3]:
        axis.dim_value = size
    axes = [axis for value in model.graph.output for axis in _picture_axes(value)]
    for axis in axes:
        axis.Clear()
    try:
        inferred = onnx.shape_inference.infer_shapes(model, strict_mode=True, data_prop=True)
    except onnx.shape_inference.InferenceError as error:
        raise ValueError("its layers do not fit together") from error
    lengths = [axis.dim_value for value in inferred.graph.output for axis in _picture_axes(value)]
    if min(lengths) < 1:
        raise ValueError("nothing is left of the picture")
    for axis, length in zip(axes, lengths, strict=True):
        axis.dim_value = length


def _picture_axes(value: onnx.ValueInfoProto) -> list[onnx.TensorShapeProto.Dimension]:
    """Return a tensor's axes, apart from the first, which is the batch."""
    return list(value.type.tensor_type.shape.dim[1:])
