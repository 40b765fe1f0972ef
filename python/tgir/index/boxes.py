"""Where in a hit the query was found."""

from tgir.describe.columns import FRAME
from tgir.describe.patches import patch_shares
from tgir.io.frames import WHOLE
from tgir.io.images import Box, inside
from tgir.search.gallery import Gallery
from tgir.search.ranking import Ranking
from tgir.store import Snapshot, StoredRecord

# A whole picture gets a box only in a hit of which it clearly is a part.
LARGEST_PART, LEAST_SUPPORT = 0.6, 0.3
# Matches that agree on no place still pile up somewhere, and then win at the smallest size.
STRAY_AREA = 0.01


def frame_box(snapshot: Snapshot, position: int, record: StoredRecord) -> Box:
    """The photograph within the record's scan, in pixels."""
    has_frame = FRAME in snapshot.column_names
    shares = snapshot.read(FRAME, slice(position, position + 1))[0].tolist() if has_frame else WHOLE
    return inside(shares, (0, 0, *record.size))


def rounded(box: Box) -> Box:
    x0, y0, x1, y1 = (round(edge, 2) for edge in box)
    return x0, y0, x1, y1


def hit_box(
    gallery: Gallery, found: Ranking, rank: int, record: StoredRecord, is_region: bool
) -> Box | None:
    if found.patches is None and found.short_list is None:
        return None
    position = int(found.positions[rank])
    frame = frame_box(gallery.snapshot, position, record)
    if found.patches is not None:
        if rank >= len(found.patches):  # a blank page
            return None
        size = round(frame[2] - frame[0]), round(frame[3] - frame[1])
        shares = patch_shares(gallery.recipe.ranked_parts[0], int(found.patches[rank]), size)
        return rounded(inside(shares, frame))
    assert found.short_list
    placed = found.short_list.placement(position)
    if placed is None:
        return None
    is_supported = placed.support >= LEAST_SUPPORT
    if is_region:
        is_shown = is_supported or placed.area > STRAY_AREA
    else:
        is_shown = is_supported and placed.area <= LARGEST_PART
    return rounded(inside(placed.box, frame)) if is_shown else None
