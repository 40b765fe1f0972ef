"""A cache of what can be rebuilt from the columns. Losing it costs only time."""

import logging
import shutil
import uuid
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from tgir.arrays import Array

ERASURE = "erasure"

logger = logging.getLogger(__name__)


class Derived:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def load(self, name: str, version: str) -> dict[str, Array] | None:
        """The arrays saved under `name`, if they are whole and were made for `version`."""
        arrays = _read(self._folder / f"{name}.npz")
        return arrays if arrays and str(arrays.pop("version", None)) == version else None

    def is_damaged(self) -> bool:
        return any(not _read(path) and path.exists() for path in self._folder.glob("*.npz"))

    def save(self, name: str, version: str, arrays: Mapping[str, Array]) -> None:
        draft = self._folder / f"{name}.{uuid.uuid4().hex}.draft"
        try:
            self._folder.mkdir(exist_ok=True)
            with draft.open("xb") as file:
                np.savez(file, allow_pickle=False, version=np.array(version), **arrays)
            draft.replace(self._folder / f"{name}.npz")
        except OSError as error:  # a read-only index can still be searched
            logger.info("The %s of %s stays in memory: %s", name, self._folder.parent, error)
            with suppress(OSError):
                draft.unlink()

    def clear(self) -> None:
        for path in self._folder.glob("*.npz"):
            with suppress(OSError):
                path.unlink()

    def last_erasure(self) -> bytes:
        """A token that `erase` changes."""
        try:
            return (self._folder / ERASURE).read_bytes()
        except OSError:
            return b""

    def erase(self) -> None:
        """Deletes all that is derived, tiers too. Raises OSError if anything would be left.

        The token changes first. So a process that saves what it derived from earlier rows either
        has that deleted here, or sees the new token afterwards and deletes it itself.
        """
        if self._folder.is_file():
            return
        self._folder.mkdir(exist_ok=True)
        (self._folder / ERASURE).write_text(uuid.uuid4().hex, "ascii")
        for path in set(self._folder.iterdir()) - {self._folder / ERASURE}:
            with suppress(FileNotFoundError):
                if path.is_dir():  # moved, so that a process at work in it cannot add to it
                    shutil.rmtree(path.rename(path.with_name(uuid.uuid4().hex)))
                else:
                    path.unlink()

    def sweep(self) -> None:
        for draft in self._folder.glob("*.draft"):
            draft.unlink(missing_ok=True)


def _read(path: Path) -> dict[str, Array] | None:
    try:
        with zipfile.ZipFile(path) as archive:
            arrays = {}
            for member in archive.namelist():
                with archive.open(member) as file:
                    arrays[Path(member).stem] = np.lib.format.read_array(file, allow_pickle=False)
                    if file.read(1):  # its checksum is checked only at the end
                        return None
            return arrays
    except Exception:  # damage makes zipfile and NumPy raise nearly anything
        return None
