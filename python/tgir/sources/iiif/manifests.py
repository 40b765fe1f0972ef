"""Reading one manifest: its wording, and the picture and wording of each canvas."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tgir.sources.iiif.documents import Document, fetch_document
from tgir.sources.iiif.image import IiifImage
from tgir.sources.iiif.painting import (
    NoImageError,
    UnseenImageError,
    is_reference,
    medium_of,
    painting_of,
)
from tgir.sources.iiif.values import Node, address_of, are_all_nodes, nodes, type_of
from tgir.sources.iiif.wording import DescriptiveProperties
from tgir.sources.remote.credentials import masked
from tgir.sources.remote.guard import NetworkZone
from tgir.sources.remote.session import RemoteError, RequestSession

MOST_LETTERS = 1 << 30
"""The limit on the length of a manifest's wording times its canvases, which each get a copy."""


class PaintedCanvas(NamedTuple):
    """A canvas whose picture was found."""

    image: IiifImage
    wording: DescriptiveProperties
    passed_over: int
    """How many other pictures, layers or media are on it."""


class PicturelessCanvas(NamedTuple):
    """A canvas whose picture was not found. It may still have a record from an earlier run."""

    id: str
    wording: DescriptiveProperties
    is_unseen: bool
    """Whether it may have a picture all the same, in a part that could not be read."""
    is_reference: bool
    """Whether the manifest only names it, so that it may have more wording elsewhere."""


@dataclass(eq=False)
class Manifest:
    """What tgir keeps of a manifest.

    Attributes:
        wording: What it says of itself, which all its canvases inherit.
        trail: The addresses through which it was found, ending in its own. Empty for the root.
        canvases: The canvases that have a picture.
        pictureless: The other canvases.
        skipped: The id of each part that gives no record, with the reason.
        unread: The reason, for each linked part that could not be read.
        is_incomplete: Whether it may have pictures besides those in `canvases`.
    """

    wording: DescriptiveProperties
    trail: tuple[str, ...]
    canvases: list[PaintedCanvas] = field(default_factory=list)
    pictureless: list[PicturelessCanvas] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)
    unread: dict[str, str] = field(default_factory=dict)
    is_incomplete: bool = False


class _LinkedParts:
    """Fetches the sequences and annotation pages that a manifest only links to.

    A failure is noted rather than raised, as the manifest's own wording must still be applied.
    """

    def __init__(self, manifest: Manifest, zone: NetworkZone, session: RequestSession) -> None:
        self._manifest, self._zone, self._session = manifest, zone, session
        self._is_server_down = False
        self.least_zone = zone
        """The zone of the most public document so far, beyond which no picture may lie."""

    def fetch(self, address: str) -> Document | None:
        """Return a linked document, or None if it cannot be read."""
        if self._is_server_down:  # Retrying for every canvas would hold the run up for hours.
            return None
        try:
            return fetch_document(address, self._zone, self._session)
        except RemoteError as error:
            self._manifest.unread[address] = str(error)
            self._manifest.is_incomplete = True
            self._is_server_down = error.may_pass
            return None

    def annotation_page(self, address: str) -> Node:
        """Return a linked page of annotations, or raise UnseenImageError."""
        if not (page := self.fetch(address)):
            raise UnseenImageError("it has no image, but only a link that cannot be read")
        self.least_zone = min(self.least_zone, page.zone)
        return page.node


def read_manifest(
    document: Document, entry: Node, trail: tuple[str, ...], session: RequestSession
) -> Manifest:
    """Find the picture and wording of each canvas. A lone canvas is read as a manifest of one.

    Args:
        document: The manifest.
        entry: What its collection says of it.
        trail: The addresses through which it was found, which each canvas will store.
        session: The run's session, for fetching the parts that the manifest only links to.

    Raises:
        RemoteError: The manifest is too large, or mixes private and public parts.
    """
    node, url, zone = document
    is_lone = type_of(node) == "canvas"
    listed = {key: entry[key] for key in ("label", "navDate") if key in entry}
    manifest = Manifest(DescriptiveProperties.of({} if is_lone else listed | node), trail)
    parts = _LinkedParts(manifest, zone, session)
    canvases, is_whole = ([node], True) if is_lone else _canvases(document, parts)
    if not is_whole:
        manifest.is_incomplete = True
        manifest.skipped.append((masked(url), "its list of canvases is misshapen"))
    if manifest.wording.letters() * len(canvases) > MOST_LETTERS:
        raise RemoteError(f"its canvases would hold over {MOST_LETTERS:,} characters")

    for number, canvas in enumerate(canvases, 1):
        name = address_of(canvas, url) or f"{masked(url)}#canvas-{number}"
        wording = DescriptiveProperties.of(canvas)
        try:
            painting = painting_of(canvas, name, url, parts.annotation_page)
        except NoImageError as error:
            is_unseen = isinstance(error, UnseenImageError)
            manifest.pictureless.append(
                PicturelessCanvas(name, wording, is_unseen, is_reference(canvas))
            )
            manifest.skipped.append((name, str(error)))
            manifest.is_incomplete |= is_unseen
            continue
        may_be_private = parts.least_zone > NetworkZone.PUBLIC
        image = replace(painting.image, may_be_private=may_be_private, trail=trail)
        manifest.canvases.append(PaintedCanvas(image, wording, painting.passed_over))
    for sequence in nodes(node.get("mediaSequences")):  # IxIF came before Presentation 3.
        for element in nodes(sequence.get("elements")):
            reason = f"it is {medium_of(element)}, not a canvas"
            manifest.skipped.append((masked(address_of(element, url) or url), reason))
    return manifest


def _canvases(document: Document, parts: _LinkedParts) -> tuple[list[Node], bool]:
    """Return a manifest's canvases, and whether its lists held nothing but canvases.

    A later sequence has the first one's canvases in another order, so none is fetched.
    """
    node, url, zone = document
    found = nodes(node.get("items"))
    is_whole = are_all_nodes(node.get("items")) and are_all_nodes(node.get("sequences"))
    seen: set[str] = set()
    for sequence in nodes(node.get("sequences")):
        if sequence.get("compatibilityHint") == "displayIfContentUnsupported":
            continue  # This is IxIF's placeholder.
        if not seen and "canvases" not in sequence and (address := address_of(sequence, url)):
            if not (linked := parts.fetch(address)):
                break
            if linked.zone < zone:
                raise RemoteError("it is private, but takes its canvases from a public server")
            sequence = linked.node
        canvases = [(address_of(each, url), each) for each in nodes(sequence.get("canvases"))]
        found += [canvas for name, canvas in canvases if name not in seen]
        is_whole &= are_all_nodes(sequence.get("canvases"))
        seen.update(name for name, _ in canvases if name)
    return found, is_whole
