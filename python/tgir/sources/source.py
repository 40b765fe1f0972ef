"""The protocol through which every original is listed, stamped, stored and read.

A new kind of source is a subclass of `Source` in a file of its own, and a line in `kinds.py`. It
needs four methods: `owns`, `list_root`, `open` and `current_stamp`. The defaults of the others
suit any kind whose files can be opened without a network.
"""

import hashlib
import os
import threading
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Set
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, NamedTuple, Self, TypeVar, cast

from tgir.errors import ImageError, explain
from tgir.pictures.boxes import Box
from tgir.pictures.images import Original, Picture, check_file, own_orientation, read_file
from tgir.settings import current_settings, setting
from tgir.sources.iiif.image import IiifImage
from tgir.sources.remote.address import Place
from tgir.sources.remote.session import RequestSession
from tgir.sources.remote.stamps import version_in

# File servers and Windows keep previews and deleted files in these folders.
SYSTEM_FOLDERS = ("@eadir", "#recycle", "$recycle.bin", "system volume information")
# The pages of one file come in a row, so only the latest few files need to be remembered.
REMEMBERED_HASHES, REMEMBERED_DOWNLOADS = 8, 4

T = TypeVar("T")


@dataclass(frozen=True)
class Source(Original):
    """Where one picture's original is: a page of a file or object, or a IIIF canvas.

    Attributes:
        root: The folder or address that it was indexed from, or None if it came from memory.
        path: Its path inside `root`. For a canvas this is its id.
        page: Its frame in a file of several pages, counted from 0.
        stamp: A token that changes with the original, such as its size and times. While the
            token stays the same, the original is not read again.
        fingerprint: The SHA-256 of its content, or "" if that has not been read. If a sidecar
            turns the picture, a slash and its EXIF orientation follow.
        is_archived: Whether a listing has just shown it in an archive tier, such as S3 Glacier.
    """

    root: Place | None
    path: Path | str | None
    page: int = 0
    stamp: str | None = None
    fingerprint: str = ""
    is_archived: bool = field(default=False, compare=False, repr=False, kw_only=True)

    is_remote: ClassVar[bool] = False
    """Whether reading it takes a request to another machine."""
    has_files: ClassVar[bool] = True
    """Whether its root can be listed as a folder, so that ids are paths."""
    serves_small_copies: ClassVar[bool] = False
    """Whether a thumbnail can be had without decoding the full picture."""

    def __str__(self) -> str:
        return str(self.file)

    # What the kind knows of a whole root.

    @classmethod
    @abstractmethod
    def owns(cls, root: Place) -> bool:
        """Tell whether a root is of this kind, by its spelling alone, as it may be unmounted."""

    @classmethod
    @abstractmethod
    def list_root(cls, root: Place) -> Iterable[Self]:
        """Return a source for each file under a root that is not hidden, in a fixed order.

        Raises:
            OSError: The root cannot be listed.
        """

    @classmethod
    def why_unusable(cls, root: Place) -> str | None:
        """Return a clause that says what is wrong with a root, if that shows without a request."""
        return None

    @classmethod
    def subfolders(cls, folder: Place) -> list[str]:
        """Return the names of the folders directly inside one, or none if it cannot be listed."""
        return []

    @classmethod
    def maybe_unmounted(cls, absent: Iterable[Place], listed: Set[Place]) -> set[Place]:
        """Return the `absent` files that may still exist, though a listing gave only `listed`."""
        return set()

    @classmethod
    def read_bytes(cls, file: Place) -> bytes:
        """Read a whole file that the user has named, such as a catalogue. Raises OSError."""
        with cls(file.parent, file.name).open() as opened:
            return opened.read()

    # How one source is named and stored.

    @property
    def file(self) -> Place | None:
        """Its whole path or address, or None if it came from memory."""
        return self.root / self.path if self.root and self.path else None

    @property
    def image(self) -> "Path | Source":
        """The value that stands for it as a `Record`'s image."""
        return self

    @property
    def iiif(self) -> IiifImage | None:
        """What its manifest says of it, if it is a IIIF canvas."""
        return None

    @property
    def trail(self) -> tuple[str, ...]:
        """The documents below its root that list it. If one is unread, it must not be pruned."""
        return ()

    @property
    def is_too_small(self) -> bool:
        """Whether its server would only send fewer pixels than the networks take."""
        return False

    def packed_path(self) -> bytes | None:
        """Return the bytes that an index stores as its path."""
        return os.fsencode(self.path) if self.path else None

    @classmethod
    def unpacked(cls, root: Place, path: bytes, page: int, stamp: str | None, digest: str) -> Self:
        """Rebuild a source from what an index stored, where `digest` is its fingerprint.

        Raises:
            ValueError: The path is garbled. TypeError means the same.
        """
        return cls(root, os.fsdecode(path), page, stamp, digest)

    def with_indexed_size(self, size: tuple[int, int]) -> Self:
        """Return the source told its record's size, for a kind that cannot see that for itself."""
        return self

    # Whether it has changed.

    @abstractmethod
    def current_stamp(self) -> str:
        """Return its stamp as it is now, without a request. Raises OSError if it is gone."""

    def is_there(self) -> bool:
        """Tell whether the original exists, as far as that shows without a request."""
        try:
            return bool(self.current_stamp())
        except OSError:
            return False

    def is_unchanged(self, known: "Source") -> bool:
        """Tell from stamps alone, with no reading, whether it is still the stored `known`."""
        is_same_version = version_in(self.stamp) == version_in(known.stamp)
        return (
            bool(known.stamp and known.fingerprint) and is_same_version and self.file == known.file
        )

    def has_same_picture(self, other: "Source") -> bool:
        """Tell whether both had the same pixels when read. A file's pages share a fingerprint."""
        return (self.fingerprint, self.page) == (other.fingerprint, other.page)

    def look_up(self, known: "Source | None", context: "FetchContext") -> "Fetched":
        """Find its present stamp and fingerprint, reading it only if it may have changed.

        Args:
            known: What an index has stored under its record's id, if anything.
            context: What the pictures of this run share.

        Raises:
            ImageError: It cannot be read.
        """
        with naming_failures(self):
            stamped = replace(self, stamp=self.current_stamp())
            if known and stamped.is_unchanged(known):
                return Fetched(replace(stamped, fingerprint=known.fingerprint))
            return Fetched(replace(stamped, fingerprint=stamped.present_fingerprint()))

    def present_fingerprint(self) -> str:
        """Read it, and return the fingerprint that it has now. Raises OSError."""
        return self.sha256()

    def overriding(self, orientation: int) -> int:
        """Return the orientation that its sidecar states, or 0 if that is 0 or the file's own.

        Most sidecars only repeat the file's, and must not make it count as a new picture.
        """
        with suppress(ImageError):  # A damaged file fails later, when it is decoded.
            if orientation and orientation == own_orientation(self.open, str(self)):
                return 0
        return orientation

    def sha256(self) -> str:
        """Hash its content, once for all the pages that have this stamp. Raises OSError."""
        return _sha256(replace(self, page=0))

    # Reading it.

    @abstractmethod
    def open(self) -> BinaryIO:
        """Open its file, which must be able to seek. Raises OSError."""

    def prefetch(self, context: "FetchContext") -> "Fetched":
        """Download what decoding it will need, which by default is nothing. Raises ImageError."""
        return Fetched(self)

    def at_page(self, page: int) -> Self:
        """Return another page of the same file, or itself for page 0."""
        return replace(self, page=page) if page else self

    def read(self, enough: int | None, box: Box | None) -> Picture:
        """Decode its page, as `read_picture` does."""
        return read_file(self.open, str(self), page=self.page, enough=enough, box=box)

    def check(self, megapixels: float | None) -> None:
        """Check its header, as `check_picture` does."""
        check_file(self.open, str(self), page=self.page, megapixels=megapixels)


