"""A manifest's canvases."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from tgir.io.iiif.documents import Document, fetch_document
from tgir.io.iiif.image import IiifImage
from tgir.io.iiif.painting import NoImageError, medium_of, painting_of
from tgir.io.iiif.values import Node, address_of, kind_of, nodes
from tgir.io.iiif.wording import Wording
from tgir.io.remote.credentials import masked
from tgir.io.remote.guard import Reach
from tgir.io.remote.visit import RemoteError, Visit

MOST_LETTERS = 1 << 30
"""Of a manifest's wording, times the canvases that each get a copy."""


@dataclass(frozen=True)
class Canvas:
    """One that has a picture."""

    image: IiifImage
    wording: Wording
    passed_over: int


@dataclass
class Manifest:
    """What tgir keeps of one."""

    wording: Wording
    canvases: list[Canvas] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)
    """The other canvases, with reasons."""


def read_manifest(
    document: Document, entry: Node, trail: tuple[str, ...], visit: Visit
) -> Manifest:
    """`entry` is what its collection says of it. A lone canvas is read as a manifest of one."""
    node, url, reach = document
    is_lone = kind_of(node) == "canvas"
    listed = {key: entry[key] for key in ("label", "navDate") if key in entry}
    manifest = Manifest(Wording.of({} if is_lone else listed | node))
    canvases = [node] if is_lone else list(_canvases(document, visit))
    if manifest.wording.letters() * len(canvases) > MOST_LETTERS:
        raise RemoteError(f"its canvases would hold over {MOST_LETTERS:,} characters")
    reaches = [reach]

    def load(address: str) -> Node:
        try:
            page = fetch_document(address, reach, visit)
        except RemoteError as error:
            if error.may_pass:
                raise
            raise NoImageError("it has no image, but only a link that cannot be read") from None
        reaches.append(page.reach)
        return page.node

    for number, canvas in enumerate(canvases, 1):
        name = address_of(canvas, url) or f"{masked(url)}#canvas-{number}"
        try:
            painting = painting_of(canvas, name, url, load)
        except NoImageError as error:
            manifest.skipped.append((name, str(error)))
            continue
        image = replace(painting.image, may_be_private=min(reaches) > Reach.PUBLIC, trail=trail)
        manifest.canvases.append(Canvas(image, Wording.of(canvas), painting.passed_over))
    for sequence in nodes(node.get("mediaSequences")):  # IxIF, from before Presentation 3
        for element in nodes(sequence.get("elements")):
            reason = f"it is {medium_of(element)}, not a canvas"
            manifest.skipped.append((masked(address_of(element, url) or url), reason))
    return manifest


def _canvases(document: Document, visit: Visit) -> Iterator[Node]:
    """A later sequence has the first one's canvases in another order, so none is fetched."""
    node, url, reach = document
    yield from nodes(node.get("items"))
    seen: set[str] = set()
    for sequence in nodes(node.get("sequences")):
        if sequence.get("compatibilityHint") == "displayIfContentUnsupported":
            continue  # IxIF's placeholder
        if not seen and "canvases" not in sequence and (address := address_of(sequence, url)):
            sequence, _, onward = fetch_document(address, reach, visit)
            if onward < reach:
                raise RemoteError("it is private, but takes its canvases from a public server")
        canvases = [(address_of(each, url), each) for each in nodes(sequence.get("canvases"))]
        yield from (canvas for name, canvas in canvases if name not in seen)
        seen.update(name for name, _ in canvases if name)
