"""A large index's derived arrays: a folder of mapped files for each tier, and a list of those."""

import json
import logging
import os
import shutil
import tempfile
import tokenize
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from filelock import FileLock

from tgir.arrays import Array
from tgir.models.download import sha256_of
from tgir.store.faults import explained
from tgir.store.segments import sync_folder

LIST, LOCK, CHECKSUM = "list.json", "lock", ".sha256"

logger = logging.getLogger(__name__)


class TierDraft:
    def __init__(self, home: Path) -> None:
        self.name = uuid.uuid4().hex
        self.arrays: dict[str, Array] = {}
        self._folder = home / self.name
        self._folder.mkdir()

    def write(self, name: str, blocks: Iterable[Array], rows: int) -> Array:
        """Streams the blocks, as a full disk would kill a process that writes to a mapping."""
        path = self._folder / f"{name}.npy"
        with path.open("xb") as file:
            for block in blocks:
                if not file.tell():
                    shape = rows, *block.shape[1:]
                    header = {"descr": block.dtype.str, "fortran_order": False, "shape": shape}
                    np.lib.format.write_array_header_1_0(file, header)
                file.write(np.ascontiguousarray(block).data)
            file.flush()
            os.fsync(file.fileno())
        path.with_suffix(CHECKSUM).write_text(sha256_of(path), "ascii")
        self.arrays[name] = _mapped(path)
        return self.arrays[name]

    def write_whole(self, **arrays: Array) -> None:
        for name, array in arrays.items():
            self.write(name, [array], len(array))


class Workshop:
    """Where the one process that holds the lock makes tiers."""

    def __init__(self, home: Path, is_kept: bool) -> None:
        self._home, self._is_kept = home, is_kept

    def draft(self) -> TierDraft:
        return TierDraft(self._home)

    def publish(self, version: int, tiers: Sequence[tuple[str, Iterable[str]]]) -> None:
        """Lists these tiers, each with its arrays' names, and deletes all others."""
        if not self._is_kept:
            return
        listed = {name: sorted(arrays) for name, arrays in tiers}
        draft = self._home / f"{LIST}.draft"
        draft.write_text(json.dumps({"version": version, "tiers": listed}), encoding="utf-8")
        draft.replace(self._home / LIST)
        sync_folder(self._home)
        _sweep(self._home, listed)


class TierFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def listed(self, version: int) -> dict[str, list[str]]:
        """Each tier's name, in order, with its arrays' names."""
        try:
            content = json.loads((self._folder / LIST).read_bytes())
            return dict(content["tiers"]) if content["version"] == version else {}
        except (OSError, ValueError, TypeError, KeyError):
            return {}

    def mapped(self, tier: str, arrays: Iterable[str]) -> dict[str, Array] | None:
        """None if a file is missing or cut short."""
        try:
            return {name: _mapped(self._folder / tier / f"{name}.npy") for name in arrays}
        except (OSError, ValueError, EOFError, SyntaxError, tokenize.TokenError):
            return None

    @contextmanager
    def workshop(self, version: int) -> Iterator[Workshop]:
        """Waits for any other process that is making tiers."""
        with explained("refit", self._folder.parents[1]), ExitStack() as held:
            try:
                self._folder.mkdir(parents=True, exist_ok=True)
                held.enter_context(FileLock(self._folder / LOCK))
                tempfile.TemporaryFile(dir=self._folder).close()
            except OSError as error:  # a read-only index can still be searched
                logger.info("What is derived for %s is not kept: %s", self._folder, error)
                scratch = held.enter_context(tempfile.TemporaryDirectory(prefix="tgir-"))
                workshop = Workshop(Path(scratch), is_kept=False)
            else:
                _sweep(self._folder, self.listed(version))  # what a killed process left
                workshop = Workshop(self._folder, is_kept=True)
            yield workshop

    def is_damaged(self) -> bool:
        try:
            tiers = json.loads((self._folder / LIST).read_bytes())["tiers"]
        except (FileNotFoundError, NotADirectoryError):
            return False
        except (ValueError, TypeError, KeyError):
            return True
        files = (self._folder / tier / f"{name}.npy" for tier in tiers for name in tiers[tier])
        try:
            return any(f.with_suffix(CHECKSUM).read_bytes() != sha256_of(f).encode() for f in files)
        except FileNotFoundError:  # unless a refit has just replaced them
            return bool(json.loads((self._folder / LIST).read_bytes())["tiers"] == tiers)

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


def _mapped(path: Path) -> Array:
    return np.asarray(np.load(path, mmap_mode="r"))


def _sweep(home: Path, kept: Iterable[str]) -> None:
    """A reader that has mapped a tier keeps its files until it lets go."""
    for folder in {path for path in home.iterdir() if path.is_dir()} - {home / k for k in kept}:
        shutil.rmtree(folder, ignore_errors=True)
