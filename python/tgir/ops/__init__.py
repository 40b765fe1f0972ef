"""The native kernels' typed face."""

from tgir.ops.diffusion import DeviceGraph, diffuse
from tgir.ops.native import simd_path, simd_paths
from tgir.ops.pooling import POOLINGS, PoolingName, pool

__all__ = ["POOLINGS", "DeviceGraph", "PoolingName", "diffuse", "pool", "simd_path", "simd_paths"]
