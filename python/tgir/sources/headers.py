"""Reading the headers of listed files, for their pages and the captions that they carry."""

import contextvars
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tgir.pictures.decoding import has_its_pages_inside, pages_of
from tgir.settings import setting
from tgir.sources.embedded import embedded_wording
from tgir.sources.remote import cache
from tgir.sources.remote.address import Address
from tgir.sources.remote.visit import RemoteError, Visit
from tgir.sources.source import Source

MOST_QUEUED_READS = 1024

Wording = tuple[str | None, dict[str, Any] | None]
"""A caption and metadata."""
Headers = Sequence[tuple[int, Wording | None]]
"""The frame of each picture in a file, with its wording if that was wanted and could be read."""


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
    is_archived: bool = False
    """Whether the listing shows it in an archive tier, such as S3 Glacier."""

    @property
    def needs_reading(self) -> bool:
        """Whether its name alone does not tell all that is wanted of it."""
        source = self.source
        return has_its_pages_inside(source) or (self.with_wording and bool(pages_of(source)))

    def headers(self) -> Headers:
        """Read what is wanted of it.

        Raises:
            RemoteError: It is an object, and cannot be fetched.
            UncountedPagesError: It may have several pages, and cannot be opened.
        """
        file = self.source.file
        if (frames := pages_of(self.source)) is None:
            raise UncountedPagesError
        # A folder that could not be listed counts as one picture, which fails with the reason.
        frames = frames or [0] * (isinstance(file, Path) and file.is_dir())
        return [(frame, self._wording(frame) if self.with_wording else None) for frame in frames]

    def _wording(self, frame: int) -> Wording | None:
        source, beside = replace(self.source, page=frame), self.sidecar
        if source.is_remote:
            return embedded_wording(source, beside)
        with suppress(OSError):  # Its record then keeps its wording, and it fails as a picture.
            if source.is_there() and (beside is None or beside.is_there()):
                return embedded_wording(source, beside)
        return None


class RemoteHeaders:
    """The headers of the objects under one root, cached for as long as the objects stay the same.

    Args:
        root: The folder in an object store.
        files: All its objects that need reading. The cache forgets any others.
    """

    def __init__(self, root: Address, files: Sequence[ListedFile]) -> None:
        self._root, self._cache_key = root, f"headers of {root}"
        stored = (cache.recall(self._cache_key) or {}) if files else {}
        self._stored_keys = set(stored)
        self._headers: dict[str, Headers] = {
            key: stored[key] for key in map(_key_of, files) if key in stored
        }

    def cached(self, file: ListedFile) -> Headers | None:
        """Return what an earlier run has read of this version of the object, if anything."""
        return self._headers.get(_key_of(file))

    def read(self, files: Sequence[ListedFile]) -> list[Headers | Fault]:
        """Read several objects at a time, and cache what they show, even if interrupted."""
        visit, found = Visit(), list[Headers | Fault]()
        pool = ThreadPoolExecutor(setting("object_reads"), "tgir-headers")
        try:
            for start in range(0, len(files), MOST_QUEUED_READS):
                futures = [
                    pool.submit(contextvars.copy_context().run, self._read_one, file, visit)
                    for file in files[start : start + MOST_QUEUED_READS]
                ]
                found += [future.result() for future in futures]
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            if (headers := dict(self._headers)).keys() != self._stored_keys:
                cache.keep(self._cache_key, headers)
        return found

    def _read_one(self, file: ListedFile, visit: Visit) -> Headers | Fault:
        try:
            visit.tries_for(self._root)
            self._headers[_key_of(file)] = headers = file.headers()
        except UncountedPagesError as error:
            return error
        except RemoteError as error:
            visit.note(self._root, has_answered=not error.may_pass)
            return error
        visit.note(self._root, has_answered=True)
        return headers


def _key_of(file: ListedFile) -> str:
    sidecar = file.sidecar and file.sidecar.stamp
    return f"{file.source.stamp} {sidecar} {file.with_wording} {file.source.path}"
