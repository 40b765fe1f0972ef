"""Working out what a record changes, and decoding its picture only if a network must see it.

There are two steps, so that waiting for a server never holds up a decoder. `fetch` finds out
whether the original has changed, and downloads it if it is needed. `prepare_update` decodes it.
"""

import copy
import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from tgir.describe.describer import Describer
from tgir.describe.pipeline import NetworkInputs
from tgir.errors import InputError
from tgir.index.ingest.wording import reworded
from tgir.index.results import Report
from tgir.pictures.images import check_picture, read_picture
from tgir.pictures.prints import enlarged_for
from tgir.recipe import Recipe
from tgir.sources.local import LocalFile
from tgir.sources.record import Record
from tgir.sources.remote.session import RequestSession
from tgir.sources.source import FetchContext, Fetched, InMemory, Source
from tgir.store import StoredRecord


@dataclass(frozen=True)
class RecordUpdate:
    """What a run makes of one record.

    Attributes:
        before: The stored record, or None if the id is new.
        after: The record that is to be stored.
        inputs: Its scan and any prints, ready for the networks. None if the stored vectors hold.
        is_partial: Whether only the columns that depend on the caption must be made again.
    """

    before: StoredRecord | None
    after: StoredRecord
    inputs: Sequence[NetworkInputs] | None
    is_partial: bool = False

    def count_in(self, report: Report) -> None:
        """Count the record as added, updated or unchanged. A new stamp alone is no update."""
        if self.after.source.is_too_small:
            report.too_small.append(self.after.id)
        if self.before is None:
            report.added += 1
            return
        source = replace(self.before.source, stamp=self.after.source.stamp)
        if (
            replace(self.before, source=source) != self.after
            or self.before.prints != self.after.prints
        ):
            report.updated += 1
        else:
            report.unchanged += 1


def require_record_object(record: object) -> Record:
    """Return what a caller passed as a record, or raise InputError if it is something else."""
    if not isinstance(record, Record):
        raise InputError(
            f"add and sync take tgir.Record objects, not {type(record).__name__}. "
            "For a folder, pass tgir.read_collection(folder)."
        )
    return record


def require_same_root(record: Record, stored: StoredRecord | None) -> None:
    """Raise InputError if a record would overwrite one with its id from another folder."""
    if stored is None or stored.source.root is None or record.root is None:
        return
    if record.root != stored.source.root and str(record.image) != str(stored.source):
        raise InputError(
            f"{record.id!r} is already indexed from {stored.source.root}, and {record.root} would "
            "overwrite it. Give a second folder a --prefix. If this is the first one, moved, "
            "name its old place with --moved-from."
        )


def fetch(
    record: Record, stored: StoredRecord | None, context: FetchContext, recipe: Recipe, defer: bool
) -> Fetched:
    """Find a record's present source, and download its picture if the networks must see that.

    Args:
        record: The record that is being indexed.
        stored: What the index holds under its id.
        context: What the pictures of this run share.
        recipe: The index's recipe, which says whether a new caption needs new vectors.
        defer: Whether a new caption alone may wait for a later run to be described.

    Raises:
        ImageError: The original cannot be read.
    """
    found = _looked_up(record, stored, context)
    if found.decode or not found.source.is_remote:
        return found
    after, is_same_picture = _planned(record, stored, found.source, recipe)
    return found if _vectors_hold(after, is_same_picture, defer) else found.source.prefetch(context)


