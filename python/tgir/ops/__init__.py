"""The native kernels' typed face."""

from tgir.ops.diffusion import diffuse
from tgir.ops.native import simd_path, simd_paths
from tgir.ops.pooling import POOLINGS, PoolingName, pool

__all__ = ["POOLINGS", "PoolingName", "diffuse", "pool", "simd_path", "simd_paths"]
