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
    """A linear layer in float32, as PyTorch keeps one."""

    weights: Floats
    """The matrix, shaped (outputs, inputs)."""
    biases: Floats
    """The value added to each output, shaped (outputs,)."""


class Norm(NamedTuple):
    """The parameters of a layer normalisation.

    Attributes:
        gains: What each normalised channel is multiplied by, shaped (C,).
        shifts: What is then added to each channel, shaped (C,).
        epsilon: What is added to the variance, so that it is never zero.
    """

    gains: Floats
    shifts: Floats
    epsilon: float


class Sublayer(NamedTuple):
    """One step of a transformer, quantised and laid out for the kernel.

    Make one with `attention`, `feed_forward`, `projection` or `layer_norm`.

    Attributes:
        kind: What the step computes.
        norm: The layer norm's gains and shifts, shaped (2, C), or empty if there is no norm.
        epsilon: The layer norm's epsilon.
        weights: The rotated int8 weights of all the step's linear layers, in the kernel's order.
        totals: The sum of each output's int8 weights.
        scales: The value of one int8 unit in each output's weights.
        biases: Each output's bias.
    """

    kind: SublayerKind
    norm: Floats
    epsilon: float
    weights: NDArray[np.int8]
    totals: NDArray[np.int32]
    scales: Floats
    biases: Floats

    @classmethod
    def attention(cls, norm: Norm, query: Linear, key: Linear, value: Linear, out: Linear) -> Self:
        """Make the step `x + out(attention(norm(x)))`, with heads of 64 channels.

        Args:
            norm: The layer norm before the attention.
            query: The projection to queries. All four projections map C channels to C.
            key: The projection to keys.
            value: The projection to values.
            out: The projection of the heads' joined results.

        Returns:
            The quantised step.

        Raises:
            InputError: The projections cannot be stacked, as when their input widths differ.
        """
        heads = [
            Linear(each.weights[at : at + HEAD], each.biases[at : at + HEAD])
            for at in range(0, len(query.biases), HEAD)
            for each in (query, key, value)
        ]
        return cls._of(SublayerKind.ATTENTION, norm, [*heads, out])

    @classmethod
    def feed_forward(cls, norm: Norm, up: Linear, down: Linear, tanh: bool = False) -> Self:
        """Make the step `x + down(GELU(up(norm(x))))`.

        Args:
            norm: The layer norm before the two layers.
            up: The layer from C channels to the hidden width, which is a multiple of C.
            down: The layer from the hidden width back to C channels.
            tanh: Whether to use GELU's tanh approximation.

        Returns:
            The quantised step.

        Raises:
            InputError: The layers cannot be stacked, as when the hidden width is no multiple of C.
        """
        width, slices = len(down.biases), []
        for start in range(0, len(up.biases), width):
            hidden = slice(start, start + width)
            slices.append(Linear(up.weights[hidden], up.biases[hidden]))
            slices.append(Linear(down.weights[:, hidden], down.biases * (start == 0)))
        kind = SublayerKind.FEED_FORWARD_TANH if tanh else SublayerKind.FEED_FORWARD
        return cls._of(kind, norm, slices)

    @classmethod
    def projection(cls, linear: Linear) -> Self:
        """Make the step `linear(x)`, which has no norm and no residual.

        Args:
            linear: A layer from C channels to C.

        Returns:
            The quantised step.

        Raises:
            InputError: The layer's shape cannot be laid out for the kernel.
        """
        return cls._of(SublayerKind.PROJECTION, None, [linear])

    @classmethod
    def layer_norm(cls, norm: Norm) -> Self:
        """Make the step `norm(x)`.

        Args:
            norm: The layer norm's parameters.

        Returns:
            The step, which has no weights.
        """
        nothing = np.empty((0, len(norm.gains)), np.float32)
        return cls._of(SublayerKind.NORM, norm, [Linear(nothing, nothing[:, 0])])

    @classmethod
    def _of(cls, kind: SublayerKind, norm: Norm | None, linears: Sequence[Linear]) -> Self:
        """Stack and quantise the linear layers, and interleave them in strips of 16 outputs."""
        with checked_arguments("Sublayer"):
            weights, biases = (dense_floats(np.concatenate(a)) for a in zip(*linears, strict=True))
            values, scales = quantised(weights)
            strips = values.reshape(-1, STRIP, weights.shape[1] // 4, 4).transpose(0, 2, 1, 3)
        affine, epsilon = (dense_floats(norm[:2]), norm.epsilon) if norm else (biases[:0], 0)
        totals = values.sum(1, np.int32)
        return cls(kind, affine, epsilon, np.ascontiguousarray(strips), totals, scales, biases)


def quantised(weights: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Rotate (outputs, inputs) weights in blocks of 32 inputs, and round them to int8.

    Returns:
        The int8 weights, in the same shape, and each output's scale.
    """
    signs = np.array([1 - 2 * (_native.ROTATION_SIGNS >> bit & 1) for bit in range(BLOCK)])
    hadamard = reduce(np.kron, [np.array([[1, 1], [1, -1]])] * (BLOCK.bit_length() - 1))
    rotation = (signs[:, None] * hadamard / BLOCK**0.5).astype(np.float32)
    rotated = (weights.reshape(-1, BLOCK) @ rotation).reshape(weights.shape)
    # Without VNNI, x86 adds each pair of products in 16 bits. This keeps that sum from saturating.
    peaks = np.maximum(abs(rotated).max(1), abs(rotated[:, ::2] + rotated[:, 1::2]).max(1))
    scales = peaks.clip(min=1e-20) / np.float32(LARGEST)
    return np.rint(rotated / scales[:, None]).astype(np.int8), scales


def transformer(tokens: ArrayLike, sublayers: Sequence[Sublayer]) -> Floats:
    """Run sequences of tokens through a transformer's sublayers in turn, on the CPU.

    Args:
        tokens: N sequences of T tokens, shaped (N, T, C). C is a multiple of 64, up to 4,096, and T
            is at most 32,768.
        sublayers: The steps, all made for C channels.

    Returns:
        The transformed tokens, as a new float32 array of the same shape.

    Raises:
        InputError: The tokens' shape is not allowed, or a sublayer does not fit their width.
    """
    with checked_arguments("transformer"):
        return _native.transformer(dense_floats(tokens), sublayers, simd_path(), usable_cores())
