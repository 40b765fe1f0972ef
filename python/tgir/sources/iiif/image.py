"""What a manifest says of a canvas's picture, which is all that is needed to fetch it again."""

import hashlib
import json
from dataclasses import dataclass, field, fields
from typing import Any, Self

from tgir.sources.remote.credentials import unsigned
from tgir.sources.remote.guard import NetworkZone


@dataclass(frozen=True)
class IiifImage:
    """The picture of a canvas, as a record's `source.iiif` gives it.

    A viewer can be given `canvas`, `image`, `service`, `service_type` and `profile`.

    Attributes:
        canvas: The canvas's id.
        plain: The address of the whole picture as a file.
        base: The id of the whole picture's image service, if it has one.
        version: The service's Image API version, as the manifest states it.
        level: The service's compliance level, as the manifest states it.
        stated_size: The whole picture's width and height, as the manifest states them.
        sizes: The sizes that the manifest lists for a service of level 0.
        region: The part that the canvas shows, as the Image API writes it.
        rotation: The clockwise turn with which the canvas shows it, in degrees.
        may_be_private: Whether it came from a private address, and so may be fetched from one.
        trail: The outermost nested collections through which it was found, and then its manifest.
        canvas_size: The width and height of the canvas, if the picture fills that. It shows that a
            plain image is only a thumbnail. An index does not store it.
    """

    canvas: str
    plain: str
    base: str | None = None
    version: int = 2
    level: int = 0
    stated_size: tuple[int, int] | None = None
    sizes: tuple[tuple[int, int], ...] = ()
    region: str = "full"
    rotation: int = 0
    may_be_private: bool = False
    trail: tuple[str, ...] = ()
    canvas_size: tuple[int, int] | None = field(default=None, compare=False)

    @property
    def is_whole(self) -> bool:
        """Whether the canvas shows the picture uncut and unturned."""
        return self.region == "full" and not self.rotation

    @property
    def zone(self) -> NetworkZone:
        """How far into a network its addresses may lead."""
        return NetworkZone.PRIVATE if self.may_be_private else NetworkZone.PUBLIC

    @property
    def image(self) -> str:
        """The address of a plain image, cut and turned as on the canvas if the service can."""
        if self.is_whole or not (self.base and self.level):
            return self.plain
        return request(self.base, self.version, self.region, None, self.rotation)

    @property
    def service(self) -> str | None:
        """The image service's id, if there is one that shows just what the canvas does."""
        return self.base if self.is_whole else None

    @property
    def service_type(self) -> str | None:
        """The type of `service`, such as "ImageService2", or None if there is none."""
        return f"ImageService{self.version}" if self.service else None

    @property
    def profile(self) -> str | None:
        """The compliance level of `service`, such as "level1", or None if there is none."""
        return f"level{self.level}" if self.service else None

    @property
    def digest(self) -> str:
        """A hash that is the same for all canvases that show the same part of the same image."""
        facts = unsigned(self.base or self.plain), self.region, self.rotation
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]

    def packed(self) -> str:
        """Return the JSON that an index stores, which has the fields that are not at default."""
        values = ((f, getattr(self, f.name)) for f in fields(self) if f.compare)
        return json.dumps({f.name: v for f, v in values if v != f.default}, separators=(",", ":"))

    @classmethod
    def unpacked(cls, text: str) -> Self:
        """Rebuild it from what `packed` gave. Raises ValueError or TypeError if garbled."""
        return cls(**{name: _frozen(value) for name, value in dict(json.loads(text)).items()})


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def request(
    base: str, version: int, region: str = "full", size: str | None = None, rotation: int = 0
) -> str:
    """Return the Image API address of a JPEG from the service `base`, by default its largest."""
    size = size or whole_size(version)
    return below(base, f"{region}/{size}/{rotation}/{'native' if version == 1 else 'default'}.jpg")


def whole_size(version: int) -> str:
    """Return the word by which a version of the Image API asks for a region at its largest."""
    return "max" if version >= 3 else "full"


def below(base: str, path: str) -> str:
    """Return the address of `path` under an image service, keeping the service's query.

    Some servers have the image's path in the query, as IIPImage's ?IIIF= does.
    """
    start, mark, query = base.partition("?")
    if mark and "/" not in query and not query.lower().startswith("iiif="):
        return f"{start.rstrip('/')}/{path}?{query}"
    return f"{base.rstrip('/')}/{path}"
