"""Exhaustive k-nearest-neighbour search of a gallery against itself, on a GPU.

Float16 unit vectors go in, and each one's best matches by cosine come out. Tiles of the gallery are
multiplied with a block of queries on the tensor cores, and a kernel keeps each query's best. Those
products are rounded to float16, so they only choose a short list, which the CPU scores exactly.
"""

import logging
from collections.abc import Iterator

import numpy as np

from tgir import ops
from tgir.arrays import Array, Floats, Ints
from tgir.errors import DeviceMemoryError
from tgir.ops.cuda.kernels import BestCandidates
from tgir.ops.cuda.libraries import cupy
from tgir.runtimes.cuda_device import CudaDevice
from tgir.text.spelling import counted

logger = logging.getLogger(__name__)

# The whole gallery streams past each block of queries, so the larger the block, the fewer uploads.
# At 2,304 dimensions, these need 2.2 GB.
QUERIES_PER_BLOCK = 1 << 17
ROWS_PER_UPLOAD = 2048
SPARE_CANDIDATES = 8
"""A neighbour is missed only if more than this many others round to its cosine, within 0.0005."""


def all_nearest(device: CudaDevice, vectors: Array, k: int) -> Iterator[tuple[Ints, Floats]]:
    """Find the `k` nearest neighbours of each of N float16 vectors. A vector can match itself.

    The blocks of queries shrink if the GPU runs out of memory.

    Yields:
        For consecutive blocks of the vectors, their neighbours' rows and exact cosines, best first.
        Both are shaped (vectors in the block, min(k, N)).
    """
    start, block = 0, QUERIES_PER_BLOCK
    while len(queries := vectors[start : start + block]):
        try:
            listed = _short_lists(device, queries, vectors, min(k + SPARE_CANDIDATES, len(vectors)))
        except DeviceMemoryError:
            if len(queries) == 1:
                raise
            block = len(queries) // 2
            logger.info(
                "The GPU is short of memory: linking %s at a time.", counted(block, "picture")
            )
            continue
        cosines = np.concatenate(
            [ops.products(queries[part], vectors, listed[part]) for part in _slices(len(queries))]
        )
        order = np.lexsort((listed, -cosines), axis=1)[:, :k]
        yield np.take_along_axis(listed, order, 1), np.take_along_axis(cosines, order, 1)
        start += len(queries)


def _short_lists(device: CudaDevice, queries: Array, vectors: Array, k: int) -> Ints:
    """Return the rows of the `k` vectors whose rounded cosines with each query are the highest."""
    with device.job("linking neighbours") as job:
        on_gpu = cupy().empty(queries.shape, queries.dtype)
        for part in _slices(len(queries)):
            on_gpu[part].set(queries[part])
        best = BestCandidates(len(queries), k)
        in_flight: list[Array] = []
        job.keep_alive(in_flight)
        for part in _slices(len(vectors)):
            pinned = device.staged(vectors[part])  # The GPU multiplies the last tile meanwhile.
            device.compute.synchronize()  # Otherwise pinned copies would pile up without bound.
            in_flight[:] = [pinned]
            (tile := cupy().empty(pinned.shape, pinned.dtype)).set(pinned)
            best.consider(cupy().ascontiguousarray(tile @ on_gpu.T, np.float32))
        fetch = job.finish({"rows": best.positions})
    return fetch()["rows"]


def _slices(count: int) -> Iterator[slice]:
    for start in range(0, count, ROWS_PER_UPLOAD):
        yield slice(start, min(start + ROWS_PER_UPLOAD, count))
