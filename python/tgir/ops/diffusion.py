"""Diffusion: a random walk with restart, also called personalised PageRank, on a sparse graph.

An affinity matrix and each query's restart weights go in, and a score for every node comes out.
Scores spread along the links, so a node that is reached by many short paths scores highly.
"""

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
"""A CSR matrix as its row starts (int64), column indices (int32) and values (float32)."""


class DeviceGraph:
    """An affinity matrix that is checked, normalised and transposed once, and stays on a GPU.

    Pass it to `diffuse` in place of the matrix, to save that work on every call.

    Args:
        affinity: A non-negative CSR matrix of SciPy, CuPy or torch, shaped (N, N).
        device: The GPU's number. By default it is the current GPU.

    Attributes:
        device: The number of the GPU that holds the graph.
        incoming: The transposed transition matrix, as CSR arrays on that GPU.

    Raises:
        InputError: The matrix is not square, valid CSR, or has a negative or non-finite value.
        DeviceError: CuPy is missing, or the GPU fails.
    """

    def __init__(self, affinity: Any, device: int | None = None) -> None:
        with checked_arguments("diffuse"):
            row_starts, columns, values = csr_arrays(_on_host(affinity))
            _native.check_graph(row_starts, columns, values)
        nodes = len(row_starts) - 1
        # This is done in float64, as the reciprocal of a tiny degree overflows float32.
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
            cupy().cuda.get_current_stream().synchronize()  # Any stream may use it from here on.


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
    """Score a graph's nodes for each query by a random walk with restart.

    From `f = restart`, this repeats `f = alpha * f @ P + (1 - alpha) * restart`, where P is
    `affinity` with each row divided by its sum. If either array is on a GPU, the walk runs there.

    Args:
        affinity: A non-negative CSR matrix, shaped (N, N), or a `DeviceGraph`.
        restart: Each query's weight on each node, shaped (Q, N).
        alpha: The probability, from 0 to 1, of following a link rather than restarting.
        iterations: The number of steps.
        check: Whether to wait for the GPU to learn that `restart` was finite. If False, a call with
            `restart` on a GPU returns at once, and an invalid query gives a row of NaN.
        exact: Whether to walk the whole graph, as a GPU always does. Otherwise, in a graph of
            100,000 nodes or more, walks from up to 1,000 seeds each keep to their neighbourhoods,
            and the faintest scores come out too low, or 0.

    Returns:
        The float32 scores, shaped (Q, N). They are a NumPy array if `restart` is on the host, a
        tensor if it is a tensor on a GPU, and otherwise a CuPy array.

    Raises:
        InputError: A shape or value is invalid, or the arrays are on different GPUs.
        DeviceError: A GPU or one of its libraries is missing or fails.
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
    """Diffuse one query on the CPU, reading only the part of the graph that it reaches.

    Args:
        graphs: Matrices whose sum is the affinity.
        degrees: What to divide each node's row by, or None for the row's sum. A node whose degree
            is 0 passes nothing on.
        seeds: The nodes at which the walk restarts.
        weights: The restart weight of each seed.
        alpha: The probability of following a link rather than restarting.
        iterations: The number of steps.
        exact: Whether every node passes its score on. Otherwise a node does so only once its score
            has exceeded `TOLERANCE` times the largest weight.

    Returns:
        The nodes that the walk reached, and their scores.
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
    """Return a CSR matrix of SciPy, CuPy or torch as SciPy's, or raise `ValueError`."""
    if is_tensor(affinity) and affinity.is_sparse_csr:
        parts = affinity.values().float(), affinity.col_indices(), affinity.crow_indices()
        data, indices, indptr = (part.numpy(force=True) for part in parts)
        return scipy.sparse.csr_array((data, indices, indptr), tuple(affinity.shape))
    if getattr(affinity, "format", None) != "csr":
        raise ValueError("affinity must be a CSR matrix. Convert it with scipy.sparse.csr_array().")
    return affinity.get() if _lives_on_gpu(affinity) else affinity


def csr_arrays(affinity: Any) -> CsrArrays:
    """Return a SciPy CSR matrix's arrays in the kernels' types, or raise `ValueError`.

    Only the shape is checked here. The kernels check the indices and values.
    """
    nodes = affinity.shape[0]
    if affinity.shape != (nodes, nodes) or len(affinity.indptr) != nodes + 1:
        raise ValueError(f"affinity must be square, valid CSR. Its shape is {affinity.shape}.")
    columns = affinity.indices
    if columns.dtype != np.int32:  # Clipping keeps a wild index from wrapping into range.
        columns = columns.clip(-1, nodes).astype(np.int32)
    return np.ascontiguousarray(affinity.indptr, np.int64), columns, dense_floats(affinity.data)
