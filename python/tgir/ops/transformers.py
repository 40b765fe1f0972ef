"""A pre-norm transformer in int8, with no calibration.

A few tokens, and a few channels of every token, are far larger than the rest. So each token has a
scale of its own, and a Hadamard rotation first spreads each channel over its block. Neither looks
at the rest of the batch.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tgir import _native
from tgir.arrays import Floats
from tgir.ops.native import checked_arguments, dense_floats, simd_path
from tgir.settings import usable_cores

SublayerKind: TypeAlias = _native.SublayerKind

HEAD, BLOCK, STRIP, LARGEST = 64, 32, 16, 127


class Linear(NamedTuple):
    """In float32, as PyTorch keeps one."""

    weights: Floats
    """(outputs, inputs)."""
    biases: Floats


class Norm(NamedTuple):
    """A layer norm."""

    gains: Floats
    shifts: Floats
    epsilon: float


class Sublayer(NamedTuple):
    """One step of a transformer, laid out for the kernel. Its constructors quantise."""

    kind: SublayerKind
    norm: Floats
    epsilon: float
    weights: NDArray[np.int8]
    totals: NDArray[np.int32]
    scales: Floats
    biases: Floats

    @classmethod
    def attention(cls, norm: Norm, query: Linear, key: Linear, value: Linear, out: Linear) -> Self:
        """x + out(attention(norm(x))), with heads of 64 channels."""
        heads = [
            Linear(each.weights[at : at + HEAD], each.biases[at : at + HEAD])
            for at in range(0, len(query.biases), HEAD)
            for each in (query, key, value)
        ]
        return cls._of(SublayerKind.ATTENTION, norm, [*heads, out])

    @classmethod
    def feed_forward(cls, norm: Norm, up: Linear, down: Linear, tanh: bool = False) -> Self:
        """x + down(GELU(up(norm(x)))). The hidden width is a multiple of the tokens'."""
        width, slices = len(down.biases), []
        for start in range(0, len(up.biases), width):
            hidden = slice(start, start + width)
            slices.append(Linear(up.weights[hidden], up.biases[hidden]))
            slices.append(Linear(down.weights[:, hidden], down.biases * (start == 0)))
        kind = SublayerKind.FEED_FORWARD_TANH if tanh else SublayerKind.FEED_FORWARD
        return cls._of(kind, norm, slices)

    @classmethod
    def projection(cls, linear: Linear) -> Self:
        """linear(x), of the same width."""
        return cls._of(SublayerKind.PROJECTION, None, [linear])

    @classmethod
    def layer_norm(cls, norm: Norm) -> Self:
        """norm(x)."""
        nothing = np.empty((0, len(norm.gains)), np.float32)
        return cls._of(SublayerKind.NORM, norm, [Linear(nothing, nothing[:, 0])])

    @classmethod
    def _of(cls, kind: SublayerKind, norm: Norm | None, linears: Sequence[Linear]) -> Self:
        with checked_arguments("Sublayer"):
            weights, biases = (dense_floats(np.concatenate(a)) for a in zip(*linears, strict=True))
            values, scales = quantised(weights)
            strips = values.reshape(-1, STRIP, weights.shape[1] // 4, 4).transpose(0, 2, 1, 3)
        affine, epsilon = (dense_floats(norm[:2]), norm.epsilon) if norm else (biases[:0], 0)
        totals = values.sum(1, np.int32)
        return cls(kind, affine, epsilon, np.ascontiguousarray(strips), totals, scales, biases)


def quantised(weights: Floats) -> tuple[NDArray[np.int8], Floats]:
    """From (outputs, inputs), rotated int8 values of that shape, and each output's scale."""
    signs = np.array([1 - 2 * (_native.ROTATION_SIGNS >> bit & 1) for bit in range(BLOCK)])
    hadamard = reduce(np.kron, [np.array([[1, 1], [1, -1]])] * (BLOCK.bit_length() - 1))
    rotation = (signs[:, None] * hadamard / BLOCK**0.5).astype(np.float32)
    rotated = (weights.reshape(-1, BLOCK) @ rotation).reshape(weights.shape)
    # Without VNNI, x86 adds each pair of products in 16 bits. This keeps that sum from saturating.
    peaks = np.maximum(abs(rotated).max(1), abs(rotated[:, ::2] + rotated[:, 1::2]).max(1))
    scales = peaks.clip(min=1e-20) / np.float32(LARGEST)
    return np.rint(rotated / scales[:, None]).astype(np.int8), scales


def transformer(tokens: ArrayLike, sublayers: Sequence[Sublayer]) -> Floats:
    """`tokens`, (N, T, C), after each sublayer in turn. C is a multiple of 64."""
    with checked_arguments("transformer"):
        return _native.transformer(dense_floats(tokens), sublayers, simd_path(), usable_cores())
