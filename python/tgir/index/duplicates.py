"""Groups of reprints, crops and rescans, as records."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from tgir.index.results import Duplicate
from tgir.io.boxes import Box, area, inside, rounded
from tgir.progress import ProgressCallback
from tgir.search.duplicates import Link, linked_groups
from tgir.search.gallery.cache import GalleryCache
from tgir.search.pipeline import frame_of
from tgir.store import Filter, Store, StoredRecord


def duplicates(
    store: Store, galleries: GalleryCache, where: Filter, progress: ProgressCallback
) -> list[list[Duplicate]]:
    """Among the records that pass `where`."""
    with store.reading() as reader:
        by_key = reader.records(reader.keys_where(where)) if where else reader.all_records()
        if not by_key:
            return []
        load_gallery = galleries.open(reader)
    gallery = load_gallery()
    positions = gallery.snapshot.positions(np.array(keys := sorted(by_key)))
    records = {at: by_key[key] for at, key in zip(positions.tolist(), keys, strict=True)}
    frames = {at: frame_of(gallery.snapshot, at, record.size) for at, record in records.items()}
    groups = linked_groups(gallery, positions, progress)
    return sorted((_members(links, records, frames) for links in groups), key=lambda g: g[0].id)


def _members(
    links: Sequence[Link], records: Mapping[int, StoredRecord], frames: Mapping[int, Box]
) -> list[Duplicate]:
    """Walks the tree from the picture with the most pixels, among those that are no crop."""
    touching: Mapping[int, list[Link]] = defaultdict(list)
    for link in links:
        touching[link.copy].append(link)
        touching[link.source].append(link)
    crops = {link.copy for link in links if link.box}
    for _ in links:  # a copy of a crop is a crop too
        ends = ({link.copy, link.source} for link in links if not link.box)
        if not (more := {at for pair in ends if pair & crops for at in pair} - crops):
            break
        crops |= more

    def precedence(at: int) -> tuple[bool, float, int]:
        return at not in crops, area(frames[at]), -at

    first = max(touching, key=precedence)
    members = {first: Duplicate(records[first].id, records[first].caption, "first")}
    for at in (queue := [first]):
        for link in touching[at]:
            if (other := link.source if link.copy == at else link.copy) not in members:
                is_crop = link.box and link.copy == other
                members[other] = Duplicate(
                    records[other].id,
                    records[other].caption,
                    "crop" if is_crop else "uncropped" if link.box else "copy",
                    records[at].id,
                    link.agreement,
                    rounded(inside(link.box, frames[at])) if link.box and is_crop else None,
                )
                queue.append(other)
    return list(members.values())
