"""Fetching a canvas's picture with no more pixels than are needed, and no fewer if they exist.

The service's info.json says what it offers: any size, listed sizes, regions or tiles. Servers often
refuse what they offer, or send less than was asked for. So the offers are tried in turn, and what
comes is measured, until one has enough pixels. The plain image is the last resort.
"""

import io
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from tgir.pictures.boxes import WHOLE, Box, inside
from tgir.pictures.decoding import open_scan
from tgir.settings import setting
from tgir.sources.iiif.documents import ACCEPT, Document, parsed
from tgir.sources.iiif.image import IiifImage, below, request
from tgir.sources.iiif.service import ImageRequest, ImageService, Offer, Size
from tgir.sources.iiif.values import address_of, size_of
from tgir.sources.remote import web
from tgir.sources.remote.guard import NetworkZone
from tgir.sources.remote.session import RemoteError, RequestSession
from tgir.threads import BackgroundPool

MOST_INFO_BYTES, MOST_IMAGE_BYTES = 1 << 20, 256 << 20
# Servers round sizes in their own ways, so this share of a width counts as all of it.
NEARLY = 0.98
# One size may overtax a server that still has tiles. A second failure shows that it is down.
MOST_TRANSIENT_FAILURES = 2
_PICTURES = "image/jpeg, image/*;q=0.8, */*;q=0.1"


class Link(NamedTuple):
    """An address, with the zone into which the document that gave it may lead."""

    url: str
    zone: NetworkZone


class Piece(NamedTuple):
    """One image that a server has sent."""

    response: web.WebResponse
    link: Link
    """What was asked for, before any redirect."""
    holds: Box
    """The part of the whole picture that it shows, in normalised coordinates."""
    size: Size
    """The image's width and height, which are 0 if its header cannot be read."""


@dataclass(frozen=True)
class Rendition:
    """What a server has sent of a picture."""

    pieces: Sequence[Piece]
    """One image, or tiles of one scale, row by row."""
    full_size: Size | None
    """The size of the whole picture, if its service states that."""
    is_too_small: bool = False
    """Whether its shorter side has fewer pixels than are enough, though the picture has more."""

    @property
    def holds(self) -> Box:
        """The part of the whole picture that the pieces show, in normalised coordinates."""
        return (*self.pieces[0].holds[:2], *self.pieces[-1].holds[2:])

    @property
    def resolution(self) -> tuple[float, float]:
        """The width and height that the whole picture would have, at the scale that was sent."""
        (width, height), (left, top, right, bottom) = self.pieces[0].size, self.pieces[0].holds
        return width / (right - left), height / (bottom - top)

    def shorter_side(self, part: Box) -> float:
        """Return its pixels along the shorter side of a part, given in normalised coordinates."""
        (width, height), (x0, y0, x1, y1) = self.resolution, part
        return min((x1 - x0) * width, (y1 - y0) * height)


def fetch_image(
    image: IiifImage,
    session: RequestSession,
    enough: int | None,
    focus: Box = WHOLE,
    at_hand: Mapping[str, web.WebResponse] | None = None,
) -> Rendition:
    """Download a canvas's picture from its image service, or else as the plain image.

    Args:
        image: What the manifest says of the picture.
        session: The run's retry limits.
        enough: The pixels that the shorter side of `focus` needs. Its longer side gets twice as
            many, if the picture has them. None asks for all.
        focus: The wanted part of what the canvas shows, in normalised coordinates.
        at_hand: Responses that have just been received, by address, and are not asked for again.

    Returns:
        The first rendition that has the pixels wanted, or failing that the largest.

    Raises:
        RemoteError: No address gave a picture, or only one that is too small while the service is
            down.
    """
    return _Search(image, session, enough, focus, at_hand or {}).run()


def revalidate(
    link: Link, validators: web.Validators, session: RequestSession
) -> web.WebResponse | None:
    """Ask whether the picture that a link once gave has changed, by a conditional request.

    Returns:
        The response, which has no content if the picture is the same. None if the address no longer
            gives a picture.

    Raises:
        RemoteError: The request has failed in a way that may pass.
    """
    try:
        return _get(link, session, validators)
    except RemoteError as error:
        if error.may_pass:
            raise
        return None


