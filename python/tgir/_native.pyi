from collections.abc import Sequence
from enum import Enum, IntEnum
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

class Pooling:
    SUM: ClassVar[Pooling]
    MAX: ClassVar[Pooling]
    CROW: ClassVar[Pooling]
    CROW_SPATIAL: ClassVar[Pooling]
    CROW_CHANNEL: ClassVar[Pooling]
    REGIONAL_MAX: ClassVar[Pooling]
    GEM: ClassVar[Pooling]
    def __int__(self) -> int: ...

def simd_paths() -> list[str]: ...
def disagreeing_kernel(simd: str) -> str | None: ...
def pool(
    features: NDArray[np.float32] | NDArray[np.float16],
    pooling: Pooling,
    heatmap: NDArray[np.float32] | None,
    beta: float,
    prior: NDArray[np.float32] | None,
    exponent: float,
    regions: Sequence[tuple[int, int, int, int]],
    simd: str,
    threads: int,
) -> NDArray[np.float32]: ...
def pool_masks(
    features: NDArray[np.float32] | NDArray[np.float16],
    masks: NDArray[np.float32],
    simd: str,
    threads: int,
) -> NDArray[np.float32]: ...
def check_graph(
    row_starts: NDArray[np.int64], columns: NDArray[np.int32], values: NDArray[np.float32], /
) -> None: ...
def diffuse(
    row_starts: NDArray[np.int64],
    columns: NDArray[np.int32],
    values: NDArray[np.float32],
    restart: NDArray[np.float32],
    alpha: float,
    iterations: int,
    simd: str,
    threads: int,
) -> NDArray[np.float32]: ...
def diffuse_near(
    graphs: Sequence[tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float32]]],
    degrees: NDArray[np.float64] | None,
    seeds: NDArray[np.int64],
    weights: NDArray[np.float32],
    alpha: float,
    iterations: int,
    tolerance: float,
) -> tuple[NDArray[np.int64], NDArray[np.float32]]: ...
def products(
    queries: NDArray[np.float32],
    table: NDArray[np.float16],
    rows: NDArray[np.int64] | None,
    simd: str,
    threads: int,
) -> NDArray[np.float32]: ...
def match_regions(
    queries: NDArray[np.float32],
    codes: NDArray[np.uint8],
    scales: NDArray[np.float16],
    simd: str,
    threads: int,
) -> tuple[NDArray[np.float32], NDArray[np.int32]]: ...
def match_patches(
    query: NDArray[np.float32],
    gallery: NDArray[np.float32] | NDArray[np.float16],
    simd: str,
    threads: int,
) -> tuple[NDArray[np.float32], NDArray[np.int32]]: ...
def match_mutually(
    query: NDArray[np.uint8],
    gallery: NDArray[np.uint8],
    penalties: NDArray[np.uint8],
    simd: str,
    threads: int,
) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.bool_], NDArray[np.int32]]: ...
def coherence(
    nearest: NDArray[np.int32],
    is_mutual: NDArray[np.bool_],
    linear: NDArray[np.float32],
    simd: str,
    threads: int,
) -> NDArray[np.float32]: ...
def gather(
    tables: Sequence[NDArray[Any]],
    table_of: NDArray[np.int64],
    row_of: NDArray[np.int64],
    threads: int,
) -> NDArray[Any]: ...
def best_by_planes(
    weights: NDArray[np.float32],
    planes: NDArray[np.uint8],
    rows: NDArray[np.int32],
    k: int,
    most: int,
    allowed: NDArray[np.bool_] | None,
    spans: NDArray[np.int64] | None,
    simd: str,
    threads: int,
) -> NDArray[np.int64]: ...
def match_cells(
    query: NDArray[np.uint8], gallery: NDArray[np.uint8], simd: str, threads: int
) -> tuple[NDArray[np.int32], NDArray[np.int32]]: ...
def city_block(
    query: NDArray[np.uint8], codes: NDArray[np.uint8], simd: str, threads: int
) -> NDArray[np.int32]: ...

ROTATION_SIGNS: int

class SublayerKind(IntEnum):
    ATTENTION = ...
    FEED_FORWARD = ...
    FEED_FORWARD_TANH = ...
    PROJECTION = ...
    NORM = ...

def transformer(
    tokens: NDArray[np.float32], sublayers: Sequence[tuple[Any, ...]], simd: str, threads: int, /
) -> NDArray[np.float32]: ...

class Filter(Enum):
    BOX = ...
    HAMMING = ...
    BICUBIC = ...

_Pixels = NDArray[np.uint8]
_Found = tuple[list[float], float, float, bool]

def resize(
    pixels: _Pixels, sizes: Sequence[tuple[int, int, Filter]], simd: str, /
) -> list[_Pixels]: ...
def find_frame(pixels: _Pixels, version: int, simd: str, /) -> list[float]: ...
def find_prints(pixels: _Pixels, simd: str, /) -> list[list[float]]: ...
def detail(thumbnail: _Pixels, scale: float, simd: str, /) -> NDArray[np.float32]: ...
def slide(
    query: _Pixels, picture: _Pixels, stretch: float, simd: str, threads: int, /
) -> _Found | None: ...
def align(
    parts: _Pixels, wholes: _Pixels, starts: NDArray[np.float64], simd: str, threads: int, /
) -> list[_Found | None]: ...
def verify(
    nearest: NDArray[np.int32],
    weights: NDArray[np.float32],
    aspects: NDArray[np.float32],
    simd: str,
    threads: int,
    /,
) -> tuple[NDArray[np.float32], NDArray[np.float32]]: ...
