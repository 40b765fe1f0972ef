"""Asking a IIIF image server for no more pixels than are needed, within what it offers.

The service's info.json says which sizes and regions it can send. From that comes a list of
requests, the cheapest first, and the plain image is the last resort.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from tgir.pictures.boxes import WHOLE, Box, inside
from tgir.sources.iiif.documents import ACCEPT, parsed
from tgir.sources.iiif.image import IiifImage, below, request
from tgir.sources.iiif.painting import dialect_of
from tgir.sources.iiif.values import Node, nodes, number, several, size_of, sizes_of
from tgir.sources.remote import web
from tgir.sources.remote.guard import NetworkZone
from tgir.sources.remote.session import RemoteError, RequestSession

MOST_INFO_BYTES, MOST_IMAGE_BYTES = 1 << 20, 256 << 20
# A server has its listed sizes ready, so one that is up to this much wider than needed is taken.
LISTED_MARGIN = 1.25
_PICTURES = "image/jpeg, image/*;q=0.8, */*;q=0.1"

Size = tuple[int, int]


@dataclass(frozen=True)
class Rendition:
    """What a server has sent of a picture."""

    response: web.WebResponse
    url: str
    """The address that was asked for, before any redirect."""
    full_size: Size | None
    """The size of the whole picture, if its service states that."""
    holds: Box = WHOLE
    """The part of the whole picture that it shows, in normalised coordinates."""


@dataclass(frozen=True)
class _ImageService:
    """What an image service can send, by its info.json and its manifest."""

    base: str
    version: int
    level: int
    size: Size | None
    sizes: tuple[Size, ...] = ()
    features: frozenset[str] = frozenset()
    limits: tuple[float, float, float] = (math.inf, math.inf, math.inf)
    """The greatest width, height and area that it will send, in pixels."""

    @classmethod
    def of(cls, image: IiifImage, info: Node) -> Self:
        """Read a service's info.json, and take from the manifest whatever that leaves out."""
        version, level = dialect_of(info)
        said = {k: v for part in nodes(info.get("profile")) for k, v in part.items()} | info
        width, height, area = (number(said.get(f"max{n}")) for n in ("Width", "Height", "Area"))
        features = [*several(said.get("supports")), *several(said.get("extraFeatures"))]
        return cls(
            base=image.base or "",
            version=version or image.version,
            level=image.level if level is None else level,
            size=size_of(info) or image.stated_size,
            sizes=sizes_of(info) or image.sizes,
            features=frozenset(map(str, features)),
            limits=(width or math.inf, height or width or math.inf, area or math.inf),
        )

    def requests(self, part: Box, enough: int | None) -> Iterator[tuple[str, Box]]:
        """Yield the addresses that would give `part`, the best first, each with what it shows.

        Args:
            part: The wanted part of the whole picture, in normalised coordinates.
            enough: The pixels that its shorter side needs, or None for all.
        """
        scales = self.level > 0 or "sizeByW" in self.features
        assert self.size
        width, height = self.size
        sides = (part[2] - part[0]) * width, (part[3] - part[1]) * height
        scale = min(1, max(enough / min(sides), 2 * enough / max(sides))) if enough else 1
        if part != WHOLE and (self.level > 0 or "regionByPx" in self.features):
            x0, y0, x1, y1 = (round(edge, 3) for edge in inside(part, (0, 0, width, height)))
            x, y = math.floor(x0), math.floor(y0)
            w, h = max(1, math.ceil(x1) - x), max(1, math.ceil(y1) - y)
            across = self._width_for((w, h), scale)
            size = f"{across}," if scales and across < w else None
            holds = x / width, y / height, (x + w) / width, (y + h) / height
            yield request(self.base, self.version, f"{x},{y},{w},{h}", size), holds
        across = self._width_for(self.size, scale)
        listed = next((size for size in self.sizes if size[0] >= across), None)
        if listed and (not scales or listed[0] <= min(LISTED_MARGIN * across, width - 1)):
            yield from self._listed(listed)
        if scales and across < width:
            yield request(self.base, self.version, size=f"{across},"), WHOLE
        yield request(self.base, self.version), WHOLE
        if self.sizes and not listed:
            yield from self._listed(self.sizes[-1])

    def _width_for(self, size: Size, scale: float) -> int:
        """Return the width of `size` at this scale, or less if the service's limits demand it."""
        (width, height), (widest, tallest, area) = size, self.limits
        allowed = min(widest / width, tallest / height, math.sqrt(area / (width * height)))
        return max(1, min(math.ceil(width * scale), math.floor(width * min(1, allowed) + 1e-6)))

    def _listed(self, size: Size) -> Iterator[tuple[str, Box]]:
        """Yield both spellings of a listed size, as a static server has only the canonical one."""
        forms = [f"{size[0]},{size[1]}", f"{size[0]},"]
        for form in forms if self.version >= 3 else reversed(forms):
            yield request(self.base, self.version, size=form), WHOLE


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

    Raises:
        RemoteError: No address gave a picture.
    """

    def rendition(url: str, holds: Box = WHOLE) -> Rendition:
        return Rendition((at_hand or {}).get(url) or _get(image, url, session), url, size, holds)

    size, requests = None, list[tuple[str, Box]]()
    try:
        if image.base and (offer := _ImageService.of(image, _info(image, session))).size:
            size = offer.size
            requests += offer.requests(part_of(image, size, focus), enough)
        for url, holds in requests:
            try:
                return rendition(url, holds)
            except RemoteError as error:
                if error.may_pass or (url == image.plain and url == requests[-1][0]):
                    raise
    except RemoteError:
        if image.plain.startswith(image.base or ""):  # Then it would fail in the same way.
            raise
    return rendition(image.plain)


def revalidate(
    image: IiifImage, url: str, validators: web.Validators, session: RequestSession
) -> web.WebResponse | None:
    """Ask whether the picture that `url` once gave has changed, by a conditional request.

    Returns:
        The response, which has no content if the picture is the same. None if the address no longer
            gives a picture.

    Raises:
        RemoteError: The request has failed in a way that may pass.
    """
    try:
        return _get(image, url, session, validators)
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


def _info(image: IiifImage, session: RequestSession) -> Node:
    """Fetch a service's info.json, or return {} if it has none.

    Manifests often misstate a picture's size, and seldom give the service's limits.
    """
    url = below(image.base or "", "info.json")
    try:
        content = web.get(url, _zone(image), session, MOST_INFO_BYTES, accept=ACCEPT).content
    except RemoteError as error:
        if error.may_pass:
            raise
        return {}
    with suppress(RemoteError):
        return parsed(content or b"")
    return {}


def _get(
    image: IiifImage, url: str, session: RequestSession, validators: web.Validators | None = None
) -> web.WebResponse:
    """Download a picture, and raise RemoteError if the server sends an error page in its place."""
    answer = web.get(url, _zone(image), session, MOST_IMAGE_BYTES, validators, _PICTURES)
    if (answer.content or b"")[:64].lstrip().startswith((b"<", b"{")):
        raise RemoteError("the server sends a web page or other text, not a picture")
    return answer


def _zone(image: IiifImage) -> NetworkZone:
    return NetworkZone.PRIVATE if image.may_be_private else NetworkZone.PUBLIC
