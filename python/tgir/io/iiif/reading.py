"""A IIIF manifest or collection, as records."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tgir.errors import InputError
from tgir.io.collection import Collection, Skipped
from tgir.io.record import Record
from tgir.io.remote.address import Address, place_of
from tgir.io.remote.visit import RemoteError
from tgir.io.source import Source
from tgir.io.spelling import folded, id_spelling
from tgir.progress import ProgressCallback, silent

if TYPE_CHECKING:
    from tgir.io.iiif.manifests import Manifest


def read_iiif(
    url: str,
    *,
    prefix: str = "",
    skip_columns: str | Sequence[str] = (),
    progress: ProgressCallback = silent,
) -> Collection:
    """A record for each canvas of a manifest or collection, in Presentation 2 or 3.

    An id is `prefix` followed by the canvas's id. `skip_columns` names fields that are not to be
    stored. No picture is fetched until the records are indexed. The result's `skipped` and
    `unread` tell what gave no record, and why.
    """
    from tgir.io.iiif.walking import Walk  # it needs the extra

    root = place_of(url.strip()) if isinstance(url, str) else None
    if not (isinstance(root, Address) and root.is_web):
        raise InputError(
            "read_iiif takes the http or https address of a manifest or collection. For a folder "
            "or an object store, use read_collection."
        )
    try:
        (walk := Walk(root)).run(progress)
    except RemoteError as error:
        raise InputError(f"Cannot read {root}: {error}.") from None

    unwanted = set(map(folded, [skip_columns] if isinstance(skip_columns, str) else skip_columns))
    if unwanted and not walk.unread:
        _require_fields(unwanted, [manifest for _, manifest in walk.manifests])
    records: dict[str, Record] = {}
    shown: dict[str, str] = {}
    skipped, composite = [Skipped(*each) for each in walk.skipped], []
    for _, manifest in walk.manifests:
        skipped += [Skipped(*each) for each in manifest.skipped]
        for canvas in manifest.canvases:
            name, picture = id_spelling(canvas.image.canvas), canvas.image.digest
            if shown.setdefault(name, picture) != picture:  # two canvases have been given one id
                name += f"#{picture}"
            if name in records:
                skipped.append(Skipped(name, "it is listed again, and the first was used"))
                continue
            try:
                records[name] = Record(
                    prefix + name,
                    Source(root, name, iiif=canvas.image),
                    canvas.wording.caption(manifest.wording),
                    canvas.wording.fields(manifest.wording, unwanted),
                    root=root,
                    author="catalogue",
                )
            except InputError as error:
                walk.unread[prefix + name[:2000]] = str(error)
            composite += [name] * bool(canvas.passed_over)

    notes = [
        f"Canvases that hold several images or media ({len(composite):,}), such as {name}, are "
        "indexed by their largest or default image."
        for name in composite[:1]
    ]
    notes += [f"Links to what had been read already: {walk.repeats:,}."] * bool(walk.repeats)
    return Collection(
        root,
        list(records.values()),
        [],
        [],
        [],
        Counter(),
        notes=notes,
        skipped=skipped,
        unread=walk.unread,
        _doubtful=frozenset(walk.doubtful),
    )


def _require_fields(wanted: set[str], manifests: Sequence["Manifest"]) -> None:
    """A misspelt name would let a private field into the index."""
    wordings = [manifest.wording for manifest in manifests]
    wordings += [canvas.wording for manifest in manifests for canvas in manifest.canvases]
    held = {folded(name): name for wording in wordings for name in wording.names()}
    if unknown := wanted - held.keys():
        raise InputError(
            f"No manifest has a field {min(unknown)!r} to skip. "
            f"The fields are: {', '.join(held.values()) or 'none':.2000}."
        )
