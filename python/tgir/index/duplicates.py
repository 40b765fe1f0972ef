"""Groups of reprints, crops and rescans, turned from linked positions into records."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Literal

from tgir.cataloguing.duplicates import VERSION, Link, linked_groups
from tgir.index.results import Duplicate
from tgir.pictures.boxes import Box, area, inside, rounded
from tgir.progress import ProgressCallback
from tgir.search.gallery.cache import GalleryCache
from tgir.search.paging import frame_of, print_of
from tgir.search.request import Reading
from tgir.search.searcher import UNLOCKED_TRIES
from tgir.store import Filter, Store, StoredRecord


def duplicates(
    store: Store, galleries: GalleryCache, where: Filter, progress: ProgressCallback
) -> list[list[Duplicate]]:
    """Group the duplicates among the records that pass `where`. Doubtful pairs come last."""
    for _ in range(UNLOCKED_TRIES):
        if (groups := _groups(store.searching, store, galleries, where, progress)) is not None:
            return groups
    with store.searching() as reader:  # Commits wait now, but nearly all the work has been saved.
        return _groups(lambda: nullcontext(reader), store, galleries, where, progress) or []


def _groups(
    reading: Reading,
    store: Store,
    galleries: GalleryCache,
    where: Filter,
    progress: ProgressCallback,
) -> list[list[Duplicate]] | None:
    """Make one attempt at the groups. Return None if a member has gone or left the filter since."""
    with reading() as reader:
        keys = reader.keys_where(where) if where else reader.visible_keys()
        if reader.is_empty() or (keys is not None and not len(keys)):
            return []
        load_gallery = galleries.open(reader)
    snapshot = (gallery := load_gallery()).snapshot
    positions = snapshot.photographs(keys)
    saved = store.derived.duplicate_files(VERSION, is_whole=keys is None)
    groups = linked_groups(gallery, positions, saved, progress)
    members = sorted({at for links in groups for link in links for at in (link.copy, link.source)})
    wanted = snapshot.keys[members].tolist()
    with reading() as reader:
        by_key = reader.records(reader.keys_where(where, wanted) if where and wanted else wanted)
    if len(by_key) < len(set(wanted)):
        return None
    records = dict(zip(members, map(by_key.__getitem__, wanted), strict=True))
    frames = {at: frame_of(snapshot, at, record.size) for at, record in records.items()}
    prints = {at: print_of(snapshot, at, record) for at, record in records.items()}
    found = (_members(links, records, frames, prints) for links in groups)
    return sorted(found, key=lambda group: (group[1].kind == "possible", group[0].id))


def _members(
    links: Sequence[Link],
    records: Mapping[int, StoredRecord],
    frames: Mapping[int, Box],
    prints: Mapping[int, Box | None],
) -> list[Duplicate]:
    """List a group's records by walking its links, from the largest picture that is not a crop."""
    touching: Mapping[int, list[Link]] = defaultdict(list)
    for link in links:
        touching[link.copy].append(link)
        touching[link.source].append(link)
    crops = {link.copy for link in links if link.box}
    for _ in links:  # A copy of a crop is a crop too.
        ends = ({link.copy, link.source} for link in links if not link.box)
        if not (more := {at for pair in ends if pair & crops for at in pair} - crops):
            break
        crops |= more

    def precedence(at: int) -> tuple[bool, float, int]:
        return at not in crops, area(frames[at]), -at

    first = max(touching, key=precedence)
    members = {
        first: Duplicate(records[first].id, records[first].caption, "first", print=prints[first])
    }
    for at in (queue := [first]):
        for link in touching[at]:
            if (other := link.source if link.copy == at else link.copy) not in members:
                is_crop = link.box and link.copy == other
                members[other] = Duplicate(
                    records[other].id,
                    records[other].caption,
                    _kind(link, other),
                    records[at].id,
                    link.agreement,
                    rounded(inside(link.box, frames[at])) if link.box and is_crop else None,
                    link.alterations,
                    prints[other],
                )
                queue.append(other)
    # Both halves of a stereo card may be linked to a third picture.
    by_id: dict[str, Duplicate] = {}
    return [each for each in members.values() if by_id.setdefault(each.id, each) is each]


def _kind(link: Link, member: int) -> Literal["copy", "crop", "uncropped", "possible"]:
    if not link.is_sure:
        return "possible"
    return "copy" if not link.box else "crop" if link.copy == member else "uncropped"
