"""Converting a graph to float16.

TensorRT 11 has no flag for half precision: it takes every type from the ONNX file.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from tgir.models.graph import Graph
from tgir.runtimes.onnx_session import onnxruntime

if TYPE_CHECKING:
    import onnx

# Sums of squares pass 65,504 easily. LayerNormalization keeps its own in float32 by definition.
KEPT_IN_FLOAT32 = ["ReduceL2", "ReduceSumSquare", "Pow"]


def in_float16(graph: Graph) -> onnx.ModelProto:
    """Return the graph, with its weights, converted to compute in float16.

    Inputs and outputs keep their types, so the two precisions are interchangeable. Operations that
    easily overflow stay in float32.
    """
    import onnx

    onnxruntime()
    converter = importlib.import_module("onnxruntime.transformers.float16")
    # Types are inferred before the weights come in, as that step copies the model several times.
    typed = graph.fill(onnx.shape_inference.infer_shapes(graph.weightless()))
    model: onnx.ModelProto = converter.convert_float_to_float16(
        typed,
        keep_io_types=True,
        disable_shape_infer=True,
        op_block_list=[*converter.DEFAULT_OP_BLOCK_LIST, *KEPT_IN_FLOAT32],
    )
    del model.graph.value_info[:]
    return model
