"""What a IIIF image service offers, and the requests by which a part of its picture can be had.

Nothing here makes a request. `image_api.py` tries the offers in the order that is given here.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

from tgir.pictures.boxes import WHOLE, Box, inside
from tgir.settings import setting
from tgir.sources.iiif.image import IiifImage, whole_size
from tgir.sources.iiif.painting import dialect_of
from tgir.sources.iiif.values import MOST_SIZES, Node, nodes, number, several, size_of, sizes_of

# A server has its listed sizes ready, so one that is up to this much wider than needed is taken.
LISTED_MARGIN = 1.25
MOST_TILES = 4096

Size = tuple[int, int]


class ImageRequest(NamedTuple):
    """A request for one image."""

    spellings: tuple[tuple[str, str], ...]
    """The ways to write its region and size, the canonical first. A static site has only one."""
    holds: Box = WHOLE
    """The part of the whole picture that it shows, in normalised coordinates."""


class Offer(NamedTuple):
    """One way to get a part of a picture."""

    width: float
    """The resolution that it promises, as the width in pixels that the whole picture would have."""
    requests: list[ImageRequest]
    """One request, or one for each tile."""


class _TileLevel(NamedTuple):
    """The tiles of one level of a pyramid, which is `factor` times smaller than the picture."""

    factor: int
    tile_size: Size


@dataclass(frozen=True)
class ImageService:
    """What an image service can send, by its info.json and its manifest."""

    version: int
    level: int
    size: Size
    sizes: tuple[Size, ...]
    tile_levels: tuple[_TileLevel, ...]
    """The levels of its pyramid, the coarsest first."""
    features: frozenset[str]
    limits: tuple[float, float, float]
    """The greatest width, height and area that it will send, in pixels."""

    @classmethod
    def of(cls, image: IiifImage, info: Node) -> Self | None:
        """Read a service's info.json, and take from the manifest whatever that leaves out.

        Returns:
            The service, or None if neither states the picture's size.
        """
        if not (size := size_of(info) or image.stated_size):
            return None
        version, level = dialect_of(info)
        said = {k: v for part in nodes(info.get("profile")) for k, v in part.items()} | info
        width, height, area = (number(said.get(f"max{n}")) for n in ("Width", "Height", "Area"))
        features = [*several(said.get("supports")), *several(said.get("extraFeatures"))]
        return cls(
            version=version or image.version,
            level=image.level if level is None else level,
            size=size,
            sizes=sizes_of(info) or image.sizes,
            tile_levels=_tile_levels(info),
            features=frozenset(map(str, features)),
            limits=(width or math.inf, height or width or math.inf, area or math.inf),
        )

    def width_needed(self, part: Box, enough: int | None) -> int:
        """Return the width of the whole picture at which a part of it has all the pixels wanted.

        Args:
            part: The part, in normalised coordinates.
            enough: The pixels that its shorter side needs. Its longer side gets twice as many, if
                the picture has them. None asks for all.
        """
        return math.ceil(self.size[0] * self._scale_needed(part, enough))

    def offers(self, part: Box, enough: int | None) -> Iterator[Offer]:
        """Yield the ways to get a part: first those that are large enough, the cheapest first.

        Those that are too small follow, the largest first.
        """
        needed, too_small = self.width_needed(part, enough), []
        for offer in self._cheapest_first(part, self._scale_needed(part, enough)):
            if offer.width >= needed:
                yield offer
            else:
                too_small.append(offer)
        yield from sorted(too_small, key=lambda offer: -offer.width)

    def _cheapest_first(self, part: Box, scale: float) -> Iterator[Offer]:
        width, scales = self.size[0], self.level > 0 or "sizeByW" in self.features
        if part != WHOLE:
            if self.level > 0 or "regionByPx" in self.features:
                yield self._region(part, scale if scales else None)
            yield from self._tilings(part)
        across = self._width_for(self.size, scale)
        if scales:
            most = min(LISTED_MARGIN * across, width - 1)
            yield from (self._listed(size) for size in self.sizes if across <= size[0] <= most)
            if across < width:
                yield Offer(across, [ImageRequest((("full", f"{across},"),))])
        yield from map(self._listed, self.sizes)
        largest = ImageRequest((("full", whole_size(self.version)), ("full", "max")))
        yield Offer(self._width_for(self.size, 1), [largest])
        if part == WHOLE:
            yield from self._tilings(part)

    def _scale_needed(self, part: Box, enough: int | None) -> float:
        sides = (part[2] - part[0]) * self.size[0], (part[3] - part[1]) * self.size[1]
        return min(1, max(enough / min(sides), 2 * enough / max(sides))) if enough else 1

    def _width_for(self, size: Size, scale: float) -> int:
        """Return the width of `size` at this scale, or less if the service's limits demand it."""
        (width, height), (widest, tallest, area) = size, self.limits
        allowed = min(widest / width, tallest / height, math.sqrt(area / (width * height)))
        return max(1, min(math.ceil(width * scale), math.floor(width * min(1, allowed) + 1e-6)))

    def _in_pixels(self, part: Box) -> tuple[int, int, int, int]:
        """Return the edges of the whole pixels that a part touches."""
        x0, y0, x1, y1 = (round(edge, 3) for edge in inside(part, (0, 0, *self.size)))
        x, y = math.floor(x0), math.floor(y0)
        return x, y, max(x + 1, math.ceil(x1)), max(y + 1, math.ceil(y1))

    def _normalised(self, x: int, y: int, w: int, h: int) -> Box:
        width, height = self.size
        return x / width, y / height, (x + w) / width, (y + h) / height

    def _region(self, part: Box, scale: float | None) -> Offer:
        """Offer just the part, at a scale, or with None as large as the service will send it."""
        x, y, right, bottom = self._in_pixels(part)
        w, h = right - x, bottom - y
        across = self._width_for((w, h), scale or 1)
        size = f"{across}," if scale and across < w else whole_size(self.version)
        request = ImageRequest(((f"{x},{y},{w},{h}", size),), self._normalised(x, y, w, h))
        return Offer(math.ceil(self.size[0] * across / w), [request])

    def _listed(self, size: Size) -> Offer:
        return Offer(size[0], [ImageRequest(tuple(("full", s) for s in self._spelt(*size)))])

    def _spelt(self, width: int, height: int) -> list[str]:
        """Return both spellings of a size, with the canonical one of this API version first."""
        forms = [f"{width},{height}", f"{width},"]
        return forms if self.version >= 3 else forms[::-1]

    def _tilings(self, part: Box) -> Iterator[Offer]:
        """Offer the tiles that cover a part, at each level that is within the limits."""
        (width, height), (x0, y0, x1, y1) = self.size, self._in_pixels(part)
        for factor, (tile_width, tile_height) in self.tile_levels:
            across, down = tile_width * factor, tile_height * factor
            lefts, tops = range(x0 - x0 % across, x1, across), range(y0 - y0 % down, y1, down)
            pixels = min(len(lefts) * across, width) * min(len(tops) * down, height) / factor**2
            if len(lefts) * len(tops) <= MOST_TILES and pixels <= setting("max_megapixels") * 1e6:
                tiles = [
                    self._tile(x, y, min(across, width - x), min(down, height - y), factor)
                    for y, x in itertools.product(tops, lefts)
                ]
                yield Offer(math.ceil(width / factor), tiles)

    def _tile(self, x: int, y: int, w: int, h: int, factor: int) -> ImageRequest:
        """Return the request for a tile. The standard rounds its size up, and some sites down."""
        sizes = self._spelt(math.ceil(w / factor), math.ceil(h / factor))
        sizes += [whole_size(self.version)] if factor == 1 else []
        sizes += self._spelt(max(1, w // factor), max(1, h // factor))
        regions = ["full"] * ((w, h) == self.size) + [f"{x},{y},{w},{h}"]
        spellings = tuple((region, size) for size in sizes for region in regions)
        return ImageRequest(spellings, self._normalised(x, y, w, h))


def _tile_levels(info: Node) -> tuple[_TileLevel, ...]:
    """Return the levels of tiles that an info.json lists, the coarsest first."""
    of_version_1 = {
        "width": info.get("tile_width"),
        "height": info.get("tile_height"),
        "scaleFactors": info.get("scale_factors"),
    }
    sizes: dict[int, Size] = {}
    for tiles in nodes(info.get("tiles")) or [of_version_1]:
        if width := number(tiles.get("width")):
            for factor in filter(None, map(number, several(tiles.get("scaleFactors") or 1))):
                sizes.setdefault(factor, (width, number(tiles.get("height")) or width))
    return tuple(_TileLevel(*each) for each in sorted(sizes.items(), reverse=True)[:MOST_SIZES])
