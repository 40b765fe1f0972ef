"""A random walk with restart on a sparse graph."""

import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tgir import _native
from tgir.arrays import Floats
from tgir.cores import usable_cores
from tgir.ops.native import checked_arguments, dense_floats, simd_path


def diffuse(affinity: Any, restart: ArrayLike, alpha: float = 0.9, iterations: int = 20) -> Floats:
    """From `f = restart`, repeat `f = alpha * f @ P + (1 - alpha) * restart`.

    `affinity` is a non-negative SciPy CSR matrix, (N, N), and P is that with each row divided by
    its sum. `restart` and the result are (Q, N): one row for each query.
    """
    with checked_arguments("diffuse"):
        if getattr(affinity, "format", None) != "csr":
            raise ValueError("affinity must be a SciPy CSR matrix. Convert it with csr_array().")
        nodes = affinity.shape[0]
        if affinity.shape != (nodes, nodes) or len(affinity.indptr) != nodes + 1:
            raise ValueError(f"affinity must be square, valid CSR. Its shape is {affinity.shape}.")
        columns = affinity.indices
        if columns.dtype != np.int32:  # clipped, so that a wild index cannot wrap into range
            columns = columns.clip(-1, nodes).astype(np.int32)
        return _native.diffuse(
            np.ascontiguousarray(affinity.indptr, np.int64),
            columns,
            dense_floats(affinity.data),
            dense_floats(restart),
            float(alpha),
            operator.index(iterations),
            simd_path(),
            usable_cores(),
        )