def part_of(image: IiifImage, size: Size, focus: Box = WHOLE) -> Box:
    """Return where a part of the canvas lies in the whole, unturned picture of this `size`.

    Both `focus` and the result are in normalised coordinates.

    Raises:
        RemoteError: The manifest's region lies outside the picture.
    """
    (width, height), (x0, y0, x1, y1) = size, focus
    for _ in range(image.rotation // 90):
        x0, y0, x1, y1 = y0, 1 - x1, y1, 1 - x0
    x, y, w, h = 0.0, 0.0, 1.0, 1.0
    if image.region == "square":
        w, h = min(size) / width, min(size) / height
        x, y = (1 - w) / 2, (1 - h) / 2
    elif image.region != "full":
        across, down = (100, 100) if image.region.startswith("pct:") else size
        x, y, w, h = map(float, image.region.removeprefix("pct:").split(","))
        x, y, w, h = x / across, y / down, w / across, h / down
    if not (x < 1 and y < 1 and w and h):
        raise RemoteError(f"the manifest's region {image.region} lies outside the picture")
    return inside((x0, y0, x1, y1), (x, y, min(1, x + w), min(1, y + h)))


class _Search:
    """One search among a picture's addresses for a rendition that is large enough.

    The arguments are those of `fetch_image`.
    """

    def __init__(
        self,
        image: IiifImage,
        session: RequestSession,
        enough: int | None,
        focus: Box,
        at_hand: Mapping[str, web.WebResponse],
    ) -> None:
        self._image, self._session, self._enough, self._focus = image, session, enough, focus
        self._at_hand, self._zone = at_hand, image.zone
        self._service: ImageService | None = None
        self._best: Rendition | None = None
        self._errors: dict[str, RemoteError] = {}
        """Why each address that has failed did so. None is asked for twice."""
        self._outage: RemoteError | None = None
        """A failure that may pass, of the service at the address that the manifest gives."""

    def run(self) -> Rendition:
        """Try the service's offers and then the plain image, until one is large enough."""
        image = self._image
        info = self._info()
        if info and (service := ImageService.of(image, info.node)):
            self._service = service
            self._try_offers(service, info)
        # Without a size, no offer can be worked out, but every service has the full picture.
        unsized = [request(image.base, image.version)] if image.base and not self._service else []
        for url in dict.fromkeys([image.plain, *unsized]):
            is_down = self._outage and url.startswith(image.base or "")
            is_in_hand = self._best and self._best.pieces[0].link.url == url
            if not (self._has_enough() or is_down or is_in_hand):
                with suppress(RemoteError):
                    self._keep([self._piece([Link(url, self._zone)], WHOLE)])
        if self._best is None:
            raise self._outage or self._errors[image.plain]
        is_too_small = self._is_too_small(self._best, size_of(info.node) if info else None)
        if is_too_small and self._outage:
            raise self._outage
        return replace(self._best, is_too_small=is_too_small)

    def _info(self) -> Document | None:
        """Fetch the service's info.json, which counts as empty if it is missing or is no JSON.

        Manifests often misstate a picture's size, and seldom give the service's limits.

        Returns:
            The document, or None if there is no service or that is down.
        """
        if not self._image.base:
            return None
        url = below(self._image.base, "info.json")
        try:
            answer = web.get(url, self._zone, self._session, MOST_INFO_BYTES, accept=ACCEPT)
            return Document(parsed(answer.content or b""), answer.url, answer.zone)
        except RemoteError as error:
            if not error.may_pass:
                return Document({}, url, self._zone)
            self._outage = error
            return None

    def _try_offers(self, service: ImageService, info: Document) -> None:
        """Try each offer at the manifest's address for the service, and then at the service's id.

        The manifest's comes first because many an id is a placeholder, or a name behind a proxy.
        The id is a link in the info.json, so it leads no further into a network than that lay.
        """
        named = self._image.base or ""
        own = address_of(info.node, info.url).removesuffix("/info.json").rstrip("/")
        bases = [Link(named, self._zone)]
        if own not in ("", named):
            bases.append(Link(own, info.zone))
        failures = Counter[Link]()
        for offer in service.offers(part_of(self._image, service.size, self._focus), self._enough):
            for base in bases:
                is_no_gain = self._best and self._best.resolution[0] >= NEARLY * offer.width
                if is_no_gain or failures[base] >= MOST_TRANSIENT_FAILURES:
                    continue
                try:
                    self._keep(self._pieces(offer, base, service.version))
                except RemoteError as error:
                    failures[base] += error.may_pass
                    if error.may_pass and base.url == named:
                        self._outage = error
                if self._has_enough():
                    return

    def _pieces(self, offer: Offer, base: Link, version: int) -> list[Piece]:
        """Download an offer's image, or all its tiles. Raises RemoteError if any is missing."""

        def links(wanted: ImageRequest) -> list[Link]:
            return [Link(request(base.url, version, *each), base.zone) for each in wanted.spellings]

        # The first tile goes alone, to show whether the others are there and how they are spelt.
        first, *others = offer.requests
        pieces = [self._piece(links(first), first.holds)]
        spelling = links(first).index(pieces[0].link)

        def tile(wanted: ImageRequest) -> Piece:
            spelt = links(wanted)
            return self._piece([spelt[spelling], *spelt], wanted.holds)

        held = 0
        with BackgroundPool(setting("connections"), "tgir-tiles") as pool:
            for piece in pool.map(tile, others):
                pieces.append(piece)
                if (held := held + len(piece.response.content or b"")) > MOST_IMAGE_BYTES:
                    raise RemoteError(f"its tiles are over {MOST_IMAGE_BYTES >> 20:,} MiB")
        return pieces

    def _piece(self, links: Sequence[Link], holds: Box) -> Piece:
        """Download the first of these links that gives an image, or raise RemoteError."""
        for link in links:
            if link.url not in self._errors:
                try:
                    response = self._at_hand.get(link.url) or _get(link, self._session)
                    return Piece(response, link, holds, _size_in(response.content or b""))
                except RemoteError as error:
                    self._errors[link.url] = error
                    if error.may_pass:
                        raise
        raise self._errors[links[0].url]

    def _keep(self, pieces: Sequence[Piece]) -> None:
        """Keep what was sent if it is the largest so far."""
        sent = Rendition(pieces, self._service.size if self._service else None)
        if self._best is None or max(sent.resolution) > max(self._best.resolution):
            self._best = sent

    def _has_enough(self) -> bool:
        """Tell whether the best rendition so far ends the search."""
        if not (self._best and min(self._best.resolution)):
            return False
        if not self._service:
            return self._shorter_side(self._best) >= (self._enough or math.inf)
        part = part_of(self._image, self._service.size, self._focus)
        return self._best.resolution[0] >= NEARLY * self._service.width_needed(part, self._enough)

    def _is_too_small(self, sent: Rendition, size_by_service: Size | None) -> bool:
        """Tell whether a rendition has too few pixels, though the picture is said to be larger."""
        image = self._image
        by_manifest: Sequence[float] = (*(image.stated_size or ()), *(image.canvas_size or ()))
        if image.base and not sent.pieces[0].link.url.startswith(image.base):
            by_manifest = [math.inf]  # Beside a service, the plain image is often a thumbnail.
        longest = max(size_by_service or by_manifest, default=0)
        is_reduced = 0 < max(sent.resolution) < NEARLY * longest - 1
        return is_reduced and self._shorter_side(sent) < NEARLY * (self._enough or 0)

    def _shorter_side(self, sent: Rendition) -> float:
        """Return how many pixels a rendition has along the shorter side of the wanted part."""
        full = sent.full_size or sent.pieces[0].size
        return sent.shorter_side(part_of(self._image, full, self._focus))


def _get(
    link: Link, session: RequestSession, validators: web.Validators | None = None
) -> web.WebResponse:
    """Download a picture, and raise RemoteError if the server sends an error page in its place."""
    answer = web.get(link.url, link.zone, session, MOST_IMAGE_BYTES, validators, _PICTURES)
    if (answer.content or b"")[:64].lstrip().startswith((b"<", b"{")):
        raise RemoteError("the server sends a web page or other text, not a picture")
    return answer


def _size_in(content: bytes) -> Size:
    """Return the size in a picture's header, or zeros if it is damaged. Decoding will say how."""
    with suppress(Exception):
        scan = open_scan(io.BytesIO(content), 0, setting("max_megapixels"))
        width, height = scan.square_size
        return (height, width) if scan.orientation in (5, 6, 7, 8) else (width, height)
    return 0, 0
