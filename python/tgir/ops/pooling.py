"""Heatmap weighting fused with pooling. docs/kernels.md defines each method."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from tgir import _native
from tgir.arrays import Floats
from tgir.cores import usable_cores
from tgir.ops.native import checked_arguments, dense_floats, simd_path

PoolingName = Literal["sum", "max", "spoc", "crow", "crow-spatial", "crow-channel", "rmac", "gem"]

_KERNELS: dict[PoolingName, _native.Pooling] = {
    "sum": _native.Pooling.SUM,
    "max": _native.Pooling.MAX,
    "spoc": _native.Pooling.SUM,
    "crow": _native.Pooling.CROW,
    "crow-spatial": _native.Pooling.CROW_SPATIAL,
    "crow-channel": _native.Pooling.CROW_CHANNEL,
    "rmac": _native.Pooling.REGIONAL_MAX,
    "gem": _native.Pooling.GEM,
}
POOLINGS = tuple(_KERNELS)


def pool(
    features: ArrayLike,
    method: PoolingName = "sum",
    heatmap: ArrayLike | None = None,
    beta: float = 0.0,
    *,
    p: float = 3.0,
    sigma: float | None = None,
    prior: ArrayLike | None = None,
) -> Floats:
    """Pool (N, C, H, W) maps, weighted by `1 + beta * heatmap`, into (N, C) unit vectors.

    float32 and float16 maps are read in place, whatever their strides. `heatmap` is (N, H, W) in
    [0, 1]. `p` is the exponent of "gem". "spoc" weighs by a centred Gaussian of `sigma` cells, or
    by `prior`, (H, W), if that is given.
    """
    with checked_arguments("pool"):
        if method not in _KERNELS:
            raise ValueError(f"there is no method {method!r}. Use one of {', '.join(POOLINGS)}.")
        if (sigma is not None) + (prior is not None) > (method == "spoc"):
            raise ValueError("sigma and prior belong to 'spoc', which takes one or the other.")
        maps = np.asarray(features)
        if maps.dtype not in (np.float32, np.float16) or not maps.flags.aligned:
            maps = dense_floats(maps)
        if maps.ndim != 4 or 0 in maps.shape[1:]:
            raise ValueError(f"features must have shape (N, C, H, W), not {maps.shape}.")
        height, width = maps.shape[2:]
        if method == "spoc" and prior is None:
            prior = _centre_prior(height, width, sigma)
        return _native.pool(
            maps,
            _KERNELS[method],
            None if heatmap is None else dense_floats(heatmap),
            float(beta),
            None if prior is None else dense_floats(prior),
            float(p),
            _rmac_regions(height, width) if method == "rmac" else [],
            simd_path(),
            usable_cores(),
        )


def _centre_prior(height: int, width: int, sigma: float | None) -> Floats:
    sigma = min(height, width) / 3 if sigma is None else sigma
    if not sigma > 0:
        raise ValueError("sigma must be above 0.")
    y, x = np.ogrid[:height, :width]
    squared = (y + 0.5 - height / 2) ** 2 + (x + 0.5 - width / 2) ** 2
    # Normalisation removes any common factor; this one keeps a narrow prior from vanishing.
    return dense_floats(np.exp((squared.min() - squared) / (2 * sigma**2)))


def _rmac_regions(height: int, width: int) -> list[tuple[int, int, int, int]]:
    """(top, left, height, width) of the whole map and of three levels of squares."""
    short = min(height, width)

    def starts(length: int, side: int, level: int) -> list[int]:
        room, count = length - side, level
        if length > short:
            counts = range(max(2, level), 2 * length + level)
            count = min(counts, key=lambda n: abs(1 - room / (n - 1) / side - 0.4))
        return [room * i // max(1, count - 1) for i in range(count)]

    regions = [(0, 0, height, width)]
    for level in (1, 2, 3):
        side = max(1, 2 * short // (level + 1))
        lefts = starts(width, side, level)
        regions += [(y, x, side, side) for y in starts(height, side, level) for x in lefts]
    return regions