def prepare_update(
    record: Record, stored: StoredRecord | None, fetched: Fetched, describer: Describer, defer: bool
) -> RecordUpdate:
    """Work out what is to be stored for a record, and decode its picture if it needs new vectors.

    `fetched` is what `fetch` returned for the same arguments.

    Raises:
        ImageError: The picture cannot be decoded.
    """
    after, is_same_picture = _planned(record, stored, fetched.source, describer.recipe)
    if _vectors_hold(after, is_same_picture, defer):
        return RecordUpdate(stored, after, inputs=None)
    if fetched.decode:
        picture = fetched.decode()
    else:
        picture = read_picture(record.image, page=record.page, enough=describer.largest_side)
    if stored and stored.size != picture.size:  # Any earlier boxes were stated for another scan.
        after = replace(
            after, stated_frame=record.frame or None, has_stated_prints=bool(record.prints)
        )
    if not is_same_picture:
        # A stated frame says that the rest of the scan is not wanted.
        is_framed = after.stated_frame and not after.has_stated_prints
        after = replace(
            after, prints=() if is_framed else describer.prints(picture, after.stated_prints)
        )
    inputs = [describer.prepare(picture, describer.frame(picture, after.stated_picture))]
    if after.picture_count > 1:
        enough = describer.largest_side
        larger = enlarged_for(after.prints, picture, record.image, record.page, enough)
        frames = [describer.frame_of_print(larger, box) for box in after.prints]
        inputs += [describer.prepare(larger, frame) for frame in frames]
    after = replace(after, size=picture.size, deferred=False, blank=inputs[0].is_blank)
    return RecordUpdate(stored, after, inputs, is_partial=is_same_picture)


def foreseen_source(record: Record, stored: StoredRecord | None) -> Source:
    """Return the source that indexing would store, as nearly as a dry run can tell.

    Nothing is downloaded, and of a new file only the header is read.

    Raises:
        ImageError: The picture is on this machine, and indexing it would fail.
    """
    known = stored.source if stored else InMemory()
    if isinstance(source := record.image, Source) and source.is_remote:
        is_unchanged = source.is_unchanged(known)
        return replace(source, fingerprint=known.fingerprint if is_unchanged else "new")
    context = FetchContext(RequestSession(), enough=None)
    found = _looked_up(record, stored, context).source if stored else known
    if not stored or found.fingerprint != known.fingerprint:
        check_picture(record.image, page=record.page)
    return found


def is_mutable(record: Record) -> bool:
    """Tell whether the caller could change or close the picture after handing it over."""
    return isinstance(record.image, np.ndarray | Image.Image)


def detached(record: Record) -> Record:
    """Return a copy of a record that the caller can no longer change, with an absolute path."""
    image, metadata = record.image, record.metadata
    if isinstance(image, str | os.PathLike):
        image = Path(image).absolute()
    elif is_mutable(record):
        image = copy.deepcopy(image)
    return replace(record, image=image, metadata=metadata and copy.deepcopy(dict(metadata)))


def _looked_up(record: Record, stored: StoredRecord | None, context: FetchContext) -> Fetched:
    """Return a record's source with its present stamp and fingerprint."""
    image, known = record.image, stored.source if stored else None
    if isinstance(image, str | os.PathLike):
        image = _local_file(Path(image), record.root, known)
    if isinstance(image, Source):
        return replace(image, page=record.page).look_up(known, context)
    if not isinstance(image, bytes):
        pixels = read_picture(image).image
        image = f"{pixels.size}".encode() + pixels.tobytes()
    return Fetched(InMemory(page=record.page, fingerprint=hashlib.sha256(image).hexdigest()))


def _local_file(given: Path, root: object, known: Source | None) -> LocalFile:
    """Place a file under its record's root, or else the root that it had, or else its folder."""
    is_as_indexed = root or (known and known.file == given)
    file = given.absolute() if is_as_indexed else given.parent.resolve() / given.name
    roots = (root, known.root if known and known.file == file else None, file.parent)
    folder = next(each for each in roots if isinstance(each, Path) and file.is_relative_to(each))
    return LocalFile(folder, file.relative_to(folder))


def _planned(
    record: Record, stored: StoredRecord | None, source: Source, recipe: Recipe
) -> tuple[StoredRecord, bool]:
    """Return the record that is to be stored, and whether its vectors are of the same pixels."""
    is_same_picture = stored is not None and stored.source.has_same_picture(source)
    after = replace(reworded(record, stored, recipe), source=source)
    if record.frame is not None:
        is_same_picture &= (record.frame or None) == after.stated_frame
        after = replace(after, stated_frame=record.frame or None)
    if record.prints is not None and tuple(record.prints) != after.stated_prints:
        after = replace(after, prints=tuple(record.prints), has_stated_prints=bool(record.prints))
        is_same_picture = False
    return after, is_same_picture


def _vectors_hold(after: StoredRecord, is_same_picture: bool, defer: bool) -> bool:
    return is_same_picture and (defer or not after.deferred)
