"""Originals that are canvases of a IIIF manifest.

The modules that make requests need the extra `iiif`, so they are imported only when one is due.
An index of canvases can thus be opened and searched without it.
"""

import hashlib
import json
import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, BinaryIO, ClassVar, NamedTuple, Self

from tgir.errors import InputError
from tgir.pictures.boxes import WHOLE, Box, as_box
from tgir.pictures.images import Picture, size_of_box
from tgir.sources.iiif.image import IiifImage
from tgir.sources.remote.address import Address, Place
from tgir.sources.remote.credentials import masked
from tgir.sources.remote.guard import NetworkZone
from tgir.sources.remote.session import RequestSession
from tgir.sources.source import FetchContext, Fetched, RemoteSource, Source, naming_failures

if TYPE_CHECKING:
    from tgir.sources.iiif.image_api import Link, Rendition
    from tgir.sources.remote.web import WebResponse

MOST_CATALOGUE_BYTES = 1 << 30


class _Stamp(NamedTuple):
    """The parts of a canvas's stamp, which is stored as a JSON object with these keys."""

    of: str
    """Which picture its manifest named, and at what size."""
    url: str | None
    """The address that was fetched, or None if that was the plain image's. Of tiles it is one."""
    validators: dict[str, str]
    """The headers with which to ask the server whether the picture has changed."""
    until: int
    """The Unix time until which the server wishes not to be asked again."""
    zone: int | None = None
    """How far into a network `url` may lead. None in the stamps of earlier releases."""
    is_too_small: bool = False
    """Whether the picture came with fewer pixels than the networks take."""

    @classmethod
    def parse(cls, stamp: str | None) -> Self | None:
        """Return the parts of a stamp, or None if another kind of source made it."""
        try:
            return cls(**json.loads(stamp or ""))
        except (ValueError, TypeError):
            return None


