"""Reading a IIIF manifest or collection into records, one for each canvas that has a picture."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from tgir.catalogue.choices import (
    CatalogueEntry,
    CatalogueReading,
    ChosenColumns,
    TableColumns,
    column_names,
    disputes_over,
)
from tgir.catalogue.roles import ROLES, Roles, named_roles
from tgir.errors import InputError
from tgir.progress import ProgressCallback, silent
from tgir.sources.collection import Collection, Findings, Holdings, Skipped
from tgir.sources.iiif.absent import pictureless_listings, records_of_absent_canvases
from tgir.sources.iiif.canvas import IiifCanvas
from tgir.sources.record import Record
from tgir.sources.remote.address import Address, place_of
from tgir.sources.remote.session import RemoteError
from tgir.text.spelling import folded, id_spelling

if TYPE_CHECKING:
    from tgir.sources.iiif.manifests import Manifest, PaintedCanvas
    from tgir.sources.iiif.walking import CollectionWalk

_ROLES = [role for role in ROLES if role not in ("file", "title", "parent")]


def read_iiif(
    url: str,
    *,
    prefix: str = "",
    columns: Mapping[str, str | Sequence[str]] | None = None,
    skip_columns: str | Sequence[str] | None = None,
    progress: ProgressCallback = silent,
) -> Collection:
    """Make a record for each canvas of a manifest or collection, in Presentation 2 or 3.

    No picture is fetched until the records are indexed.

    Args:
        url: The address of the manifest or collection.
        prefix: What an id has before the canvas's id.
        columns: The fields that have a role, as in `{"date": "Datierung"}`. The other roles are
            proposed from the fields' names. An index remembers what was named.
        skip_columns: The fields that are not to be stored. By default, an index skips those that
            it skipped before.
        progress: A function that is told how many documents have been read.

    Returns:
        The records. Its `skipped` and `unread` tell what gave no record, and why.

    Raises:
        InputError: The address cannot be read, or no manifest has a field that was named.
    """
    from tgir.sources.iiif.walking import CollectionWalk  # It needs the extra.

    root = place_of(url.strip()) if isinstance(url, str) else None
    if not (isinstance(root, Address) and IiifCanvas.owns(root)):
        raise InputError(
            "read_iiif takes the http or https address of a manifest or collection. For a folder "
            "or an object store, use read_collection."
        )
    named = named_roles(columns or {})
    if unsuited := named.keys() - set(_ROLES):
        raise InputError(
            f"A manifest says itself what a canvas's {min(unsuited)} is. "
            f"Name fields only for: {', '.join(_ROLES)}."
        )
    if skip_columns is not None:
        named["skipped"] = column_names(skip_columns)
    walk = CollectionWalk(root)
    try:
        walk.run(progress)
    except RemoteError as error:
        raise InputError(f"Cannot read {root}: {error}.") from None

    read = partial(_findings, root, walk, prefix, named)
    return Collection(root, read, read(None))


def _findings(
    root: Address,
    walk: "CollectionWalk",
    prefix: str,
    named: Roles,
    held: Holdings | None,
) -> Findings:
    """Make the records, by the roles and skipped fields that are `named` or else were before."""
    stored = held.columns if held else ChosenColumns()
    roles = {"skipped": (), **stored.for_table(()), **named}
    unwanted = set(map(folded, roles["skipped"]))
    manifests = walk.manifests
    if not walk.unread:
        for role in dict.fromkeys([*named, "skipped"]):
            _require_fields(role, roles[role], manifests)
    # The index proposes the roles that nobody has named, as each field first comes to it.
    reading = CatalogueReading(
        tables=[TableColumns(header=(), roles=roles)],
        unnamed_roles=frozenset(["skipped", *_ROLES]).difference(named),
    )

    records, unread, composite, disagreements = [], dict(walk.unread), [], []
    doubtful = set(walk.doubtful)
    skipped = [Skipped(*each) for each in walk.skipped]
    skipped += [Skipped(*each) for manifest in manifests for each in manifest.skipped]
    pictureless = pictureless_listings(manifests)
    for name, listings in _listings(manifests).items():
        (manifest, canvas), *others = listings
        rows = [each.wording.fields(holder.wording, unwanted) for holder, each in listings]
        # A manifest in which its picture could not be found can close it all the same.
        rows += [
            each.wording.fields(holder.wording, unwanted)
            for holder, each in pictureless.get(canvas.image.canvas, ())
            if each.is_unseen
        ]
        # The record depends on every manifest that lists it. The first one's trail comes last.
        steps = dict.fromkeys(step for _, each in listings for step in reversed(each.image.trail))
        image = replace(canvas.image, trail=tuple(reversed(steps))) if others else canvas.image
        try:
            records.append(
                Record(
                    prefix + name,
                    IiifCanvas(root, name, resource=image),
                    canvas.wording.caption(manifest.wording),
                    rows[0],
                    root=root,
                    author="catalogue",
                    entry=CatalogueEntry(reading, rows=rows, has_several_rows=len(rows) > 1),
                )
            )
        except InputError as error:
            unread[prefix + name[:2000]] = str(error)
            doubtful.add(image.trail[-1] if image.trail else root)
        skipped += [Skipped(name, "it is listed again, and the first was used")] * len(others)
        if len(rows) > 1 and (disputed := disputes_over(rows[0], rows)):
            disagreements.append(f"{name} (listed {len(rows)} times: {', '.join(disputed)})")
        if canvas.passed_over:
            composite.append(name)

    notes = [
        f"Canvases that hold several images or media ({len(composite):,}), such as {name}, are "
        "indexed by their largest or default image."
        for name in composite[:1]
    ]
    if walk.repeats:
        notes.append(f"Links to what had been read already: {walk.repeats:,}.")
    return Findings(
        records,
        disagreements=disagreements,
        notes=notes,
        skipped=skipped,
        unread=unread,
        reading=reading,
        doubtful=frozenset(doubtful),
        records_for=partial(records_of_absent_canvases, manifests, reading, unwanted),
    )


def _listings(
    manifests: Sequence["Manifest"],
) -> dict[str, list[tuple["Manifest", "PaintedCanvas"]]]:
    """Return, by each canvas's name, every place where it is listed."""
    listings: dict[str, list[tuple[Manifest, PaintedCanvas]]] = defaultdict(list)
    shown: dict[str, str] = {}
    for manifest in manifests:
        for canvas in manifest.canvases:
            name, picture = id_spelling(canvas.image.canvas), canvas.image.digest
            if shown.setdefault(name, picture) != picture:  # Two canvases have been given one id.
                name += f"#{picture}"
            listings[name].append((manifest, canvas))
    return listings


def _require_fields(role: str, names: Iterable[str], manifests: Sequence["Manifest"]) -> None:
    """Refuse a field that is nowhere. A slip or a new name would let a skipped one be stored."""
    if not (wanted := set(map(folded, names))):
        return
    wordings = [manifest.wording for manifest in manifests]
    wordings += [canvas.wording for manifest in manifests for canvas in manifest.canvases]
    held = {folded(name): name for wording in wordings for name in wording.names()}
    if unknown := wanted - held.keys():
        advice = f"for the {role}. Name the right one with --column {role}=NAME"
        if role == "skipped":
            advice = "to skip. Name the right one with --skip-column, or give '' to skip none"
        raise InputError(
            f"No manifest has a field {min(unknown)!r} {advice}. "
            f"The fields are: {', '.join(held.values()) or 'none':.2000}."
        )
