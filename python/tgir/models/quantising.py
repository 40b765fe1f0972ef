"""A transformer's linear layers in int8, with no calibration.

A few tokens, and a few channels of every token, are far larger than the rest. So each token has a
scale of its own, and a rotation first spreads each channel over its block. Neither looks at the
rest of the batch.
"""

from collections.abc import Callable, Iterator

import numpy as np
import onnx
from onnx.helper import make_node
from scipy.linalg import hadamard

from tgir.arrays import Array, Floats
from tgir.models.rewriting import RUNTIME_OPERATORS, Rewrite

BLOCK = 32
LARGEST = 127
# Signs from a fixed word, or a block's mean would gather in one channel.
_SIGNS = np.array([1 - 2 * (0x9E3779B9 >> bit & 1) for bit in range(BLOCK)])
ROTATION = (_SIGNS[:, None] * hadamard(BLOCK) / BLOCK**0.5).astype(np.float32)


def quantise(model: onnx.ModelProto, read: Callable[[onnx.TensorProto], Floats]) -> None:
    """`read` gives a weight's values."""
    with Rewrite(model) as rewrite:
        prepared: set[str] = set()
        for product in rewrite.nodes("MatMul"):
            turned = rewrite.chain(product.input[1], "Transpose")
            weight = rewrite.initialisers.get(turned.input[0]) if turned else None
            if weight is None or weight.dims[1] % BLOCK:
                continue
            given, made = product.input[0], product.output[0]
            nodes = [] if given in prepared else [*_to_bytes(rewrite, given, weight.dims[1])]
            prepared.add(given)
            rewrite.replace(product, [*nodes, *_product(rewrite, given, read(weight), made)])


def quantised_weights(weights: Floats) -> tuple[Array, Floats]:
    """From (outputs, inputs), rotated int8 values of that shape, and each output's scale."""
    rotated = (weights.reshape(-1, BLOCK) @ ROTATION).reshape(weights.shape)
    # Without VNNI, x86 adds each pair of products in 16 bits. This keeps that sum from saturating.
    peaks = np.maximum(abs(rotated).max(1), abs(rotated[:, ::2] + rotated[:, 1::2]).max(1))
    scales = peaks.clip(min=1e-20) / LARGEST
    return np.rint(rotated / scales[:, None]).astype(np.int8), scales


def _to_bytes(rewrite: Rewrite, x: str, width: int) -> Iterator[onnx.NodeProto]:
    constant = rewrite.add_constant
    last, floor = constant("last axis", np.array([-1])), constant("floor", np.array(1e-12, "f4"))
    yield make_node("Shape", [x], [f"{x} tokens"], end=-1)
    yield make_node("Reshape", [x, constant("in blocks", np.array([-1, BLOCK]))], [f"{x} blocks"])
    yield make_node("MatMul", [f"{x} blocks", constant("rotation", ROTATION)], [f"{x} rotated"])
    in_rows = constant(f"in rows of {width}", np.array([-1, width]))
    yield make_node("Reshape", [f"{x} rotated", in_rows], [f"{x} rows"])
    yield make_node("ReduceMax", [f"{x} rows", last], [f"{x} highest"])
    yield make_node("ReduceMin", [f"{x} rows", last], [f"{x} lowest"])
    yield make_node("Neg", [f"{x} lowest"], [f"{x} depth"])
    yield make_node("Max", [f"{x} highest", f"{x} depth", floor], [f"{x} peak"])
    yield make_node("Div", [f"{x} rows", f"{x} peak"], [f"{x} shares"])
    yield make_node("QuantizeLinear", [f"{x} shares", *_step_and_zero(rewrite)], [f"{x} bytes"])


def _product(rewrite: Rewrite, x: str, weights: Floats, y: str) -> Iterator[onnx.NodeProto]:
    values, scales = quantised_weights(weights)
    constant, (step, zero) = rewrite.add_constant, _step_and_zero(rewrite)
    operands = [f"{x} bytes", constant(f"{y} weights", values.T), step]
    operands += [constant(f"{y} scales", scales), zero]
    yield make_node("MatMulIntegerToFloat", operands, [f"{y} unscaled"], domain=RUNTIME_OPERATORS)
    yield make_node("Mul", [f"{y} unscaled", f"{x} peak"], [f"{y} flat"])
    width = constant(f"width {len(values)}", np.array([len(values)]))
    yield make_node("Concat", [f"{x} tokens", width], [f"{y} shape"], axis=0)
    yield make_node("Reshape", [f"{y} flat", f"{y} shape"], [y])


def _step_and_zero(rewrite: Rewrite) -> tuple[str, str]:
    return (
        rewrite.add_constant("step", np.array(1 / LARGEST, np.float32)),
        rewrite.add_constant("zero point", np.array(128, np.uint8)),
    )
