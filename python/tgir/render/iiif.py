"""Writes hits as a IIIF Presentation 3 manifest."""

import hashlib
import html
import json
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tgir.errors import InputError
from tgir.index import Index
from tgir.search.results import Hit
from tgir.sources.remote.credentials import masked
from tgir.store import StoredRecord

CONTEXT = "http://iiif.io/api/presentation/3/context.json"

Json = dict[str, Any]
Images = Callable[[StoredRecord], tuple[Json, Json | None]]
"""A function that returns the IIIF image resources of a record's picture and of its thumbnail."""


def hits_manifest(
    index: Index,
    hits: Sequence[Hit],
    address: str,
    *,
    label: str = "Search results",
    credit: str = "",
    local: Images | None = None,
    link_to_sources: bool = True,
) -> Json:
    """Build a IIIF manifest with a canvas for each hit, on which its box is an annotation.

    A record that came from IIIF points at its own image service, unless that address holds a login
    or a signature. Any other record is left out, unless `local` says where it is served.

    Args:
        index: The index that was searched.
        hits: The hits, as `Index.search` returns them.
        address: The http or https address at which the manifest will be published.
        label: The manifest's title.
        credit: A credit line, which viewers must show.
        local: Takes a record, and returns the IIIF image resources of its picture and of its
            thumbnail. The second may be None.
        link_to_sources: If false, records that came from IIIF are treated like any other.

    Returns:
        The manifest, ready for `json.dumps`.

    Raises:
        InputError: The address is not a web address, or no hit can be shown. IIIF allows no empty
            manifest.
    """
    if not address.startswith(("http://", "https://")):
        raise InputError(f"A manifest's address starts with http:// or https://, not {address!r}.")
    records, canvases = index.get_many(hit.id for hit in hits), []
    for hit in hits:
        if not (record := records.get(hit.id)):
            continue
        if images := _source_images if link_to_sources and _is_shareable(record) else local:
            digest = hashlib.sha256(f"{address} {hit.id}".encode()).hexdigest()[:16]
            name = f"{address.partition('?')[0]}/canvas/{digest}"
            canvases.append(_canvas(name, hit, record, *images(record)))
    if not canvases:
        raise InputError(
            "No hit came from an open IIIF server, so a viewer could not reach any. Run "
            "`tgir serve`, and ask it for /iiif/search."
            if hits
            else "Nothing was found, and a manifest cannot be empty. Try another search."
        )
    manifest = {"@context": CONTEXT, "id": address, "type": "Manifest", "label": {"none": [label]}}
    statement = {"requiredStatement": _metadata_entry("Credit", credit)} if credit else {}
    return {**manifest, **statement, "behavior": ["individuals"], "items": canvases}


def _is_shareable(record: StoredRecord) -> bool:
    """Tell whether a record came from IIIF, at addresses that hold no login or signature."""
    origin = record.source.iiif
    return bool(origin and all(masked(url) == url for url in (origin.image, origin.service or "")))


def _source_images(record: StoredRecord) -> tuple[Json, None]:
    """Return the image resource at a IIIF record's own server, and None for its thumbnail."""
    origin = record.source.iiif
    assert origin
    image: Json = {"id": origin.image, "type": "Image"}
    if origin.service:
        # Services of the Image API's earlier versions keep their own spelling.
        mark = "" if origin.service_type == "ImageService3" else "@"
        service = {f"{mark}id": origin.service, f"{mark}type": origin.service_type}
        image["service"] = [service | ({"profile": origin.profile} if origin.profile else {})]
    return image, None


def _canvas(name: str, hit: Hit, record: StoredRecord, image: Json, thumbnail: Json | None) -> Json:
    """Build a hit's canvas, whose id is `name`, with its picture, metadata and matched region."""
    width, height = record.size
    fields = [*record.metadata.items(), ("Id", record.id), ("Match", f"{hit.match}. {hit.why}")]
    canvas = {
        "id": name,
        "type": "Canvas",
        "label": {"none": [record.caption or record.id]},
        "width": width,
        "height": height,
        "metadata": [_metadata_entry(*field) for field in fields if field[1] not in (None, "", [])],
        "items": [_annotation_page(f"{name}/picture", "painting", image, name)],
    }
    if thumbnail:
        canvas["thumbnail"] = [thumbnail]
    if hit.box:
        x, y = (max(0, math.floor(edge)) for edge in hit.box[:2])
        right, bottom = min(width, math.ceil(hit.box[2])), min(height, math.ceil(hit.box[3]))
        said = "Only the nearest region." if hit.match == "weak" else "The region that matched."
        note = {"type": "TextualBody", "format": "text/plain", "value": said}
        target = f"{name}#xywh={x},{y},{right - x},{bottom - y}"
        canvas["annotations"] = [_annotation_page(f"{name}/match", "commenting", note, target)]
    return canvas


def _annotation_page(name: str, motivation: str, body: Json, target: str) -> Json:
    """Build an annotation page, whose id is `name`, that attaches `body` to `target`."""
    annotation = {"id": f"{name}/1", "type": "Annotation", "motivation": motivation}
    items = [{**annotation, "body": body, "target": target}]
    return {"id": name, "type": "AnnotationPage", "items": items}


def _metadata_entry(label: str, value: object) -> Json:
    """Build a IIIF label and value pair. A list gives a value for each of its items."""
    items = value if isinstance(value, list | tuple) else [value]
    return {"label": {"none": [label]}, "value": {"none": list(map(_as_text, items))}}


def _as_text(value: object) -> str:
    """Format a value as text, escaped if a viewer would otherwise take it for HTML."""
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, Mapping) else str(value)
    is_plain = "<" not in text and html.unescape(text) == text
    return text if is_plain else f"<span>{html.escape(text, quote=False)}</span>"
