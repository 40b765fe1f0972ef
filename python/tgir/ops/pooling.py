"""Heatmap weighting fused with global pooling.

Feature maps and heatmaps go in, and one unit vector for each map comes out, by sum, max, SPoC,
CroW, R-MAC or GeM pooling. With many masks in place of a heatmap, one mean for each mask comes out.
The weighted maps are never written to memory. docs/reference/kernels.md defines each method.
"""

from typing import Any, Literal, overload

import numpy as np

from tgir import _native
from tgir.arrays import Array, Floats
from tgir.ops.cuda import kernels
from tgir.ops.cuda.interop import adopt, is_on_device, working_beside
from tgir.ops.native import checked_arguments, dense_floats, simd_path
from tgir.settings import usable_cores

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


@overload
def pool(
    features: Array,
    method: PoolingName = ...,
    heatmap: Any = ...,
    beta: float = ...,
    *,
    p: float = ...,
    sigma: float | None = ...,
    prior: Any = ...,
    check: bool = ...,
) -> Floats: ...
@overload
def pool(
    features: object,
    method: PoolingName = ...,
    heatmap: Any = ...,
    beta: float = ...,
    *,
    p: float = ...,
    sigma: float | None = ...,
    prior: Any = ...,
    check: bool = ...,
) -> Any: ...
def pool(
    features: Any,
    method: PoolingName = "sum",
    heatmap: Any = None,
    beta: float = 0.0,
    *,
    p: float = 3.0,
    sigma: float | None = None,
    prior: Any = None,
    check: bool = True,
) -> Any:
    """Weight feature maps by `1 + beta * heatmap`, and pool each into a unit vector.

    Maps on a GPU are pooled there, on their library's current stream, and the result stays there.

    Args:
        features: The maps, shaped (N, C, H, W). float32 and float16 are read in place, whatever
            their strides.
        method: One of `POOLINGS`.
        heatmap: Values from 0 to 1, shaped (N, H, W). Without it, no cell is favoured.
        beta: The strength of the heatmap, 0 or more.
        p: The exponent of "gem".
        sigma: The standard deviation, in cells, of the centred Gaussian that "spoc" weights by. By
            default it is a third of the shorter side.
        prior: Weights for "spoc" to use in place of the Gaussian, shaped (H, W).
        check: Whether a call on a GPU waits to learn that the values were valid. If False, it
            returns at once, and an invalid map gives a row of NaN. The CPU always checks.

    Returns:
        The float32 descriptors, shaped (N, C). A zero vector stays zero. They are a NumPy array for
        maps on the host, a tensor for a tensor on a GPU, and otherwise a CuPy array.

    Raises:
        InputError: A shape, value or method is invalid, or the arrays' devices do not fit.
        DeviceError: A GPU or one of its libraries is missing or fails.
    """
    with checked_arguments("pool"):
        if method not in _KERNELS:
            raise ValueError(f"there is no method {method!r}. Use one of {', '.join(POOLINGS)}.")
        if (sigma is not None) + (prior is not None) > (method == "spoc"):
            raise ValueError("sigma and prior belong to 'spoc', which takes one or the other.")
        if is_on_device(features):
            with working_beside(features, "pooling") as hand_back:
                maps = adopt(features)
                prior, regions = _geometry(maps.shape, method, sigma, prior)
                kernel = int(_KERNELS[method])
                return hand_back(
                    kernels.pool(
                        maps, kernel, heatmap, float(beta), prior, float(p), regions, check
                    )
                )
        maps = _host_maps(features, heatmap, prior)
        prior, regions = _geometry(maps.shape, method, sigma, prior)
        return _native.pool(
            maps,
            _KERNELS[method],
            None if heatmap is None else dense_floats(heatmap),
            float(beta),
            None if prior is None else dense_floats(prior),
            float(p),
            regions,
            simd_path(),
            usable_cores(),
        )


@overload
def pool_masks(features: Array, masks: Any, *, check: bool = ...) -> Floats: ...
@overload
def pool_masks(features: object, masks: Any, *, check: bool = ...) -> Any: ...
def pool_masks(features: Any, masks: Any, *, check: bool = True) -> Any:
    """Average each feature map under each of its masks, in one read of the map.

    Maps on a GPU are pooled there, on their library's current stream, and the result stays there.

    Args:
        features: The maps, shaped (N, C, H, W). float32 and float16 are read in place, whatever
            their strides.
        masks: Weights of 0 or more, shaped (N, M, H, W), with M at least 1. They need not sum to 1.
            Masks that are mostly zero cost less.
        check: Whether a call on a GPU waits to learn that the values were valid. If False, it
            returns at once, and an invalid map or mask makes all of that map's means NaN. The CPU
            always checks.

    Returns:
        The float32 weighted means, shaped (N, M, C) and not normalised. A mask of zeros gives
        zeros. They are a NumPy array for maps on the host, a tensor for a tensor on a GPU, and
        otherwise a CuPy array.

    Raises:
        InputError: A shape or value is invalid, or the arrays' devices do not fit.
        DeviceError: A GPU or one of its libraries is missing or fails.
    """
    with checked_arguments("pool_masks"):
        if is_on_device(features):
            with working_beside(features, "pooling") as hand_back:
                return hand_back(kernels.pool_masks(adopt(features), masks, check))
        maps = _host_maps(features, masks)
        return _native.pool_masks(maps, dense_floats(masks), simd_path(), usable_cores())


def _host_maps(features: Any, *weights: Any) -> Array:
    """Return maps that the CPU kernels can read, once their weights are known to be beside them."""
    if any(map(is_on_device, weights)):
        raise ValueError("the features are on the CPU, but their weights are on a GPU.")
    maps = np.asarray(features)
    if maps.dtype not in (np.float32, np.float16) or not maps.flags.aligned:
        return dense_floats(maps)
    return maps


def _geometry(
    shape: tuple[int, ...], method: PoolingName, sigma: float | None, prior: Any
) -> tuple[Any, list[tuple[int, int, int, int]]]:
    """Return the spatial prior and the regions that the method needs for (N, C, H, W) maps."""
    if len(shape) != 4 or 0 in shape[1:]:
        raise ValueError(f"features must have shape (N, C, H, W), not {shape}.")
    height, width = shape[2:]
    if method == "spoc" and prior is None:
        prior = _centre_prior(height, width, sigma)
    return prior, rmac_regions(height, width) if method == "rmac" else []


def _centre_prior(height: int, width: int, sigma: float | None) -> Floats:
    """Return SPoC's centred Gaussian, shaped (height, width), with a peak of 1."""
    sigma = min(height, width) / 3 if sigma is None else sigma
    if not sigma > 0:
        raise ValueError("sigma must be above 0.")
    y, x = np.ogrid[:height, :width]
    squared = (y + 0.5 - height / 2) ** 2 + (x + 0.5 - width / 2) ** 2
    # Normalisation removes any common factor; this one keeps a narrow prior from vanishing.
    return dense_floats(np.exp((squared.min() - squared) / (2 * sigma**2)))


def rmac_regions(height: int, width: int) -> list[tuple[int, int, int, int]]:
    """List R-MAC's regions as (top, left, height, width), in cells.

    They are the whole map and three levels of ever smaller squares. Along a longer side, the
    squares overlap by as near to 40% as they can.
    """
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
