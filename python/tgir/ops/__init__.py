"""The native kernels' typed face."""

from tgir.ops.diffusion import DeviceGraph, diffuse
from tgir.ops.matching import city_block, match_cells, match_patches, products
from tgir.ops.native import simd_path, simd_paths
from tgir.ops.pooling import POOLINGS, PoolingName, pool

__all__ = [
    "POOLINGS",
    "DeviceGraph",
    "PoolingName",
    "city_block",
    "diffuse",
    "match_cells",
    "match_patches",
    "pool",
    "products",
    "simd_path",
    "simd_paths",
]
