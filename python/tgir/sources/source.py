"""Where an original is. All that lists, opens or stamps an original goes through here."""

import hashlib
import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from typing import BinaryIO, Self, cast

from tgir.sources.iiif.image import IiifImage
from tgir.sources.remote import objects
from tgir.sources.remote.address import Address, Place
from tgir.sources.remote.credentials import masked

# Where file servers and Windows keep previews and deleted files.
SYSTEM_FOLDERS = ("@eadir", "#recycle", "$recycle.bin", "system volume information")


@dataclass(frozen=True)
class Source:
    """A page of a file or object under a root, or a canvas of a IIIF collection.

    A picture that was given in memory has no root or path.
    """

    root: Place | None
    path: Path | str | None
    """Relative to `root`. It is text for an object, and for a canvas its name."""
    page: int = 0
    stamp: str | None = None
    """It changes with the original. While it stays the same, that is not read again."""
    fingerprint: str = ""
    """SHA-256 of the content."""
    iiif: IiifImage | None = None
    """What its manifest says, if it is a canvas."""

    def __str__(self) -> str:
        return masked(self.iiif.base or self.iiif.plain) if self.iiif else str(self.file)

    @classmethod
    def of(cls, file: str | os.PathLike[str], page: int = 0) -> Self:
        """A file whose root is its own folder."""
        return cls(Path(file).parent, Path(Path(file).name), page)

    @classmethod
    def listed(cls, root: Path) -> Iterator[Self]:
        """Yield the files under a folder that are not hidden.

        Folders that cannot be listed come last, as if they were files, so that they fail with a
        reason.
        """
        unreadable: list[OSError] = []
        linked: set[Path] = set()

        def worth_entering(folder: Path) -> bool:
            if is_hidden_folder(folder.name):
                return False
            if not folder.is_symlink():
                return True
            target = folder.resolve()
            known = target in linked or target.is_relative_to(root) or root.is_relative_to(target)
            linked.add(target)
            return not known

        for parent, folders, names in os.walk(root, onerror=unreadable.append, followlinks=True):
            folders[:] = [name for name in sorted(folders) if worth_entering(Path(parent, name))]
            inner = Path(parent).relative_to(root)
            yield from (cls(root, inner / name) for name in sorted(names) if name[0] != ".")
        yield from (cls(root, Path(error.filename).relative_to(root)) for error in unreadable)

    @property
    def file(self) -> Place | None:
        """Its whole path or address; for a canvas, its name."""
        if self.iiif:
            return Address(self.path)
        return self.root / self.path if self.root and self.path else None

    @property
    def is_remote(self) -> bool:
        """Whether it is an object or a canvas."""
        return isinstance(self.root, Address)

    @property
    def image(self) -> "Path | Source":
        """As a `Record` takes it."""
        return self if self.is_remote else Path(self.file or "")

    def open(self) -> BinaryIO:
        """A file, or a listed object for its headers. Raises OSError."""
        if isinstance(self.root, Address):
            return cast("BinaryIO", objects.Ranged(self.root, str(self.path), self.stamp or "0"))
        return Path(self.file or "").open("rb")

    def current_stamp(self) -> str:
        """Its size and times, with colons. Raises OSError unless it is a plain file.

        No server is asked, so that of a remote original changes only when it is indexed.
        """
        if self.is_remote:
            return f"remote:{self.fingerprint}"
        if not stat.S_ISREG((status := Path(self.file or "").stat()).st_mode):
            raise OSError("it is not a file, or is a folder that cannot be listed")
        # The change time catches a replacement that kept the size and modification time.
        return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"

    def is_there(self) -> bool:
        """Whether it can be stamped."""
        try:
            return bool(self.current_stamp())
        except OSError:
            return False

    def packed_path(self) -> bytes | None:
        """As an index stores it. A canvas's has all that is needed to fetch its picture."""
        if self.iiif:
            return f"{self.path}\n{self.iiif.packed()}".encode()
        return os.fsencode(self.path) if self.path else None

    @classmethod
    def unpacked(
        cls,
        root: Place | None,
        path: bytes | None,
        page: int = 0,
        stamp: str | None = None,
        fingerprint: str = "",
    ) -> Self:
        """The reverse of `packed_path`. Raises ValueError or TypeError if it is garbled."""
        if path is None:
            return cls(root, None, page, stamp, fingerprint)
        if b"\0" in path:
            raise ValueError(path)
        if not isinstance(root, Address):
            return cls(root, Path(os.fsdecode(path)), page, stamp, fingerprint)
        if not root.is_web:
            return cls(root, os.fsdecode(path), page, stamp, fingerprint)
        name, _, image = path.decode().rpartition("\n")
        return cls(root, name, page, stamp, fingerprint, IiifImage.unpacked(image))

    def sha256(self) -> str:
        """Of its content now. Raises OSError."""
        with self.open() as file:
            return hashlib.file_digest(cast("BufferedReader", file), "sha256").hexdigest()


def is_hidden_folder(name: str) -> bool:
    """Tell whether a folder of this name is passed over, on disk and in an object store."""
    return name.startswith(".") or name.lower() in SYSTEM_FOLDERS


def sha256_of(path: Path) -> str:
    """Of any file."""
    return Source.of(path).sha256()
