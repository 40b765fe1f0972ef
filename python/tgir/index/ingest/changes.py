"""Working out what a record changes, and decoding its picture only if a network must see it."""

import copy
import hashlib
import os
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from tgir.describe.describer import Describer
from tgir.describe.pipeline import NetworkInputs
from tgir.errors import ImageError, InputError, explain
from tgir.index.ingest.wording import reworded
from tgir.index.results import Report
from tgir.pictures.images import check_picture, read_fetched, read_picture
from tgir.recipe import Recipe
from tgir.sources.record import Record
from tgir.sources.remote.fetching import Fetched, Fetcher
from tgir.sources.source import Source
from tgir.store import StoredRecord

SLOW_TO_HASH = 32 << 20


@dataclass(frozen=True)
class Change:
    """What becomes of one record."""

    before: StoredRecord | None
    after: StoredRecord
    inputs: NetworkInputs | None
    """None when the stored vectors still hold."""
    is_partial: bool = False
    """Only the columns that depend on the caption must be made again."""

    def count_in(self, report: Report) -> None:
        """A file that was only touched counts as unchanged."""
        if self.before is None:
            report.added += 1
            return
        source = replace(self.before.source, stamp=self.after.source.stamp)
        if replace(self.before, source=source) != self.after:
            report.updated += 1
        else:
            report.unchanged += 1


def require_record_object(record: object) -> Record:
    """For what a caller passes as one."""
    if not isinstance(record, Record):
        raise InputError(
            f"add and sync take tgir.Record objects, not {type(record).__name__}. "
            "For a folder, pass tgir.read_collection(folder)."
        )
    return record


def require_same_root(record: Record, stored: StoredRecord | None) -> None:
    """An id belongs to the folder that it came from."""
    if stored is None or stored.source.root is None or record.root is None:
        return
    if record.root != stored.source.root and str(record.image) != str(stored.source):
        raise InputError(
            f"{record.id!r} is already indexed from {stored.source.root}, and {record.root} would "
            "overwrite it. Give a second folder a --prefix. If this is the first one, moved, "
            "name its old place with --moved-from."
        )


def fetch(
    record: Record, stored: StoredRecord | None, fetcher: Fetcher, recipe: Recipe, defer: bool
) -> Fetched:
    """All the waiting that `assess` would do for a remote picture. Raises ImageError."""
    assert isinstance(record.image, Source)
    found = fetcher.look(replace(record.image, page=record.page), stored.source if stored else None)
    after, is_same_picture = _planned(record, stored, found.source, recipe)
    is_needed = not is_same_picture or (after.deferred and not defer)
    return fetcher.with_content(found.source) if is_needed and not found.content else found


def _planned(
    record: Record, stored: StoredRecord | None, source: Source, recipe: Recipe
) -> tuple[StoredRecord, bool]:
    """With whether the networks have seen the same picture."""
    was = stored and (stored.source.fingerprint, stored.source.page)
    is_same_picture = was == (source.fingerprint, source.page)
    after = replace(reworded(record, stored, recipe), source=source)
    if record.frame is not None:
        is_same_picture &= (record.frame or None) == after.stated_frame
        after = replace(after, stated_frame=record.frame or None)
    return after, is_same_picture


def assess(
    record: Record,
    stored: StoredRecord | None,
    describer: Describer,
    defer: bool,
    fetched: Fetched | None = None,
) -> Change:
    """A remote picture has been `fetched`. Raises ImageError if the picture cannot be read."""
    source = fetched.source if fetched else source_of(record, stored)
    after, is_same_picture = _planned(record, stored, source, describer.recipe)
    if is_same_picture and (defer or not after.deferred):
        return Change(stored, after, None)
    if fetched:
        picture = read_fetched(fetched, describer.largest_side)
    else:
        picture = read_picture(record.image, page=record.page, enough=describer.largest_side)
    if record.frame is None and stored and stored.size != picture.size:  # it was another scan's
        after = replace(after, stated_frame=None)
    inputs = describer.prepare(picture, describer.frame(picture, after.stated_frame))
    after = replace(after, size=picture.size, deferred=False, blank=inputs.is_blank)
    return Change(stored, after, inputs, is_same_picture)


def source_of(record: Record, stored: StoredRecord | None) -> Source:
    """Where a local picture is now. It is hashed only if it may have changed."""
    known = stored.source if stored else None
    if not isinstance(record.image, str | os.PathLike):
        return Source(None, None, record.page, None, _memory_fingerprint(record))
    given = Path(record.image)
    as_indexed = record.root or (known and known.file == given)
    file = given.absolute() if as_indexed else given.parent.resolve() / given.name
    known = known if known and known.file == file else None
    roots = (record.root, known and known.root, file.parent)
    root = next(root for root in roots if isinstance(root, Path) and file.is_relative_to(root))
    source = Source(root, file.relative_to(root), record.page)
    try:
        stamp = source.current_stamp()
        if known and known.stamp == stamp:
            return replace(source, stamp=stamp, fingerprint=known.fingerprint)
        if int(stamp.partition(":")[0]) > SLOW_TO_HASH:
            check_picture(file, page=record.page)
        return replace(
            source, stamp=stamp, fingerprint=_fingerprint(replace(source, page=0, stamp=stamp))
        )
    except (OSError, ValueError) as error:
        raise ImageError(f"Cannot read {file}: {explain(error)}.") from error


_fingerprint = lru_cache(maxsize=8)(Source.sha256)  # the pages of one file come in a row


def _memory_fingerprint(record: Record) -> str:
    if isinstance(record.image, bytes):
        return hashlib.sha256(record.image).hexdigest()
    image = read_picture(record.image).image
    return hashlib.sha256(f"{image.size}".encode() + image.tobytes()).hexdigest()


def is_mutable(record: Record) -> bool:
    """Whether the caller could change or close the picture after handing it over."""
    return isinstance(record.image, np.ndarray | Image.Image)


def detached(record: Record) -> Record:
    """A copy that the caller can no longer change, and that any working folder can find."""
    image, metadata = record.image, record.metadata
    if isinstance(image, str | os.PathLike):
        image = Path(image).absolute()
    elif is_mutable(record):
        image = copy.deepcopy(image)
    return replace(record, image=image, metadata=metadata and copy.deepcopy(dict(metadata)))
