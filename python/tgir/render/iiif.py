"""Hits as a IIIF Presentation 3 manifest."""

import hashlib
import html
import json
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tgir.errors import InputError
from tgir.index import Index
from tgir.search.query import Hit
from tgir.sources.remote.credentials import masked
from tgir.store import StoredRecord

CONTEXT = "http://iiif.io/api/presentation/3/context.json"

Json = dict[str, Any]
Images = Callable[[StoredRecord], tuple[Json, Json | None]]
"""Gives a record's image resource, and its thumbnail's."""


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
    """A manifest to be published at `address`: a canvas for each hit, with its box annotated.

    Records from IIIF point at their own image service, unless its address holds a secret or
    `link_to_sources` is false. The others are left out, unless `local` says where they are served.
    It raises InputError if none is left, as IIIF has no empty manifest.
    """
    if not address.startswith(("http://", "https://")):
        raise InputError(f"A manifest's address starts with http:// or https://, not {address!r}.")
    records, canvases = index.get_many(hit.id for hit in hits), []
    for hit in hits:
        if (record := records.get(hit.id)) and (
            images := _remote if link_to_sources and _is_shareable(record) else local
        ):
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
    statement = {"requiredStatement": _entry("Credit", credit)} if credit else {}
    return {**manifest, **statement, "behavior": ["individuals"], "items": canvases}


def _is_shareable(record: StoredRecord) -> bool:
    """Whether it is from IIIF, at addresses that hold no login or signature."""
    origin = record.source.iiif
    return bool(origin and all(masked(url) == url for url in (origin.image, origin.service or "")))


def _remote(record: StoredRecord) -> tuple[Json, None]:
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
    width, height = record.size
    fields = [*record.metadata.items(), ("Id", record.id), ("Match", f"{hit.match}. {hit.why}")]
    canvas = {
        "id": name,
        "type": "Canvas",
        "label": {"none": [record.caption or record.id]},
        "width": width,
        "height": height,
        "metadata": [_entry(*field) for field in fields if field[1] not in (None, "", [])],
        "items": [_page(f"{name}/picture", "painting", image, name)],
    }
    if thumbnail:
        canvas["thumbnail"] = [thumbnail]
    if hit.box:
        x, y = (max(0, math.floor(edge)) for edge in hit.box[:2])
        right, bottom = min(width, math.ceil(hit.box[2])), min(height, math.ceil(hit.box[3]))
        note = {"type": "TextualBody", "format": "text/plain", "value": "The region that matched."}
        target = f"{name}#xywh={x},{y},{right - x},{bottom - y}"
        canvas["annotations"] = [_page(f"{name}/match", "commenting", note, target)]
    return canvas


def _page(name: str, motivation: str, body: Json, target: str) -> Json:
    annotation = {"id": f"{name}/1", "type": "Annotation", "motivation": motivation}
    items = [{**annotation, "body": body, "target": target}]
    return {"id": name, "type": "AnnotationPage", "items": items}


def _entry(label: str, value: object) -> Json:
    items = value if isinstance(value, list | tuple) else [value]
    return {"label": {"none": [label]}, "value": {"none": list(map(_as_text, items))}}


def _as_text(value: object) -> str:
    """Viewers read a value that looks like HTML as HTML, so that is given escaped."""
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, Mapping) else str(value)
    is_plain = "<" not in text and html.unescape(text) == text
    return text if is_plain else f"<span>{html.escape(text, quote=False)}</span>"
