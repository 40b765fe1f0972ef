"""A random walk with restart on a sparse graph."""

import operator
from collections.abc import Sequence
from typing import Any, overload

import numpy as np
import scipy

from tgir import _native
from tgir.arrays import Array, DeviceArray, Floats, Ints
from tgir.ops.cuda import kernels
from tgir.ops.cuda.interop import is_on_device, is_tensor, working_beside
from tgir.ops.cuda.libraries import cupy, gpu_failures
from tgir.ops.native import checked_arguments, dense_floats, simd_path
from tgir.settings import usable_cores

# From this size, a sweep over the whole graph costs far more than a query's neighbourhood.
LARGE_NODES, TOLERANCE = 100_000, 1e-5
MOST_SEEDS = 1000

CsrArrays = tuple[Ints, Array, Floats]


class DeviceGraph:
    """An affinity that is checked, normalised and transposed once, and then stays on a GPU.

    `affinity` is a CSR matrix of SciPy, CuPy or torch. `device` is the GPU's number, by default
    the current one's.
    """

    def __init__(self, affinity: Any, device: int | None = None) -> None:
        with checked_arguments("diffuse"):
            row_starts, columns, values = csr_arrays(_on_host(affinity))
            _native.check_graph(row_starts, columns, values)
        nodes = len(row_starts) - 1
        # In float64: the reciprocal of a tiny degree overflows float32.
        matrix = scipy.sparse.csr_array(
            (values.astype(np.float64), columns, row_starts), (nodes, nodes)
        )
        degrees: Array = matrix.sum(1)
        matrix.data = matrix.data / np.where(degrees > 0, degrees, 1).repeat(np.diff(row_starts))
        incoming = matrix.T.tocsr()
        with gpu_failures("taking a graph"), cupy().cuda.Device(device) as chosen:
            self.device: int = chosen.id
            self.incoming = (
                cupy().asarray(incoming.indptr.astype(np.int64)),
                cupy().asarray(incoming.indices.astype(np.int32, copy=False)),
                cupy().asarray(incoming.data.astype(np.float32)),
            )
            cupy().cuda.get_current_stream().synchronize()  # any stream may use it from here on


@overload
def diffuse(
    affinity: Any,
    restart: Array,
    alpha: float = ...,
    iterations: int = ...,
    *,
    check: bool = ...,
    exact: bool = ...,
) -> Floats: ...
@overload
def diffuse(
    affinity: Any,
    restart: object,
    alpha: float = ...,
    iterations: int = ...,
    *,
    check: bool = ...,
    exact: bool = ...,
) -> Any: ...
def diffuse(
    affinity: Any,
    restart: Any,
    alpha: float = 0.9,
    iterations: int = 20,
    *,
    check: bool = True,
    exact: bool = False,
) -> Any:
    """From `f = restart`, repeat `f = alpha * f @ P + (1 - alpha) * restart`.

    `affinity` is a non-negative CSR matrix, (N, N), or a DeviceGraph, and P is that with each row
    divided by its sum. `restart` and the result are (Q, N), a row for each query, and are the same
    kind of array. If either argument is on a GPU, the walk runs there. `check` is as in `pool`.

    On the CPU, in a graph of 100,000 nodes or more, a walk from a few seeds keeps to their
    neighbourhood, unless it is to be `exact`.
    """
    with checked_arguments("diffuse"):
        settings = float(alpha), operator.index(iterations)
        if is_on_device(restart):
            with working_beside(restart, "diffusing") as hand_back:
                return hand_back(_on_current_gpu(affinity, restart, *settings, check))
        if isinstance(affinity, DeviceGraph) or _lives_on_gpu(affinity):
            index = affinity.device if isinstance(affinity, DeviceGraph) else None
            with gpu_failures("diffusing"), cupy().cuda.Device(index):
                return _on_current_gpu(affinity, np.asarray(restart), *settings, True).get()
        arrays, start = csr_arrays(_on_host(affinity)), dense_floats(restart)
        nodes = len(arrays[0]) - 1
        if not exact and nodes >= LARGE_NODES and start.shape[1:] == (nodes,):
            seeds = [np.flatnonzero(row != 0) for row in start]
            if all(len(own) <= MOST_SEEDS for own in seeds):
                scores = np.zeros(start.shape, np.float32)
                for own, given, row in zip(seeds, start, scores, strict=True):
                    reached, values = diffuse_near([arrays], None, own, given[own], *settings)
                    row[reached] = values
                return scores
        return _native.diffuse(*arrays, start, *settings, simd_path(), usable_cores())


def diffuse_near(
    graphs: Sequence[CsrArrays],
    degrees: Array | None,
    seeds: Ints,
    weights: Floats,
    alpha: float,
    iterations: int,
    exact: bool = False,
) -> tuple[Ints, Floats]:
    """The nodes that one walk reaches on the sum of `graphs`, and their scores.

    `degrees` stand in for the rows' sums. A node whose degree is 0 passes nothing on.
    """
    tolerance = 0 if exact else TOLERANCE
    return _native.diffuse_near(graphs, degrees, seeds, weights, alpha, iterations, tolerance)


def _on_current_gpu(
    affinity: Any, restart: Any, alpha: float, iterations: int, check: bool
) -> DeviceArray:
    graph = affinity if isinstance(affinity, DeviceGraph) else DeviceGraph(affinity)
    if graph.device != cupy().cuda.Device().id:
        raise ValueError("the graph and restart are on different GPUs. Move them to one.")
    return kernels.diffuse(graph.incoming, restart, alpha, iterations, check)


def _lives_on_gpu(affinity: Any) -> bool:
    if is_tensor(affinity):
        return bool(affinity.is_cuda)
    return is_on_device(getattr(affinity, "data", None))


def _on_host(affinity: Any) -> Any:
    if is_tensor(affinity) and affinity.is_sparse_csr:
        parts = affinity.values().float(), affinity.col_indices(), affinity.crow_indices()
        data, indices, indptr = (part.numpy(force=True) for part in parts)
        return scipy.sparse.csr_array((data, indices, indptr), tuple(affinity.shape))
    if getattr(affinity, "format", None) != "csr":
        raise ValueError("affinity must be a CSR matrix. Convert it with scipy.sparse.csr_array().")
    return affinity.get() if _lives_on_gpu(affinity) else affinity


def csr_arrays(affinity: Any) -> CsrArrays:
    nodes = affinity.shape[0]
    if affinity.shape != (nodes, nodes) or len(affinity.indptr) != nodes + 1:
        raise ValueError(f"affinity must be square, valid CSR. Its shape is {affinity.shape}.")
    columns = affinity.indices
    if columns.dtype != np.int32:  # clipped, so that a wild index cannot wrap into range
        columns = columns.clip(-1, nodes).astype(np.int32)
    return np.ascontiguousarray(affinity.indptr, np.int64), columns, dense_floats(affinity.data)
