"""Patch matching, the 4-bit scan and the scoring of regions against NumPy."""

from collections.abc import Callable

import numpy as np

import tgir
from tgir.arrays import Array, unit_length
from tgir_bench.timing import Row, contest, require_agreement

PATCHES, WIDTH, CODE_BYTES = 30, 512, 128
# Patches take 240 times the memory of codes.
CODES_PER_PATCHED_PICTURE = 10
REGIONS = 32
# A whole gallery is scanned with short vectors, and a short list with long ones.
SCAN_WIDTH, SHORT_LIST_WIDTH, SHORT_LIST = 128, 768, 1000


def measure_matching(gallery: int, rounds: int) -> list[Row]:
    """Time `match_patches`, `city_block` and `match_regions` against NumPy, on random data.

    There are `gallery` 4-bit codes, and a tenth as many pictures with patches. Regions are
    scored for `gallery` pictures, and for a short list. The baselines get their arrays already
    unpacked to float32 and to int8.
    """
    rng, pictures = np.random.default_rng(0), max(1, gallery // CODES_PER_PATCHED_PICTURE)
    vectors = unit_length(rng.standard_normal((pictures, PATCHES, WIDTH), np.float32)).astype("f2")
    query, floats = unit_length(rng.standard_normal((PATCHES, WIDTH))), unit_length(vectors)

    def by_product() -> Array:
        cosines = (floats.reshape(-1, WIDTH) @ query.T).reshape(pictures, PATCHES, PATCHES)
        distances: Array = np.sqrt(2 - 2 * cosines.max(1)).mean(1)
        return distances

    codes = rng.integers(256, size=(gallery, CODE_BYTES), dtype=np.uint8)
    levels = np.hstack([codes & 15, codes >> 4]).astype(np.int8)
    return [
        _compare(
            f"{pictures:,} × {PATCHES} patches",
            lambda: tgir.ops.match_patches(query, vectors)[0],
            by_product,
            rounds,
        ),
        _compare(
            f"{gallery:,} 4-bit codes",
            lambda: tgir.ops.city_block(codes[0], codes),
            lambda: np.abs(levels - levels[0]).sum(1, dtype=np.int16),
            rounds,
        ),
        _compare_regions(gallery, SCAN_WIDTH, rounds),
        _compare_regions(min(gallery, SHORT_LIST), SHORT_LIST_WIDTH, rounds),
    ]


def _compare_regions(pictures: int, width: int, rounds: int) -> Row:
    """Time one query against two-bit codes of `pictures` × `REGIONS` vectors of `width` values."""
    rng = np.random.default_rng(0)
    codes = rng.integers(256, size=(pictures, REGIONS, width // 4), dtype=np.uint8)
    scales = rng.uniform(0.01, 0.02, (pictures, REGIONS)).astype(np.float16)
    vectors = np.concatenate([codes >> shift & 3 for shift in (0, 2, 4, 6)], 2, dtype=np.float32)
    vectors -= 1.5
    vectors *= scales[:, :, None]
    # The kernel's rounding leaves this query as it is, so the two sides can be compared closely.
    query = rng.integers(-127, 128, width).astype(np.float32) / 127
    query[0] = 1
    return _compare(
        f"{pictures:,} × {REGIONS} regions × {width} two-bit codes",
        lambda: tgir.ops.match_regions(query[None], codes, scales)[0][0],
        lambda: (vectors.reshape(-1, width) @ query).reshape(pictures, REGIONS).max(1),
        rounds,
    )


def _compare(work: str, ours: Callable[[], Array], numpy: Callable[[], Array], rounds: int) -> Row:
    require_agreement(np.allclose(ours(), numpy(), atol=1e-3), "NumPy", work)
    return contest(work, ours, {"NumPy": numpy}, rounds)[0]
