"""Where an original is. All that lists, opens or stamps an original goes through here."""

import hashlib
import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from typing import BinaryIO, Self, cast

# Where file servers and Windows keep previews and deleted files.
SYSTEM_FOLDERS = ("@eadir", "#recycle", "$recycle.bin", "system volume information")


@dataclass(frozen=True)
class Source:
    """A page of a file under a root. A picture that was given in memory has no root or path."""

    root: Path | None
    path: Path | None
    """Relative to `root`."""
    page: int = 0
    stamp: str | None = None
    """As `current_stamp` gave it. While that stays the same, the file is not read again."""
    fingerprint: str = ""
    """SHA-256 of the content."""

    @classmethod
    def of(cls, file: str | os.PathLike[str], page: int = 0) -> Self:
        """A file whose root is its own folder."""
        return cls(Path(file).parent, Path(Path(file).name), page)

    @classmethod
    def listed(cls, root: Path) -> Iterator[Self]:
        """Files that are not hidden, then unreadable folders, so that those fail with a reason."""
        unreadable: list[OSError] = []
        linked: set[Path] = set()

        def worth_entering(folder: Path) -> bool:
            if folder.name.startswith(".") or folder.name.lower() in SYSTEM_FOLDERS:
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
    def file(self) -> Path | None:
        """Its whole path."""
        return self.root / self.path if self.root and self.path else None

    def open(self) -> BinaryIO:
        """Raises OSError."""
        return Path(self.file or "").open("rb")

    def current_stamp(self) -> str:
        """Its size and times, with colons. Raises OSError unless it is a plain file."""
        if not stat.S_ISREG((status := Path(self.file or "").stat()).st_mode):
            raise OSError("it is not a file, or is a folder that cannot be listed")
        # The change time catches a replacement that kept the size and modification time.
        return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"

    def is_there(self) -> bool:
        """Whether it is a plain file that can be stamped."""
        try:
            return bool(self.current_stamp())
        except OSError:
            return False

    def sha256(self) -> str:
        """Of its content now. Raises OSError."""
        with self.open() as file:
            return hashlib.file_digest(cast("BufferedReader", file), "sha256").hexdigest()


def sha256_of(path: Path) -> str:
    """Of any file."""
    return Source.of(path).sha256()
