"""Attention as one operator of ONNX Runtime, which spares it five passes over the tokens."""

import onnx

from tgir.models.rewriting import RUNTIME_OPERATORS, Rewrite


def fuse_attention(model: onnx.ModelProto) -> None:
    """For encoders in which every token sees every other: a mask is dropped."""
    with Rewrite(model) as rewrite:
        for merge in rewrite.nodes("Reshape"):
            if not (mixed := rewrite.chain(merge.input[0], "Transpose", "MatMul")):
                continue
            softmax = rewrite.chain(rewrite.past(mixed.input[0], "Cast"), "Softmax")
            scaled = softmax and rewrite.chain(rewrite.past(softmax.input[0], "Add"), "Mul")
            if not scaled or not (scores := rewrite.chain(scaled.input[0], "MatMul")):
                continue
            query = rewrite.chain(scores.input[0], "Transpose", "Reshape")
            key = rewrite.chain(scores.input[1], "Transpose", "Transpose", "Reshape")
            value = rewrite.chain(mixed.input[1], "Transpose", "Reshape")
            shape = query and rewrite.chain(query.input[1], "Concat")
            bias = query and rewrite.chain(query.input[0], "Add")
            if query and key and value and shape and bias:
                width = rewrite.constant(shape.input[-1]).item()
                fused = onnx.helper.make_node(
                    "MultiHeadAttention",
                    [query.input[0], key.input[0], value.input[0]],
                    merge.output,
                    domain=RUNTIME_OPERATORS,
                    num_heads=rewrite.initialisers[bias.input[1]].dims[0] // width,
                    scale=rewrite.constant(scaled.input[1]).item(),
                )
                rewrite.replace(merge, [fused])
