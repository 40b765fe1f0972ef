"""Originals that are files in a folder on this machine."""

import os
import stat
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

from tgir.pictures.boxes import Box
from tgir.pictures.images import Picture, read_picture
from tgir.pictures.sidecars import orientation_beside
from tgir.sources.remote.address import Place
from tgir.sources.source import Source, is_hidden_folder, turned

# A file over this size has its header checked first, so that one which is refused is not hashed.
SLOW_TO_HASH_BYTES = 32 << 20


@dataclass(frozen=True)
class LocalFile(Source):
    """A page of a file on a disk or a mounted share."""

    @classmethod
    def of(cls, file: str | os.PathLike[str], page: int = 0) -> Self:
        """Make the source of a file, with its own folder as the root."""
        return cls(Path(file).parent, Path(Path(file).name), page)

    @classmethod
    def owns(cls, root: Place) -> bool:
        """Tell whether the root is a path rather than an address."""
        return isinstance(root, Path)

    @classmethod
    def list_root(cls, root: Place) -> Iterator[Self]:
        """Yield the files under a folder that are not hidden, following each link once.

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
            is_known = target in linked or target.is_relative_to(root)
            linked.add(target)
            return not (is_known or Path(root).is_relative_to(target))

        for parent, folders, names in os.walk(root, onerror=unreadable.append, followlinks=True):
            folders[:] = [name for name in sorted(folders) if worth_entering(Path(parent, name))]
            inner = Path(parent).relative_to(root)
            yield from (cls(root, inner / name) for name in sorted(names) if name[0] != ".")
        yield from (cls(root, Path(error.filename).relative_to(root)) for error in unreadable)

    @classmethod
    def why_unusable(cls, root: Place) -> str | None:
        """Say so if the root is not a folder."""
        return None if Path(root).is_dir() else f"{root} is not a folder"

    @classmethod
    def subfolders(cls, folder: Place) -> list[str]:
        """Return the names of the folders directly inside one, or none if it cannot be listed."""
        return next(os.walk(folder), ("", list[str](), []))[1]

    @classmethod
    def maybe_unmounted(cls, absent: Iterable[Place], listed: Set[Place]) -> set[Place]:
        """Return the absent files whose nearest existing folder shows no picture at all.

        That is how a mount point looks when its disk is not mounted, or cannot be read.
        """
        parents = {file.parent for file in listed}
        populated = {folder for parent in parents for folder in (parent, *parent.parents)}
        return {
            file
            for file in absent
            if next(filter(os.path.lexists, Path(file).parents)) not in populated
        }

    @classmethod
    def unpacked(cls, root: Place, path: bytes, page: int, stamp: str | None, digest: str) -> Self:
        """Rebuild a source from what an index stored, with its path as a `Path`."""
        return cls(root, Path(os.fsdecode(path)), page, stamp, digest)

    @property
    def image(self) -> Path:
        """Its path, which is how a `Record` names a file."""
        return Path(self.file or "")

    def current_stamp(self) -> str:
        """Return its size and times, and any orientation that its sidecar states, joined by colons.

        Raises:
            OSError: It is not a plain file, or its sidecar cannot be read.
        """
        try:
            status = self.image.stat()
        except ValueError as error:  # The path holds a character that no file's name can.
            raise OSError(str(error)) from error
        if not stat.S_ISREG(status.st_mode):
            raise OSError("it is not a file, or is a folder that cannot be listed")
        # The change time catches a replacement that kept the size and modification time.
        stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
        return f"{stamp}:{stated}" if (stated := orientation_beside(self.image)) else stamp

    def present_fingerprint(self) -> str:
        """Hash the file, but raise ImageError first if it is large and its header is refused."""
        if self.image.stat().st_size > SLOW_TO_HASH_BYTES:
            self.check(megapixels=None)
        return turned(self.sha256(), self.overriding(orientation_beside(self.image)))

    def open(self) -> BinaryIO:
        """Open the file for reading."""
        return self.image.open("rb")

    def read(self, enough: int | None, box: Box | None) -> Picture:
        """Decode its page, turned as its sidecar says."""
        return read_picture(self.image, page=self.page, enough=enough, box=box)
