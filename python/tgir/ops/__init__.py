"""The native kernels: pooling, diffusion, matching, int8 transformers and work on pixels.

They take NumPy arrays and release the GIL. `pool`, `pool_masks` and `diffuse` also take arrays on a
GPU.
"""

from tgir.ops.diffusion import DeviceGraph, diffuse
from tgir.ops.gathering import gather
from tgir.ops.matching import (
    best_by_planes,
    city_block,
    coherence,
    match_cells,
    match_mutually,
    match_patches,
    match_regions,
    products,
)
from tgir.ops.native import simd_faults, simd_path, simd_paths
from tgir.ops.pictures import (
    Filter,
    Placement,
    align,
    align_each,
    detail,
    find_frame,
    find_prints,
    resize,
    slide,
    verify,
)
from tgir.ops.pooling import POOLINGS, PoolingName, pool, pool_masks
from tgir.ops.transformers import Sublayer, transformer

__all__ = [
    "POOLINGS",
    "DeviceGraph",
    "Filter",
    "Placement",
    "PoolingName",
    "Sublayer",
    "align",
    "align_each",
    "best_by_planes",
    "city_block",
    "coherence",
    "detail",
    "diffuse",
    "find_frame",
    "find_prints",
    "gather",
    "match_cells",
    "match_mutually",
    "match_patches",
    "match_regions",
    "pool",
    "pool_masks",
    "products",
    "resize",
    "simd_faults",
    "simd_path",
    "simd_paths",
    "slide",
    "transformer",
    "verify",
]