@dataclass(frozen=True)
class RemoteSource(Source):
    """The base of the kinds whose originals are on another machine.

    Indexing looks these up and downloads them on threads of their own, ahead of the decoders.
    """

    is_remote: ClassVar[bool] = True

    def current_stamp(self) -> str:
        """Return a stamp that changes only when it is indexed again, as no server is asked."""
        return f"remote:{self.fingerprint}"

    @abstractmethod
    def look_up(self, known: Source | None, context: "FetchContext") -> "Fetched":
        """Find its present stamp and fingerprint, downloading it only if it has changed."""

    def check(self, megapixels: float | None) -> None:
        """Download and decode it, as its header cannot be had alone."""
        limit = megapixels or setting("max_megapixels")
        with replace(current_settings(), max_megapixels=limit).applied():
            self.read(enough=64, box=None)


@dataclass(frozen=True)
class InMemory(Source):
    """The source of a picture that was given as bytes, an array or a PIL image.

    Only its fingerprint is kept, so it cannot be read again.
    """

    root: Place | None = None
    path: Path | str | None = None

    @classmethod
    def owns(cls, root: Place) -> bool:
        """Disown every root, as such a picture has none."""
        return False

    @classmethod
    def list_root(cls, root: Place) -> Iterable[Self]:
        """List nothing."""
        return ()

    def current_stamp(self) -> str:
        """Raise FileNotFoundError, as there is no file."""
        raise FileNotFoundError("it was added from memory")

    def open(self) -> BinaryIO:
        """Raise FileNotFoundError, as there is no file."""
        raise FileNotFoundError("it was added from memory")


