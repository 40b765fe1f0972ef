"""Blurring and resizing heatmaps. Both are linear, so each is a matrix for each axis."""

from functools import lru_cache

import numpy as np
import scipy
from PIL import Image

from tgir.arrays import DeviceArray, Floats
from tgir.ops.cuda import kernels
from tgir.ops.cuda.interop import dense_floats, is_on_device

MARGIN = 2


def blurred(maps: DeviceArray, sigma: float) -> DeviceArray:
    """Blur (N, H, W) maps with a Gaussian of `sigma` cells, and rescale each to span [0, 1]."""
    return _resampled(maps, *(_blur(length, sigma) for length in maps.shape[1:]))


def resized(maps: DeviceArray, height: int, width: int) -> DeviceArray:
    """Resize (N, H, W) maps by bicubic interpolation, and rescale each to span [0, 1]."""
    return _resampled(maps, _stretch(maps.shape[1], height), _stretch(maps.shape[2], width))


def _resampled(maps: DeviceArray, down: Floats, across: Floats) -> DeviceArray:
    """Return `down @ map @ across.T` for each map, rescaled to [0, 1]. A flat map becomes zero."""
    if is_on_device(maps):
        return kernels.resample(maps, dense_floats(down), dense_floats(across))
    # Less its first cell, a flat map is exactly zero, and rounding cannot draw a pattern in it.
    result = down @ (maps - maps[:, :1, :1]) @ across.T
    result -= result.min(axis=(1, 2), keepdims=True)
    span = result.max(axis=(1, 2), keepdims=True)
    result /= np.where(span > 0, span, np.float32(1))
    return result


@lru_cache(maxsize=8)
def _blur(length: int, sigma: float) -> Floats:
    """Return the (length, length) matrix that blurs one axis."""
    return scipy.ndimage.gaussian_filter(np.eye(length, dtype=np.float32), (sigma, 0))


@lru_cache(maxsize=8)
def _stretch(length: int, new_length: int) -> Floats:
    """Return the (new_length, length) matrix that resizes one axis by bicubic interpolation."""
    # Without a mirrored margin, the curve overshoots at the border and draws the peak there.
    padded = np.pad(np.eye(length, dtype=np.float32), ((MARGIN, MARGIN), (0, 0)), "reflect")
    inside = (0, MARGIN, length, MARGIN + length)
    return np.asarray(
        Image.fromarray(padded).resize((length, new_length), Image.Resampling.BICUBIC, inside)
    )
