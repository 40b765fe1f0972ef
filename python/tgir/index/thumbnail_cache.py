"""The folder in which a server keeps thumbnails and tiles, and which record each file belongs to.

It needs none of the server's packages, so that erasing a record can also delete its files here.
"""

import hashlib
import logging
import os
import threading
import uuid
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from tgir.errors import StoreError, explain
from tgir.index.facade.browsing import Browsing
from tgir.settings import cache_folder
from tgir.store import StoredRecord

# With the suffix .jpg, a cache that lies inside the archive's folder would be indexed.
SUFFIX = ".thumbnail"
# A full cache is trimmed to this share of its limit, so that not every new file starts a trim.
NEARLY_FULL = 0.8
# Records are looked up in batches of this size, so that no read transaction holds a writer up.
RECORDS_AT_ONCE = 500

logger = logging.getLogger(__name__)


def default_cache() -> Path:
    """Return the cache folder that `tgir serve` uses unless it is given --cache."""
    # Path.expanduser would raise for an account that has no home folder.
    return Path(os.path.expanduser(cache_folder("thumbnails")))  # noqa: PTH111


def drop_stale_thumbnails(index: Browsing, cache: Path | None = None) -> int:
    """Delete the thumbnails and tiles of all records that were removed or have a new picture.

    A running server does this by itself, and erasing does it for the default cache.

    Args:
        index: The whole index. The files that servers of its restricted views made are checked too.
        cache: The folder that was given to the server as --cache, if one was.

    Returns:
        How many files were deleted.

    Raises:
        StoreError: A file could not be deleted.
    """
    cache = cache or default_cache()
    try:
        return sum(
            ThumbnailFolder(cache, index, for_views=for_views).drop_stale()
            for for_views in (False, True)
        )
    except OSError as error:
        raise StoreError(
            f"The thumbnails of removed records are still in {cache}: {explain(error)}. "
            "Delete that folder."
        ) from error


def file_name(record: StoredRecord, rendition: object) -> str:
    """Return the name under which one rendition of a record's picture is cached.

    The name has three digests: of the record's id, of its picture, and of `rendition`, which is any
    value whose `repr` tells this size and version from the others. The first two show later whether
    the file still belongs to a record, without spelling out an erased id.
    """
    picture = _picture_digest(record)
    return f"{_digest(record.id)}-{picture}-{_digest((picture, rendition))}"


class ThumbnailFolder:
    """One index's part of the cache. Threads may share it.

    An index's restricted views share a second folder. They can then drop whatever is closed to them
    and leave the staff's files alone, and a view whose rule has changed still finds its old files.
    """

    def __init__(self, cache: Path, index: Browsing, *, for_views: bool) -> None:
        self._index = index
        self._folder = cache / _digest((index.path.resolve(), not for_views))
        self._ids_by_digest: dict[str, str] = {}

    def path(self, name: str) -> Path:
        """Return where the file of this name is kept, whether or not it exists."""
        return self._folder / name[:2] / f"{name}{SUFFIX}"

    def keep(self, record: StoredRecord, name: str, content: bytes) -> None:
        """Store a record's thumbnail or tiles atomically, under a name from `file_name`.

        A full or read-only disk is only logged, because the file can be made again.
        """
        self._ids_by_digest[_digest(record.id)] = record.id
        path = self.path(name)
        draft = path.with_stem(f"{name}-{uuid.uuid4().hex}")
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            draft.write_bytes(content)
            draft.replace(path)
        except OSError as error:
            logger.warning("A thumbnail was not kept: %s", error)
            with suppress(OSError):
                draft.unlink()
            return
        # The record may have gone while its original was decoded, after the last `drop_stale`.
        if not name.startswith(tuple(self._current_prefixes([record.id]))):
            path.unlink(missing_ok=True)

    def drop_stale(self) -> int:
        """Delete each file whose record the index no longer shows with that picture.

        Returns:
            How many files were deleted.
        """
        paths_by_prefix = defaultdict[str, list[Path]](list)
        for path in self._folder.glob(f"??/*{SUFFIX}"):
            paths_by_prefix["-".join(path.stem.split("-")[:2])].append(path)
        ids = self._ids_of({prefix.partition("-")[0] for prefix in paths_by_prefix})
        for start in range(0, len(ids), RECORDS_AT_ONCE):
            for prefix in self._current_prefixes(ids[start : start + RECORDS_AT_ONCE]):
                paths_by_prefix.pop(prefix, None)
        stale = [path for paths in paths_by_prefix.values() for path in paths]
        for path in stale:
            path.unlink(missing_ok=True)
        return len(stale)

    def _ids_of(self, digests: set[str]) -> list[str]:
        """Return the record ids that have these digests, as far as they can be found.

        The ids of files that this process made are remembered. For any other, all ids are hashed.
        """
        known = self._ids_by_digest
        if unknown := {digest for digest in digests if digest not in known}:
            hashed = ((_digest(record_id), record_id) for record_id in self._index.ids())
            known.update({digest: record_id for digest, record_id in hashed if digest in unknown})
        return [known[digest] for digest in digests if digest in known]

    def _current_prefixes(self, ids: Collection[str]) -> list[str]:
        """List how the names of these records' files start now. A missing record has no prefix."""
        records = self._index.get_many(ids).values()
        return [f"{_digest(record.id)}-{_picture_digest(record)}" for record in records]


class CacheBudget:
    """The size limit of a whole cache, enforced by deleting the least recently used files."""

    def __init__(self, cache: Path, megabytes: float) -> None:
        self._cache, self._limit = cache, megabytes * 1e6
        self._held: int | None = None
        self._counting = threading.Lock()

    def is_nearly_full(self) -> bool:
        """Tell whether the cache is so full that the rest should be left for readers' requests."""
        return self.count(0) > NEARLY_FULL * self._limit

    def count(self, added_bytes: int) -> int:
        """Account for a new file, trim the cache if need be, and return the bytes that it holds."""
        with self._counting:
            if self._held is not None and self._held + added_bytes <= self._limit:
                self._held += added_bytes
                return self._held
            files = []
            for path in self._cache.rglob(f"*{SUFFIX}"):
                with suppress(OSError):
                    status = path.stat()
                    files.append((status.st_mtime_ns, status.st_size, path))
            self._held = sum(length for _, length, _ in files)
            if self._held > self._limit:
                for _, length, path in sorted(files):
                    if self._held > NEARLY_FULL * self._limit:
                        path.unlink(missing_ok=True)
                        self._held -= length
            return self._held


def _picture_digest(record: StoredRecord) -> str:
    """Hash a record's fingerprint with its page, as all pages of a file share a fingerprint."""
    return _digest((record.source.fingerprint, record.source.page))


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:32]
