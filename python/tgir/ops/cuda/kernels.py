"""Each CUDA kernel with its working memory, on CuPy's current device and stream.

CuPy reuses freed memory only on the stream that it came from, so scratch can be dropped at once.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tgir.arrays import DeviceArray
from tgir.ops.cuda.interop import dense_floats
from tgir.ops.cuda.libraries import cupy, extension


def pool(
    maps: DeviceArray,
    pooling: int,
    heatmap: Any,
    beta: float,
    prior: Any,
    exponent: float,
    regions: Sequence[tuple[int, int, int, int]],
    check: bool,
) -> DeviceArray:
    """Pool (N, C, H, W) device maps into (N, C) unit vectors, for `tgir.ops.pool`.

    `pooling` is the value of a `_native.Pooling`, `exponent` is GeM's, and `regions` are R-MAC's,
    as (top, left, height, width). With `check`, the call waits for the stream and raises
    `ValueError` for invalid values.
    """
    count, channels, height, width = maps.shape
    out, faults = _floats(count, channels), _faults(check)
    extension().pool(
        _readable(maps),
        pooling,
        None if heatmap is None else dense_floats(heatmap),
        beta,
        None if prior is None else dense_floats(prior),
        exponent,
        cupy().asarray(np.array(regions, np.int64)) if regions else None,
        _floats(count, extension().pool_scratch(channels, height * width)),
        out,
        faults,
        _stream(),
    )
    extension().require_valid_values(_found(faults))
    return out


def pool_masks(maps: DeviceArray, masks: Any, check: bool) -> DeviceArray:
    """Average (N, C, H, W) device maps under (N, M, H, W) masks, for `tgir.ops.pool_masks`.

    The means are shaped (N, M, C). With `check`, the call waits for the stream and raises
    `ValueError` for invalid values.
    """
    weights = dense_floats(masks)
    # The binding names a wrong shape, so the result's must be found without failing on one.
    out, faults = _floats(*maps.shape[:1], *weights.shape[1:2], *maps.shape[1:2]), _faults(check)
    extension().pool_masks(_readable(maps), weights, out, faults, _stream())
    extension().require_valid_values(_found(faults))
    return out


def diffuse(
    incoming: Sequence[DeviceArray], restart: Any, alpha: float, iterations: int, check: bool
) -> DeviceArray:
    """Diffuse (Q, N) restart vectors into (Q, N) scores on the GPU, for `tgir.ops.diffuse`.

    `incoming` is the transposed transition matrix as CSR: row starts, sources and probabilities.
    With `check`, the call waits for the stream and raises `ValueError` if `restart` is not finite.
    """
    seeds = dense_floats(restart)
    queries, nodes = len(seeds), len(incoming[0]) - 1
    out, faults = _floats(queries, nodes), _faults(check)
    scratch = _floats(3, nodes, extension().diffuse_width(queries))
    marks = cupy().empty((3, nodes), np.uint8)
    extension().diffuse(*incoming, seeds, alpha, iterations, scratch, marks, out, faults, _stream())
    if _found(faults):
        raise ValueError("restart must be finite.")
    return out


def resample(maps: DeviceArray, down: DeviceArray, across: DeviceArray) -> DeviceArray:
    """Return `down @ map @ across.T` for each of (N, H, W) maps, rescaled to span [0, 1].

    `down` is shaped (new height, H), and `across` (new width, W).
    """
    count, height, _ = maps.shape
    scratch, out = _floats(count, height, len(across)), _floats(count, len(down), len(across))
    extension().resample(maps, down, across, scratch, out, _stream())
    return out


class BestCandidates:
    """A running top `k` for each query, over candidates that arrive in tiles.

    Attributes:
        scores: The best scores so far, best first, shaped (queries, k).
        positions: Those candidates' numbers, counted in order of arrival, in the same shape.
    """

    def __init__(self, queries: int, k: int) -> None:
        self.scores, self.positions = _floats(queries, k), cupy().empty((queries, k), np.int64)
        self._seen = 0

    def consider(self, scores: DeviceArray) -> None:
        """Merge in the next candidates, whose `scores` are shaped (candidates, queries)."""
        extension().keep_best(scores, self._seen, self.scores, self.positions, _stream())
        self._seen += len(scores)


def _readable(maps: DeviceArray) -> DeviceArray:
    """Return maps in a type that the pooling kernels read, converting them only if needed."""
    return maps if maps.dtype in (np.float32, np.float16) else dense_floats(maps)


def _floats(*shape: int) -> DeviceArray:
    return cupy().empty(shape, np.float32)


def _stream() -> int:
    return int(cupy().cuda.get_current_stream().ptr)


def _faults(check: bool) -> DeviceArray | None:
    """Allocate the flags in which a kernel reports invalid values, if they are to be checked."""
    return cupy().zeros(1, np.int32) if check else None


def _found(faults: DeviceArray | None) -> int:
    """Wait for the stream and return a kernel's fault flags, or 0 at once if there are none."""
    return 0 if faults is None else int(faults.get()[0])
