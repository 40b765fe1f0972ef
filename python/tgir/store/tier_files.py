"""A large index's derived arrays: a folder of mapped files for each tier, and a list of those."""

import json
import logging
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import xxhash
from filelock import FileLock

from tgir.errors import explain
from tgir.store.segments import sync_folder
from tgir.store.tier_arrays import DamagedTierError, Seal, TierArray, TierDraft, map_array

LIST, LOCK = "list.json", "lock"

T = TypeVar("T")
Listing = dict[str, dict[str, Seal]]
"""Each tier's name, in order, with its arrays."""

logger = logging.getLogger(__name__)


class Workshop:
    """Where one process makes tiers."""

    def __init__(self, home: Path | None, is_kept: bool) -> None:
        self._home, self.is_kept = home, is_kept

    def draft(self) -> TierDraft:
        return TierDraft(self._home)

    def publish(self, version: int, tiers: Mapping[str, Mapping[str, TierArray]]) -> None:
        """Lists these tiers, and deletes all others."""
        if not (self._home and self.is_kept):
            return
        listed = {tier: {k: v.seal for k, v in arrays.items()} for tier, arrays in tiers.items()}
        content = {"version": version, "tiers": listed, "checksum": _checksum(version, listed)}
        draft = self._home / f"{LIST}.draft"
        draft.write_text(json.dumps(content), encoding="utf-8")
        draft.replace(self._home / LIST)
        sync_folder(self._home)


class TierFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def listed(self, version: int) -> Listing:
        """Nothing, if the list is damaged or of another version."""
        found, listed = self._read_list()
        return listed if found == version else {}

    def mapped(self, tier: str, arrays: Mapping[str, Seal]) -> dict[str, TierArray]:
        """Raises DamagedTierError if a file is missing or cut short."""
        return {name: map_array(self._folder / tier, name, seal) for name, seal in arrays.items()}

    def stamps(self, tier: str) -> dict[str, tuple[int, int]]:
        """The size and time of each of its files. Nothing, if the tier is not kept here."""
        try:
            files = ((path.name, path.stat()) for path in (self._folder / tier).iterdir())
            return {name: (status.st_size, status.st_mtime_ns) for name, status in files}
        except OSError:
            return {}

    def make(self, version: int, work: Callable[[Workshop], T]) -> T:
        """Does `work` in the index, after any other process that is making tiers there.

        A search must answer though the index is read-only or its disk is full, so failing that it
        is done in the temporary folder, and failing that in memory.
        """
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self._folder / LOCK):
                tempfile.TemporaryFile(dir=self._folder).close()
                self._sweep(self.listed(version))  # what a killed process left
                try:
                    return work(Workshop(self._folder, is_kept=True))
                finally:
                    self._sweep(self.listed(version))
        except OSError as error:
            logger.warning("Tiers cannot be kept in %s: %s.", self._folder, explain(error))
        with suppress(OSError), tempfile.TemporaryDirectory(prefix="tgir-") as scratch:
            return work(Workshop(Path(scratch), is_kept=False))
        return work(Workshop(None, is_kept=False))

    def is_damaged(self) -> bool:
        version, listed = before = self._read_list()
        try:
            for tier, arrays in listed.items():
                for array in self.mapped(tier, arrays).values():
                    array.require_sound()
        except DamagedTierError:
            return self._read_list() == before  # unless a refit has just replaced them
        return version is None and (self._folder / LIST).exists()

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _read_list(self) -> tuple[int | None, Listing]:
        with suppress(OSError, ValueError, TypeError, KeyError):
            content = json.loads((self._folder / LIST).read_bytes())
            if "checksum" not in content:  # of an earlier derivation
                return content["version"], {}
            if content["checksum"] == _checksum(content["version"], content["tiers"]):
                return content["version"], content["tiers"]
        return None, {}

    def _sweep(self, kept: Iterable[str]) -> None:
        """A reader that has mapped a tier keeps its files until it lets go."""
        for path in set(self._folder.iterdir()) - {self._folder / name for name in kept}:
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)


def _checksum(version: int, listed: Listing) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps([version, listed]).encode())
