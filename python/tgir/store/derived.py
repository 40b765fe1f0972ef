"""The folder of derived data, which can be rebuilt from the columns and records at any time.

Each kind has a folder of immutable tiers, and a list of those that are current. A tier is drafted
apart, and published by replacing the list, so that no reader sees half of one.
"""

import json
import logging
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import xxhash
from filelock import FileLock

from tgir.errors import explain
from tgir.store.tier_arrays import DamagedTierError, Seal, TierArray, TierDraft, map_array

ERASURE, TIERS, LIST = "erasure", "tiers", "list.json"
# Each kind of work has its own lock and folder for drafts, so that a long fit holds up no search.
FITTING, EXTENDING = "fitting", "extending"

T = TypeVar("T")
Listing = dict[str, dict[str, Seal]]
"""Each tier's name, oldest first, with the seals of its arrays by name."""

logger = logging.getLogger(__name__)


class TierFiles:
    """A folder of tiers and their list. A list counts only if it has this `key`.

    The key stands for all the settings and code that the tiers' contents depend on.
    """

    def __init__(self, folder: Path, key: str) -> None:
        self.folder, self._key = folder, key

    def listed(self) -> Listing:
        """Return the published tiers, or none if the list is missing, damaged or of another key."""
        key, listed = self._read_list()
        return listed if key == self._key else {}

    def mapped(self, tier: str, arrays: Mapping[str, Seal]) -> dict[str, TierArray]:
        """Map a listed tier's arrays, or raise DamagedTierError if a file is missing or short."""
        return {name: map_array(self.folder / tier, name, seal) for name, seal in arrays.items()}

    def stamps(self, tier: str) -> dict[str, tuple[int, int]]:
        """Return the size and time of each of a tier's files, or nothing if it is not on disk."""
        try:
            files = ((path.name, path.stat()) for path in (self.folder / tier).iterdir())
            return {name: (status.st_size, status.st_mtime_ns) for name, status in files}
        except OSError:
            return {}

    def write(self, kind: str, work: Callable[["TierWriter"], T]) -> T:
        """Call `work` with a writer, once no other process is doing that `kind` of work here.

        A search must answer even if the index is read-only or its disk is full. So if the work
        fails with OSError it is done again in the temporary folder, and failing that in memory.
        """
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self.folder / f"{kind}.lock"):
                drafts = self.folder / kind
                shutil.rmtree(drafts, ignore_errors=True)  # A killed process may have left some.
                drafts.mkdir()
                try:
                    return work(TierWriter(drafts, self))
                finally:
                    shutil.rmtree(drafts, ignore_errors=True)
        except OSError as error:
            logger.info("Tiers cannot be kept in %s: %s.", self.folder, explain(error))
        with suppress(OSError), tempfile.TemporaryDirectory(prefix="tgir-") as scratch:
            return work(TierWriter(Path(scratch)))
        return work(TierWriter())

    def publish(self, tiers: Mapping[str, Mapping[str, TierArray]], drafts: Path) -> bool:
        """Make these the listed tiers, moving new ones in from `drafts` and deleting all others.

        Returns:
            False, with nothing changed, if a refit has replaced one of the older tiers meanwhile.
        """
        with FileLock(self.folder / "list.lock"):
            new = [name for name in tiers if (drafts / name).is_dir()]
            if not tiers.keys() <= {*new, *self.listed()}:
                return False
            for name in new:
                (drafts / name).rename(self.folder / name)
            listed = {
                tier: {k: v.seal for k, v in arrays.items()} for tier, arrays in tiers.items()
            }
            content = {"key": self._key, "tiers": listed, "checksum": _checksum(self._key, listed)}
            (drafts / LIST).write_text(json.dumps(content), encoding="utf-8")
            (drafts / LIST).replace(self.folder / LIST)
            # A reader that has mapped a tier keeps its files until it lets go.
            for path in self.folder.iterdir():
                if path.is_dir() and path.name not in (*tiers, FITTING, EXTENDING):
                    shutil.rmtree(path, ignore_errors=True)
        return True

    def is_damaged(self) -> bool:
        """Tell whether the list or any listed array fails a checksum. This reads every file."""
        key, listed = before = self._read_list()
        try:
            for tier, arrays in listed.items():
                for array in self.mapped(tier, arrays).values():
                    array.require_sound()
        except DamagedTierError:
            return self._read_list() == before  # Otherwise a refit has just replaced them.
        return key is None and (self.folder / LIST).exists()

    def _read_list(self) -> tuple[str | None, Listing]:
        """Return the list's key and tiers. The key is None if the list is missing or damaged."""
        with suppress(OSError, ValueError, TypeError, KeyError):
            content = json.loads((self.folder / LIST).read_bytes())
            if "version" in content:  # An earlier release's list is stale, but not damaged.
                return "", {}
            if content["checksum"] == _checksum(content["key"], content["tiers"]):
                return content["key"], content["tiers"]
        return None, {}


