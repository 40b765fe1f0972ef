"""Bringing the vectors of reworded records up to date from their stored regions.

No original is read, and no image network runs, so this also works while the originals are away.
"""

from collections.abc import Sequence
from dataclasses import replace

from tgir.describe.region_guidance import RegionGuide
from tgir.progress import Progress, ProgressCallback
from tgir.store import Writer
from tgir.store.rows import captions_by_picture

RECORDS_PER_COMMIT = 256


def guide_again(
    writer: Writer, guide: RegionGuide, ids: Sequence[str], progress: ProgressCallback
) -> int:
    """Guide the deferred records among these by their present captions, and count them."""
    count = 0
    for start in range(0, len(ids), RECORDS_PER_COMMIT):
        block = ids[start : start + RECORDS_PER_COMMIT]
        captions = [record.caption for record in writer.records_by_id(block).values()]
        # Others may edit while the text network runs. It remembers the captions for the call below.
        with writer.paused():
            guide.encode(captions)
            progress(Progress("Reading captions", start + len(block), len(ids)))
        if records := [each for each in writer.records_by_id(block).values() if each.deferred]:
            stored, captions = writer.present_columns(records), captions_by_picture(records)
            columns = stored | guide.columns(stored.__getitem__, captions, guide.encode(captions))
            writer.put([replace(each, deferred=False) for each in records], columns)
        count += len(records)
    return count