@dataclass(frozen=True)
class IiifCanvas(RemoteSource):
    """A canvas, under the address of the manifest or collection that it was read from.

    Attributes:
        resource: What the manifest says of its picture, which is enough to fetch that again.
        indexed_size: Its record's size, in which boxes are given, if it comes from an index.
    """

    resource: IiifImage = field(kw_only=True)
    indexed_size: tuple[int, int] | None = field(default=None, compare=False, kw_only=True)

    has_files: ClassVar[bool] = False
    serves_small_copies: ClassVar[bool] = True

    def __str__(self) -> str:
        return masked(self.resource.base or self.resource.plain)

    @classmethod
    def owns(cls, root: Place) -> bool:
        """Tell whether the root is an http or https address."""
        return isinstance(root, Address) and root.is_web

    @classmethod
    def list_root(cls, root: Place) -> list[Self]:
        """Raise InputError, as canvases come with their wording from `read_iiif`."""
        raise InputError(f"{root} cannot be listed as a folder. For IIIF, use tgir.read_iiif.")

    @classmethod
    def read_bytes(cls, file: Place) -> bytes:
        """Download a file from a web address that the user has given."""
        from tgir.sources.remote import web

        response = web.get(str(file), NetworkZone.ANY, RequestSession(), MOST_CATALOGUE_BYTES)
        return response.content or b""

    @property
    def file(self) -> Address:
        """The canvas's id."""
        return Address(self.path)

    @property
    def iiif(self) -> IiifImage:
        """What its manifest says of it."""
        return self.resource

    @property
    def trail(self) -> tuple[str, ...]:
        """The addresses of the subcollections and manifests through which it was found."""
        return self.resource.trail

    @property
    def is_too_small(self) -> bool:
        """Whether its server would only send fewer pixels than the networks take."""
        return bool((stamp := _Stamp.parse(self.stamp)) and stamp.is_too_small)

    def packed_path(self) -> bytes:
        """Return its id and, on a second line, all that is needed to fetch its picture."""
        return f"{self.path}\n{self.resource.packed()}".encode()

    @classmethod
    def unpacked(cls, root: Place, path: bytes, page: int, stamp: str | None, digest: str) -> Self:
        """Rebuild a canvas from what `packed_path` gave."""
        name, _, packed = path.decode().rpartition("\n")
        return cls(root, name, page, stamp, digest, resource=IiifImage.unpacked(packed))

    def with_indexed_size(self, size: tuple[int, int]) -> Self:
        """Return the canvas with its record's size, so that a box can be fetched alone."""
        return replace(self, indexed_size=size)

    def is_unchanged(self, known: Source) -> bool:
        """Tell whether its manifest names the same picture, at the same size, as for `known`."""
        stamp = _Stamp.parse(known.stamp)
        return bool(known.fingerprint and stamp and stamp.of == self._version)

    def look_up(self, known: Source | None, context: FetchContext) -> Fetched:
        """Ask the server whether the picture of `known` has changed, and download it if so."""
        from tgir.sources.iiif.image_api import Link, fetch_image, revalidate

        known, at_hand = known or self, {}
        last = _Stamp.parse(known.stamp) if self.is_unchanged(known) else None
        with naming_failures(self):
            if last and not self._may_have_more_pixels(last):
                same = replace(self, stamp=known.stamp, fingerprint=known.fingerprint)
                if not last.validators or time.time() < last.until:
                    return Fetched(same)
                zone = self.resource.zone if last.zone is None else NetworkZone(last.zone)
                link = Link(last.url or self.resource.plain, min(zone, self.resource.zone))
                if response := revalidate(link, last.validators, context.session):
                    if response.content is None or self._hash([response]) == known.fingerprint:
                        return Fetched(replace(same, stamp=self._stamp(link, response)))
                    at_hand[link.url] = response
            sent = fetch_image(self.resource, context.session, context.enough, at_hand=at_hand)
        return Fetched(self._as_sent(sent), partial(self._decode, sent, context.enough, WHOLE))

    def open(self) -> BinaryIO:
        """Raise OSError, as a canvas is no file."""
        raise OSError("a canvas is not a file")

    def prefetch(self, context: FetchContext) -> Fetched:
        """Download the picture, with no more pixels than are enough."""
        sent = self._fetch(context.session, context.enough, WHOLE)
        source = self._as_sent(sent) if sent.is_too_small else self
        return Fetched(source, partial(self._decode, sent, context.enough, WHOLE))

    def read(self, enough: int | None, box: Box | None) -> Picture:
        """Download and decode the whole picture, at its full size if a box will be cut from it."""
        enough = enough if box is None else None
        picture = self._decode(self._fetch(RequestSession.brief(), enough, WHOLE), enough, WHOLE)
        return replace(picture, size=self.indexed_size or picture.size)

    def read_part(self, box: Box, enough: int | None) -> tuple[tuple[int, int], Picture]:
        """Return the picture's size and its part inside a box, asking the server for only that."""
        if not self.indexed_size:
            return super().read_part(box, enough)
        (width, height), (x0, y0, x1, y1) = self.indexed_size, as_box(box)
        size = size_of_box(box, self.indexed_size)
        focus = x0 / width, y0 / height, x1 / width, y1 / height
        part = self._decode(self._fetch(RequestSession.brief(), enough, focus), enough, focus)
        return self.indexed_size, replace(part, size=size)

    def _fetch(self, session: RequestSession, enough: int | None, focus: Box) -> "Rendition":
        from tgir.sources.iiif.image_api import fetch_image

        with naming_failures(self):
            return fetch_image(self.resource, session, enough, focus)

    def _decode(self, sent: "Rendition", enough: int | None, focus: Box) -> Picture:
        """Decode what the server sent, and cut from it the part `focus` of the canvas."""
        from tgir.sources.iiif.cutting import decoded_part

        with naming_failures(self):
            return decoded_part(self.resource, sent, str(self), enough, focus)

    def _may_have_more_pixels(self, last: _Stamp) -> bool:
        """Tell whether the last download may have been too small, so a larger one is sought.

        Earlier releases did not measure what came from a plain image or a service of level 0.
        """
        is_unmeasured = last.zone is None and not (last.url and self.resource.level)
        return last.is_too_small or (is_unmeasured and bool(self.resource.base))

    def _as_sent(self, sent: "Rendition") -> Self:
        """Return the canvas with the stamp and fingerprint of a download."""
        # One tile must stand for all, and those at the edges may show only a blank margin.
        middle = sent.pieces[len(sent.pieces) // 2]
        return replace(
            self,
            stamp=self._stamp(middle.link, middle.response, sent.is_too_small),
            fingerprint=self._hash(piece.response for piece in sent.pieces),
        )

    @property
    def _version(self) -> str:
        return f"{self.resource.digest} {self.resource.stated_size}"

    def _stamp(self, link: "Link", response: "WebResponse", is_too_small: bool = False) -> str:
        """Return the stamp that lets the next run ask `link` whether this response still holds."""
        stamp = _Stamp(
            of=self._version,
            url=None if link.url == self.resource.plain else link.url,
            validators=dict(response.validators),
            until=response.fresh_seconds and int(time.time()) + response.fresh_seconds,
            zone=link.zone,
            is_too_small=is_too_small,
        )
        return json.dumps(stamp._asdict(), separators=(",", ":"))

    def _hash(self, responses: Iterable["WebResponse"]) -> str:
        """Return the fingerprint of what was sent, and of how the canvas cuts and turns it."""
        digest = hashlib.sha256(b"".join(response.content or b"" for response in responses))
        if not self.resource.is_whole:
            digest.update(f"{self.resource.region}/{self.resource.rotation}".encode())
        return digest.hexdigest()
