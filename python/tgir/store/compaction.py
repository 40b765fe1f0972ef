"""Choosing the segments to rewrite, so that files stay few and removed rows free their space.

This is size-tiered compaction: small segments are grouped by the logarithm of their live rows, and
a full group is merged into one segment of the next size. So a row is rewritten only a few times.
"""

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
    """Return the next segments to rewrite as one, or none if all are in order.

    That is one segment that is mostly dead, or else FAN_IN small ones of like size. `dead` counts
    each segment's tombstones, by its key.
    """
    by_size = defaultdict(list)
    for segment in segments:
        live = segment.rows - dead.get(segment.key, 0)
        if 2 * live < segment.rows:
            return [segment]
        if live < LARGE_ROWS and live * row_bytes < LARGE_BYTES:
            by_size[int(math.log(live, FAN_IN))].append(segment)
    return next((group[:FAN_IN] for group in by_size.values() if len(group) >= FAN_IN), [])
