"""Exact k-nearest-neighbour search of a gallery against itself, on a GPU.

Unit vectors go in, and each one's best matches by cosine come out. The search is brute force: tiles
of the gallery are multiplied with a block of queries, and a kernel keeps each query's best.
"""

import logging
from collections.abc import Callable, Iterator

import numpy as np

from tgir.arrays import Floats, Ints
from tgir.errors import DeviceMemoryError
from tgir.ops.cuda.kernels import BestCandidates
from tgir.ops.cuda.libraries import cupy
from tgir.runtimes.cuda_device import CudaDevice
from tgir.text.spelling import counted

logger = logging.getLogger(__name__)

# The whole gallery streams past each block of queries, so the larger the block, the fewer uploads.
# At 2,048 dimensions, these need 2 GB.
QUERIES_PER_BLOCK = 1 << 17
ROWS_PER_UPLOAD = 2048

Rows = Callable[[Ints], Floats]
"""A function that returns the unit vectors at the given positions, shaped (positions, width)."""


def all_nearest(
    device: CudaDevice, rows: Rows, count: int, k: int
) -> Iterator[tuple[Ints, Floats]]:
    """Find the `k` nearest neighbours of each of `count` vectors. A vector can match itself.

    The blocks of queries shrink if the GPU runs out of memory.

    Yields:
        For consecutive blocks of the vectors, their neighbours' positions and cosines, best first.
        Both are shaped (vectors in the block, min(k, count)).
    """
    start, block = 0, QUERIES_PER_BLOCK
    while start < count:
        own = np.arange(start, min(start + block, count))
        try:
            nearest = _nearest(device, rows, own, count, min(k, count))
        except DeviceMemoryError:
            if len(own) == 1:
                raise
            block = len(own) // 2
            logger.info(
                "The GPU is short of memory: linking %s at a time.", counted(block, "picture")
            )
            continue
        yield nearest
        start += len(own)


def _nearest(device: CudaDevice, rows: Rows, own: Ints, count: int, k: int) -> tuple[Ints, Floats]:
    """Return the positions and cosines of the `k` best matches of the vectors at `own`."""
    with device.job("linking neighbours") as job:
        queries = cupy().empty((len(own), rows(own[:1]).shape[1]), np.float32)
        for part in _slices(len(own)):
            queries[part].set(rows(own[part]))
        best = BestCandidates(len(own), k)
        for part in _slices(count):
            # This tile is read while the GPU multiplies the last one.
            candidates = rows(np.arange(part.start, part.stop))
            device.compute.synchronize()  # Otherwise pinned copies would pile up without bound.
            best.consider(cupy().asarray(candidates) @ queries.T)
        fetch = job.finish({"positions": best.positions, "cosines": best.scores})
    found = fetch()
    return found["positions"], found["cosines"]


def _slices(count: int) -> Iterator[slice]:
    for start in range(0, count, ROWS_PER_UPLOAD):
        yield slice(start, min(start + ROWS_PER_UPLOAD, count))
