"""Compact codes for descriptors, by scalar quantisation as in Razavian et al.

A descriptor is reduced by PCA and optionally power-normalised. Each dimension is then cut at the
gallery's quantiles into 1 or 4 bits. Codes are compared by Hamming or city-block distance.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tgir import ops
from tgir.arrays import Array, Floats
from tgir.recipe import CodeSettings
from tgir.search.fit.whitening import PrincipalAxes

Codes = NDArray[np.uint8]

WORD_BYTES = 8
# A value that equals a cut must fall on one side of it, however its product was rounded.
MARGIN = 1e-6


def code_bytes(settings: CodeSettings, width: int) -> int:
    """Return the bytes in the code of a descriptor of this width, rounded up to 64-bit words."""
    bits = min(settings.dimensions, width) * settings.bits
    return -(-bits // (8 * WORD_BYTES)) * WORD_BYTES


def fit_code(descriptors: Floats, settings: CodeSettings) -> dict[str, Array]:
    """Fit a `Quantiser` on descriptors shaped (N, D), and return its arrays by name."""
    projection = _projection(descriptors, settings)
    values = _power_normalised(descriptors @ projection, settings.power)
    ordered, levels = np.sort(values, axis=0), 2**settings.bits
    # Each cut lies halfway between two pictures, so that neither's code hangs on a rounding.
    above = np.round(np.arange(1, levels) * len(ordered) / levels).astype(int)
    above = above.clip(1, len(ordered) - 1)
    return {"projection": projection, "cuts": (ordered[above - 1] + ordered[above]) / 2 + MARGIN}


@dataclass(frozen=True)
class Quantiser:
    """A fitted scalar quantiser, from descriptors of D dimensions to codes of R values."""

    settings: CodeSettings
    projection: Floats
    """The matrix that reduces a descriptor, shaped (D, R)."""
    cuts: Floats
    """Each reduced dimension's quantiles, shaped (2 ** bits - 1, R)."""

    def encode(self, descriptors: Floats) -> Codes:
        """Turn descriptors shaped (N, D) into packed codes, shaped (N, `code_bytes`)."""
        values = _power_normalised(descriptors @ self.projection, self.settings.power)
        bits = self.settings.bits
        length = code_bytes(self.settings, len(self.projection)) * 8 // bits
        levels = np.zeros((len(values), length), np.uint8)
        for cut in self.cuts:
            levels[:, : len(cut)] += values > cut
        if bits == 1:
            return np.packbits(levels, axis=1)
        return levels[:, ::2] | levels[:, 1::2] << np.uint8(4)

    def similarities(self, descriptor: Floats, codes: Codes) -> Floats:
        """Encode one descriptor, and return its similarity to each of these codes.

        It falls linearly with their distance, from 1 for the same code. With one bit a dimension it
        is the cosine of the two sign vectors, and reaches -1 for the opposite code.
        """
        (query,) = self.encode(descriptor[None])
        if self.settings.bits == 4:
            distances = ops.city_block(query, codes)
        else:
            distances = np.zeros(len(codes), np.int32)
            for theirs, ours in zip(codes.view(np.uint64).T, query.view(np.uint64), strict=True):
                distances += np.bitwise_count(theirs ^ ours)
        return 1 - distances.astype(np.float32) * np.float32(2 / self.cuts.size)


def _power_normalised(descriptors: Floats, power: float | None) -> Floats:
    if power is None:
        return descriptors
    raised: Floats = np.abs(descriptors) ** np.float32(power)
    lengths = raised.sum(-1, keepdims=True)
    return np.copysign(raised / np.where(lengths > 0, lengths, np.float32(1)), descriptors)


def _projection(values: Floats, settings: CodeSettings) -> Floats:
    """Return the matrix (D, R) that reduces descriptors to the code's dimensions by PCA."""
    width = values.shape[1]
    if width <= settings.dimensions:
        return np.eye(width, dtype=np.float32)
    axes = PrincipalAxes.of(values).axes[: settings.dimensions]
    if not settings.rotate:
        return np.pad(axes.T, ((0, 0), (0, settings.dimensions - len(axes))))
    # Quantiles give a faint axis as much say as a strong one. Turning the axes evens them out.
    noise = np.random.default_rng(0).standard_normal((settings.dimensions, len(axes)), np.float32)
    rotated: Floats = (np.linalg.qr(noise).Q @ axes).T.astype(np.float32)
    return rotated