class TierWriter:
    """A maker of drafts, in the folder `drafts` or else in memory.

    Only a writer that was given `files` can publish them, and `keeps` says whether it was.
    """

    def __init__(self, drafts: Path | None = None, files: TierFiles | None = None) -> None:
        self._drafts, self._files, self.keeps = drafts, files, files is not None

    def draft(self) -> TierDraft:
        """Start a new, empty tier."""
        return TierDraft(self._drafts)

    def publish(self, tiers: Mapping[str, Mapping[str, TierArray]]) -> bool:
        """Publish these tiers if possible, and tell whether other processes now find them."""
        return bool(self._files and self._drafts and self._files.publish(tiers, self._drafts))


class Derived:
    """An index's `derived` folder: each ranking's tiers, the inverted index, and duplicates."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def tier_files(self, key: str, is_stored_recipes: bool) -> TierFiles:
        """Return the files of the ranking with this derivation key.

        Any ranking but the stored recipe's has a folder of its own, so that two rankings never take
        turns to rebuild one.
        """
        return TierFiles(self._folder / (TIERS if is_stored_recipes else f"{TIERS}-{key}"), key)

    def duplicate_files(self, key: str, is_whole: bool) -> TierFiles:
        """Return the files of the last search for duplicates, in the whole index or in a part."""
        return TierFiles(self._folder / f"{TIERS}_duplicates{'' if is_whole else '_in_part'}", key)

    def inverted_files(self, key: str) -> TierFiles:
        """Return the files of the inverted index's blocks."""
        return TierFiles(self._folder / f"{TIERS}_inverted", key)

    def damaged(self) -> list[Path]:
        """Return the folders of tiers in which something fails a checksum."""
        return [folder for folder in self.folders() if TierFiles(folder, "").is_damaged()]

    def folders(self) -> list[Path]:
        """Return every folder of tiers: those of rankings, duplicates and the inverted index."""
        return list(self._folder.glob(f"{TIERS}*"))

    def delete(self, folders: Sequence[Path]) -> None:
        """Delete these folders, as far as this account may."""
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)

    def last_erasure(self) -> bytes:
        """Return a token that each call of `erase` changes. It is empty before the first."""
        try:
            return (self._folder / ERASURE).read_bytes()
        except OSError:
            return b""

    @contextmanager
    def undone_by_erasure(self, forget: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Wrap work that may save derived data, and delete all tiers if an erasure overlapped it.

        The work may have read records before they were erased, and saved them afterwards. In that
        case `forget` is called too, so that the caller can drop what it holds in memory.
        """
        token = self.last_erasure()
        try:
            yield
        finally:
            if token != self.last_erasure():
                self.delete(self.folders())
                forget()

    def erase(self) -> None:
        """Delete all that is derived, or raise OSError if anything would be left.

        The token changes first. So a process that saves what it derived from earlier rows either
        has that deleted here, or sees the new token afterwards and deletes it itself.
        """
        if self._folder.is_file():
            return
        self._folder.mkdir(exist_ok=True)
        (self._folder / ERASURE).write_text(uuid.uuid4().hex, "ascii")
        for path in filter(Path.is_dir, list(self._folder.iterdir())):
            # The folder is moved first, so that a process that is writing there cannot add to it.
            with suppress(FileNotFoundError):
                shutil.rmtree(path.rename(path.with_name(uuid.uuid4().hex)))
        self.sweep()

    def sweep(self) -> None:
        """Delete the loose files that indexes of formats 1 and 2 derived."""
        for path in self._folder.glob("*.*"):
            path.unlink(missing_ok=True)


def _checksum(key: str, listed: Listing) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps([key, listed]).encode())
