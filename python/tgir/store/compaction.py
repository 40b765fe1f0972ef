"""Choosing the segments to rewrite, so that files stay few and removed rows free their space."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from tgir.store.segments import SegmentEntry

FAN_IN = 8
LARGE_ROWS = 32_768
# A row of patches is over 100 kB, and erasing one record rewrites its whole segment.
LARGE_BYTES = 192 << 20


def next_merge(
    segments: Sequence[SegmentEntry], dead: Mapping[int, int], row_bytes: int
) -> list[SegmentEntry]:
    """A mostly dead segment, or FAN_IN of like size: a row is rewritten only a few times."""
    tiers = defaultdict(list)
    for segment in segments:
        live = segment.rows - dead.get(segment.key, 0)
        if 2 * live < segment.rows:
            return [segment]
        if live < LARGE_ROWS and live * row_bytes < LARGE_BYTES:
            tiers[int(math.log(live, FAN_IN))].append(segment)
    return next((tier[:FAN_IN] for tier in tiers.values() if len(tier) >= FAN_IN), [])