class Fetched(NamedTuple):
    """A source with its present stamp and fingerprint, and any content that was downloaded."""

    source: Source
    decode: Callable[[], Picture] | None = None
    """Decodes the download, with no further request. None if nothing was downloaded."""


class FetchContext:
    """What the threads that fetch one run's pictures share.

    Attributes:
        session: The run's retry limits, and its memory of the hosts that are down.
        enough: How many pixels a side the pictures need, or None for all of them.
    """

    def __init__(self, session: RequestSession, enough: int | None) -> None:
        self.session, self.enough, self._lock = session, enough, threading.Lock()
        self._recent: Callable[..., Any] = lru_cache(REMEMBERED_DOWNLOADS)(
            lambda make, *arguments: make(*arguments)
        )

    def shared(self, make: Callable[..., T], *arguments: Hashable) -> T:
        """Return `make(*arguments)`, reusing a recent result, as the pages of one file should."""
        with self._lock:
            return cast("T", self._recent(make, *arguments))


@contextmanager
def naming_failures(source: Source) -> Iterator[None]:
    """Turn a failure to reach an original into an ImageError that names it."""
    try:
        yield
    except ImageError:
        raise
    except OSError as error:
        raise ImageError(f"Cannot read {source}: {explain(error)}.") from error


def turned(fingerprint: str, orientation: int) -> str:
    """Return a fingerprint with the orientation that a sidecar imposes, or with none for 0."""
    return fingerprint.partition("/")[0] + (f"/{orientation}" if orientation else "")


def orientation_in(fingerprint: str) -> int:
    """Return the orientation that `turned` has put into a fingerprint."""
    return int(fingerprint.partition("/")[2] or 0)


def is_hidden_folder(name: str) -> bool:
    """Tell whether a folder of this name is left out of every listing."""
    # In an object's key, "." and ".." are parts like any other, left there by a script's paths.
    return (name.startswith(".") and name not in (".", "..")) or name.lower() in SYSTEM_FOLDERS


def visible_paths(paths: Iterable[str]) -> list[str]:
    """Drop the hidden ones from a flat list of paths, and sort the rest folder by folder."""
    visible = []
    for path in paths:
        *folders, name = path.split("/")
        if name and not name.startswith(".") and not any(map(is_hidden_folder, folders)):
            visible.append((folders, path))
    return [path for _, path in sorted(visible)]


@lru_cache(maxsize=REMEMBERED_HASHES)
def _sha256(stamped: Source) -> str:
    with stamped.open() as file:
        return hashlib.file_digest(cast("Any", file), "sha256").hexdigest()
