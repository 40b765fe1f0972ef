"""A manifest's canvases."""

from dataclasses import dataclass, field, replace

from tgir.sources.iiif.documents import Document, fetch_document
from tgir.sources.iiif.image import IiifImage
from tgir.sources.iiif.painting import NoImageError, UnseenImageError, medium_of, painting_of
from tgir.sources.iiif.values import Node, address_of, are_all_nodes, kind_of, nodes
from tgir.sources.iiif.wording import DescriptiveProperties
from tgir.sources.remote.credentials import masked
from tgir.sources.remote.guard import NetworkZone
from tgir.sources.remote.session import RemoteError, RequestSession

MOST_LETTERS = 1 << 30
"""Of a manifest's wording, times the canvases that each get a copy."""


@dataclass(frozen=True)
class Canvas:
    """One that has a picture."""

    image: IiifImage
    wording: DescriptiveProperties
    passed_over: int


@dataclass
class Manifest:
    """What tgir keeps of a manifest."""

    wording: DescriptiveProperties
    canvases: list[Canvas] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)
    """The other canvases, with reasons."""
    unread: dict[str, str] = field(default_factory=dict)
    """The reason, for each linked page of annotations that could not be read."""
    is_incomplete: bool = False
    """Whether it may have pictures besides those in `canvases`."""


def read_manifest(
    document: Document, entry: Node, trail: tuple[str, ...], session: RequestSession
) -> Manifest:
    """Find the picture and wording of each canvas. A lone canvas is read as a manifest of one.

    Args:
        document: The manifest.
        entry: What its collection says of it.
        trail: The addresses through which it was found, which each canvas will store.
        session: For fetching the parts that it only links to.
    """
    node, url, zone = document
    is_lone = kind_of(node) == "canvas"
    listed = {key: entry[key] for key in ("label", "navDate") if key in entry}
    manifest = Manifest(DescriptiveProperties.of({} if is_lone else listed | node))
    canvases, is_whole = ([node], True) if is_lone else _canvases(document, session)
    if not is_whole:
        manifest.is_incomplete = True
        manifest.skipped.append((masked(url), "its list of canvases is misshapen"))
    if manifest.wording.letters() * len(canvases) > MOST_LETTERS:
        raise RemoteError(f"its canvases would hold over {MOST_LETTERS:,} characters")
    zones = [zone]

    def load(address: str) -> Node:
        try:
            page = fetch_document(address, zone, session)
        except RemoteError as error:
            if error.may_pass:
                raise
            manifest.unread[address] = str(error)
            raise UnseenImageError("it has no image, but only a link that cannot be read") from None
        zones.append(page.zone)
        return page.node

    for number, canvas in enumerate(canvases, 1):
        name = address_of(canvas, url) or f"{masked(url)}#canvas-{number}"
        try:
            painting = painting_of(canvas, name, url, load)
        except NoImageError as error:
            manifest.skipped.append((name, str(error)))
            manifest.is_incomplete |= isinstance(error, UnseenImageError)
            continue
        image = replace(painting.image, may_be_private=min(zones) > NetworkZone.PUBLIC, trail=trail)
        manifest.canvases.append(
            Canvas(image, DescriptiveProperties.of(canvas), painting.passed_over)
        )
    for sequence in nodes(node.get("mediaSequences")):  # IxIF, from before Presentation 3
        for element in nodes(sequence.get("elements")):
            reason = f"it is {medium_of(element)}, not a canvas"
            manifest.skipped.append((masked(address_of(element, url) or url), reason))
    return manifest


def _canvases(document: Document, session: RequestSession) -> tuple[list[Node], bool]:
    """Return a manifest's canvases, and whether its lists held nothing but canvases.

    A later sequence has the first one's canvases in another order, so none is fetched.
    """
    node, url, zone = document
    found = nodes(node.get("items"))
    is_whole = are_all_nodes(node.get("items")) and are_all_nodes(node.get("sequences"))
    seen: set[str] = set()
    for sequence in nodes(node.get("sequences")):
        if sequence.get("compatibilityHint") == "displayIfContentUnsupported":
            continue  # IxIF's placeholder
        if not seen and "canvases" not in sequence and (address := address_of(sequence, url)):
            sequence, _, onward = fetch_document(address, zone, session)
            if onward < zone:
                raise RemoteError("it is private, but takes its canvases from a public server")
        canvases = [(address_of(each, url), each) for each in nodes(sequence.get("canvases"))]
        found += [canvas for name, canvas in canvases if name not in seen]
        is_whole &= are_all_nodes(sequence.get("canvases"))
        seen.update(name for name, _ in canvases if name)
    return found, is_whole
