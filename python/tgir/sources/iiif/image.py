"""What a manifest says of a canvas's picture. It is all that is needed to fetch it again."""

import hashlib
import json
from dataclasses import dataclass, fields
from typing import Any, Self

from tgir.sources.remote.credentials import unsigned


@dataclass(frozen=True)
class IiifImage:
    """A viewer can be given `canvas`, `image`, `service`, `service_type` and `profile`."""

    canvas: str
    """Its id."""
    plain: str
    """The address of the whole picture as a file."""
    base: str | None = None
    """The id of the whole picture's image service."""
    version: int = 2
    level: int = 0
    """The service's Image API version and compliance level, as the manifest states them."""
    stated_size: tuple[int, int] | None = None
    sizes: tuple[tuple[int, int], ...] = ()
    """Those that the manifest lists for a service of level 0."""
    region: str = "full"
    rotation: int = 0
    """The part that the canvas shows, as the Image API writes it, and its clockwise turn."""
    may_be_private: bool = False
    """Whether it came from a private address, and so may be fetched from one."""
    trail: tuple[str, ...] = ()
    """The outermost nested collections through which it was found, and then its manifest."""

    @property
    def is_whole(self) -> bool:
        """Whether the canvas shows the picture uncut and unturned."""
        return self.region == "full" and not self.rotation

    @property
    def image(self) -> str:
        """The address of a plain image."""
        if self.is_whole or not (self.base and self.level):
            return self.plain
        return request(self.base, self.version, self.region, None, self.rotation)

    @property
    def service(self) -> str | None:
        """The image service's id, if there is one that shows just what the canvas does."""
        return self.base if self.is_whole else None

    @property
    def service_type(self) -> str | None:
        """Such as "ImageService2"."""
        return f"ImageService{self.version}" if self.service else None

    @property
    def profile(self) -> str | None:
        """Such as "level1"."""
        return f"level{self.level}" if self.service else None

    @property
    def digest(self) -> str:
        """The same for all canvases that show the same part of the same image."""
        facts = unsigned(self.base or self.plain), self.region, self.rotation
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]

    def packed(self) -> str:
        """As an index stores it."""
        values = ((f, getattr(self, f.name)) for f in fields(self))
        return json.dumps({f.name: v for f, v in values if v != f.default}, separators=(",", ":"))

    @classmethod
    def unpacked(cls, text: str) -> Self:
        """Raises ValueError or TypeError."""
        return cls(**{name: _frozen(value) for name, value in dict(json.loads(text)).items()})


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def request(
    base: str, version: int, region: str = "full", size: str | None = None, rotation: int = 0
) -> str:
    """An Image API address. With no size, it asks for the largest."""
    size = size or ("max" if version >= 3 else "full")
    return below(base, f"{region}/{size}/{rotation}/{'native' if version == 1 else 'default'}.jpg")


def below(base: str, path: str) -> str:
    """Some servers have the image's path in the query, as IIPImage's ?IIIF= does."""
    start, mark, query = base.partition("?")
    if mark and "/" not in query and not query.lower().startswith("iiif="):
        return f"{start.rstrip('/')}/{path}?{query}"
    return f"{base.rstrip('/')}/{path}"
