"""Traces a PyTorch module into an ONNX graph that refers to a checkpoint for its weights."""

import hashlib
from pathlib import Path

import onnx
import torch
from onnxscript import ir, optimizer
from safetensors import safe_open
from torch import Tensor

from tgir_export.architectures import GraphSpec

OPSET = 20


def probe_inputs(spec: GraphSpec, dynamic_length: int) -> dict[str, Tensor]:
    """Return repeatable random inputs for a graph, with each dynamic axis `dynamic_length` long."""
    generator = torch.Generator().manual_seed(dynamic_length)
    inputs = {}
    for name, axes in spec.inputs.items():
        shape = [dynamic_length if isinstance(axis, str) else axis for axis in axes]
        if name == "pixels":
            inputs[name] = torch.randint(256, shape, generator=generator, dtype=torch.uint8)
        elif name == "token_ids":
            inputs[name] = torch.randint(32, shape, generator=generator)
        else:
            inputs[name] = torch.randn(shape, generator=generator)
    return inputs


def index_weights(path: Path) -> dict[bytes, str]:
    """Map the SHA-256 of each float32 tensor in a safetensors file to the tensor's name.

    A traced weight has to be recognised by its content, as transformers renames some on loading.
    """
    with safe_open(path, framework="numpy") as file:
        return {
            hashlib.sha256(file.get_tensor(name).data).digest(): name
            for name in sorted(file.keys())
            if file.get_slice(name).get_dtype() == "F32"
        }


def trace(spec: GraphSpec, weight_names: dict[bytes, str]) -> onnx.ModelProto:
    """Export a module to ONNX, and replace its weights with references to the checkpoint.

    `weight_names` comes from `index_weights`. A tensor that is not in it stays in the graph.
    """
    program = torch.onnx.export(
        spec.module.eval(),
        tuple(probe_inputs(spec, 2).values()),
        input_names=list(spec.inputs),
        output_names=list(spec.outputs),
        dynamic_shapes=tuple(
            {at: axis for at, axis in enumerate(axes) if isinstance(axis, str)}
            for axes in spec.inputs.values()
        ),
        opset_version=OPSET,
        dynamo=True,
        optimize=False,  # The optimiser would rewrite the weights.
        verbose=False,
    )
    assert program is not None
    weights = set(program.model.graph.initializers.values())
    # Folding the constants that are not weights removes the sequence operators, so that every
    # value is a plain tensor.
    optimizer.fold_constants(
        program.model, should_fold=lambda node: None if weights.isdisjoint(node.inputs) else False
    )
    ir.passes.common.RemoveUnusedNodesPass()(program.model)
    ir.passes.common.NameFixPass()(program.model)  # An inner value may have an output's name.
    # Node metadata holds stack traces with this machine's paths.
    ir.passes.common.ClearMetadataAndDocStringPass()(program.model)
    model: onnx.ModelProto = program.model_proto
    del model.graph.value_info[:]
    for value in (*model.graph.input, *model.graph.output, *model.graph.initializer):
        del value.metadata_props[:]
    for tensor in model.graph.initializer:
        if name := weight_names.get(hashlib.sha256(tensor.raw_data).digest()):
            tensor.ClearField("raw_data")
            tensor.data_location = onnx.TensorProto.EXTERNAL
            tensor.external_data.add(key="location", value=name)
    return model
