"""Reading the headers of listed files, for their pages, captions and orientations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from tgir.pictures.decoding import frames_in, has_its_pages_inside
from tgir.pictures.sidecars import orientation_in_sidecar
from tgir.pictures.suffixes import SUFFIXES
from tgir.pictures.xmp import MOST_PACKET_BYTES
from tgir.settings import setting
from tgir.sources.embedded_metadata import embedded_wording
from tgir.sources.remote import cache
from tgir.sources.remote.address import Place
from tgir.sources.remote.session import RemoteError, RequestSession
from tgir.sources.source import Source
from tgir.threads import BackgroundPool

MOST_QUEUED_READS = 1024
CACHE_VERSION = 2
"""Raise this when more is read from headers, so that cached ones are read again."""

EmbeddedWording = tuple[str | None, dict[str, Any] | None]
"""The caption and metadata that a file carries."""
Pages = Sequence[tuple[int, EmbeddedWording | None]]
"""The frame of each picture in a file, with its wording if that was wanted and could be read."""


class Headers(NamedTuple):
    """What reading an object and its sidecar has shown."""

    pages: Pages
    orientation: int
    """The EXIF orientation by which its sidecar overrides its own, or 0."""


class UncountedPagesError(Exception):
    """A file is damaged or its decoder is missing, so it may have more pages than it shows."""


Fault = RemoteError | UncountedPagesError
"""Why a file's headers are not known. Neither is cached, as the next run may do better."""


@dataclass(frozen=True)
class ListedFile:
    """A file or object that a listing has shown, and that has not been opened yet."""

    source: Source
    sidecar: Source | None
    """The XMP file beside it."""
    with_wording: bool
    """Whether its own caption is wanted, as it is when there is no catalogue."""

    @property
    def needs_reading(self) -> bool:
        """Whether it must be opened, because its name does not tell all that is wanted of it."""
        suffix = suffix_of(self.source)
        says_more = self.with_wording or self.sidecar is not None
        return has_its_pages_inside(suffix) or (says_more and suffix in SUFFIXES)

    def pages(self) -> Pages:
        """Return the frame of each picture in the file, with its wording if that is wanted.

        Raises:
            RemoteError: It is an object, and cannot be fetched.
            UncountedPagesError: It may have several pages, and cannot be opened.
        """
        file = self.source.file
        if (frames := pages_of(self.source)) is None:
            raise UncountedPagesError
        if not frames and isinstance(file, Path) and file.is_dir():
            frames = [0]  # A folder that could not be listed must fail with its reason.
        return [(frame, self._wording(frame) if self.with_wording else None) for frame in frames]

    def headers(self) -> Headers:
        """Return an object's pages, and how its sidecar turns them. Raises as `pages` does."""
        pages, stated = self.pages(), 0
        if pages and self.sidecar:
            with self.sidecar.open() as file:
                packet = file.read(MOST_PACKET_BYTES)
            path = PurePosixPath(self.source.path or "")
            stated = orientation_in_sidecar(packet, str(self.sidecar.path), path)
        return Headers(pages, self.source.overriding(stated))

    def _wording(self, frame: int) -> EmbeddedWording | None:
        """Return the wording that one page carries, or None if a local file cannot be read."""
        source, sidecar = replace(self.source, page=frame), self.sidecar
        if not source.is_there() or (sidecar and not sidecar.is_there()):
            return None
        try:
            return embedded_wording(source, sidecar)
        except RemoteError:
            raise
        except OSError:  # Its record then keeps its wording, and it fails as a picture.
            return None


def suffix_of(source: Source) -> str:
    """Return the suffix of a source's file name, in lower case and with its dot."""
    return PurePosixPath(source.path or "").suffix.lower()


def pages_of(source: Source) -> list[int] | None:
    """Return the frame of each picture in a file, or None if it could not be opened to count them.

    A file whose suffix promises a picture has at least one, which may then fail with a reason.

    Raises:
        RemoteError: It is an object, and cannot be fetched.
    """
    suffix = suffix_of(source)
    if not (has_its_pages_inside(suffix) and source.is_there()):
        return [0] if suffix in SUFFIXES else []
    try:
        with source.open() as file:
            return frames_in(file, suffix)
    except RemoteError:
        raise
    except Exception:  # Decoders raise nearly anything on damaged files.
        return None


class RemoteHeaders:
    """The headers of the objects under one root, cached for as long as the objects stay the same.

    Args:
        root: The folder in an object store.
        files: All its objects that need reading. The cache forgets any others.
    """

    def __init__(self, root: Place, files: Sequence[ListedFile]) -> None:
        self._root, self._cache_key = root, f"headers of {root}"
        stored = (cache.recall(self._cache_key) or {}) if files else {}
        self._stored_keys = set(stored)
        self._headers: dict[str, Headers] = {
            key: Headers(*stored[key]) for key in map(_key_of, files) if key in stored
        }

    def cached(self, file: ListedFile) -> Headers | None:
        """Return what an earlier run has read of this version of the object, if anything."""
        return self._headers.get(_key_of(file))

    def read(self, files: Sequence[ListedFile]) -> list[Headers | Fault]:
        """Return each object's headers or fault, and cache the headers, even if interrupted."""
        session, found = RequestSession(), list[Headers | Fault]()
        try:
            with BackgroundPool(setting("object_reads"), "tgir-headers") as pool:
                for start in range(0, len(files), MOST_QUEUED_READS):
                    some = files[start : start + MOST_QUEUED_READS]
                    found += pool.map(lambda file: self._read_one(file, session), some)
        finally:
            if (headers := dict(self._headers)).keys() != self._stored_keys:
                cache.keep(self._cache_key, headers)
        return found

    def _read_one(self, file: ListedFile, session: RequestSession) -> Headers | Fault:
        """Read and remember one object's headers, returning a fault rather than raising it."""
        try:
            with session.attempting(self._root):
                self._headers[_key_of(file)] = headers = file.headers()
        except (UncountedPagesError, RemoteError) as error:
            return error
        return headers


def _key_of(file: ListedFile) -> str:
    sidecar = file.sidecar and file.sidecar.stamp
    return f"{CACHE_VERSION} {file.source.stamp} {sidecar} {file.with_wording} {file.source.path}"
