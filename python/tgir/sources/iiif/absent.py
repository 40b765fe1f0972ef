"""The wording of indexed canvases whose pictures a run has not found.

Closing a record must never wait for its picture. So a canvas that its manifests still describe
takes their wording as usual. If one of them is down, or no longer describes it, some of its
wording is unknown. It then keeps what it has, and what was read can only close it.
"""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from tgir.catalogue.choices import CatalogueEntry, CatalogueReading
from tgir.errors import InputError
from tgir.sources.iiif.wording import DescriptiveProperties
from tgir.sources.record import Record
from tgir.sources.source import Source

if TYPE_CHECKING:
    from tgir.sources.iiif.manifests import Manifest, PicturelessCanvas

PicturelessListings = dict[str, list[tuple["Manifest", "PicturelessCanvas"]]]


def pictureless_listings(manifests: Sequence["Manifest"]) -> PicturelessListings:
    """Return, by a canvas's id, each manifest that lists it without a picture, and what it says."""
    listings: PicturelessListings = defaultdict(list)
    for manifest in manifests:
        for canvas in manifest.pictureless:
            listings[canvas.id].append((manifest, canvas))
    return dict(listings)


def records_of_absent_canvases(
    manifests: Sequence["Manifest"],
    reading: CatalogueReading,
    skipped_fields: Container[str],
    known: Mapping[str, Source],
) -> list[Record]:
    """Return what the manifests say of stored canvases that the collection has no picture for.

    Args:
        manifests: All that could be read in this run.
        reading: How the collection was read.
        skipped_fields: The folded names of the fields that are not to be stored.
        known: The sources of those canvases, by their records' ids.
    """
    listings, records = pictureless_listings(manifests), []
    # A manifest that is itself the root has an empty trail.
    by_address = {each.trail[-1] if each.trail else "": each for each in manifests}
    for id, source in known.items():
        if not source.iiif:
            continue
        holders = [by_address[step] for step in source.trail or [""] if step in by_address]
        same_id = listings.get(source.iiif.canvas, [])
        listed = [(each, canvas) for each, canvas in same_id if each in holders]
        # Manifests often reuse ids, so another's canvas counts only if it may show this picture.
        listed += [(each, c) for each, c in same_id if c.is_unseen and each not in holders]
        describing = {step for each, _ in listed for step in each.trail or [""]}
        rows = [canvas.wording.fields(each.wording, skipped_fields) for each, canvas in listed]
        rows += [
            DescriptiveProperties.of({}).fields(holder.wording, skipped_fields)
            for holder in holders
            if holder not in dict(listed)
        ]
        if not rows:
            continue
        entry = CatalogueEntry(reading, rows=rows, has_several_rows=len(rows) > 1)
        record = Record(id, source, root=source.root, entry=entry)
        is_described = describing >= set(source.trail or [""])
        if is_described and not any(canvas.is_reference for _, canvas in listed):
            manifest, canvas = listed[0]
            with suppress(InputError):  # Wording that is too long to store can still close it.
                caption = canvas.wording.caption(manifest.wording)
                record = replace(record, caption=caption, metadata=rows[0], author="catalogue")
        records.append(record)
    return records
