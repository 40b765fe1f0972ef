"""Which pictures lie under a folder or in an object store, and what they say of themselves."""

import contextvars
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from tgir.io.decoding import has_its_pages_inside, pages_of
from tgir.io.embedded import embedded_wording
from tgir.io.remote import cache
from tgir.io.remote.address import Address, Place
from tgir.io.remote.visit import RemoteError, Visit
from tgir.io.source import Source
from tgir.io.spelling import id_spelling
from tgir.settings import setting

Wording = tuple[str | None, dict[str, Any] | None]
HEADER_READS_AT_ONCE = 1024


class Page(NamedTuple):
    """One picture. Its name is its id, but for any prefix."""

    name: str
    source: Source
    wording: Wording | None
    """Its file's own, if that was wanted and could be read."""


@dataclass
class Contents:
    """Of a root."""

    pages: list[Page] = field(default_factory=list)
    other_suffixes: list[str] = field(default_factory=list)
    """Of each file that is not a picture."""
    unread: dict[str, str] = field(default_factory=dict)
    """Why, for each object whose pages are unknown."""


def contents_of(root: Place, with_wording: bool) -> Contents:
    """Raises RemoteError if an object store cannot be listed."""
    sources = list(Source.listed(root)) if isinstance(root, Address) or root.is_dir() else []
    sidecars = {str(s.path).lower(): s for s in sources if str(s.path).lower().endswith(".xmp")}
    files = [_File(source, _sidecar(source, sidecars), with_wording) for source in sources]
    found = _remote_headers(root, files) if isinstance(root, Address) else map(_File.headers, files)
    contents = Contents()
    for source, headers in zip(sources, found, strict=True):
        name = name_of(str(source.path))
        if isinstance(headers, RemoteError):
            contents.unread[name] = f"Cannot read {source}: {headers}."
        elif not headers:
            contents.other_suffixes.append(PurePosixPath(source.path or "").suffix.lower())
        else:
            contents.pages += [
                Page(name + f"#{number}" * (number > 1), replace(source, page=frame), wording)
                for number, (frame, wording) in enumerate(headers, 1)
            ]
    return contents


def name_of(path: Path | str | None) -> str:
    """The id, but for any prefix, of a file at this path inside its root, in every locale."""
    return id_spelling(os.fsencode(path or "").decode(errors="surrogateescape")) or "."


_Headers = Sequence[tuple[int, Wording | None]]


@dataclass(frozen=True)
class _File:
    source: Source
    sidecar: Source | None
    with_wording: bool

    @property
    def needs_reading(self) -> bool:
        source = self.source
        return has_its_pages_inside(source) or (self.with_wording and bool(pages_of(source)))

    @property
    def version(self) -> str:
        return f"{self.source.stamp} {self.sidecar and self.sidecar.stamp} {self.with_wording}"

    def headers(self) -> _Headers:
        """Each picture's frame and wording."""
        file = self.source.file
        frames = pages_of(self.source) or [0] * (isinstance(file, Path) and file.is_dir())
        return [(frame, self._wording(frame) if self.with_wording else None) for frame in frames]

    def _wording(self, frame: int) -> Wording | None:
        source, beside = replace(self.source, page=frame), self.sidecar
        if source.is_remote:
            return embedded_wording(source, beside)
        with suppress(OSError):  # it then keeps its wording, and fails as a picture
            if source.is_there() and (beside is None or beside.is_there()):
                return embedded_wording(source, beside)
        return None


def _sidecar(source: Source, sidecars: Mapping[str, Source]) -> Source | None:
    """`sidecars` are keyed by their paths in lower case."""
    if not sidecars:
        return None
    stem = (path := str(source.path).lower()).removesuffix(PurePosixPath(path).suffix)
    return sidecars.get(f"{path}.xmp") or sidecars.get(f"{stem}.xmp")


def _remote_headers(root: Address, files: Sequence[_File]) -> list[_Headers | RemoteError]:
    """Several are read at once, and remembered for as long as the objects stay the same."""
    key, visit = f"headers of {root}", Visit()
    wanted = {f"{file.version} {file.source.path}": file for file in files if file.needs_reading}
    kept = cache.recall(key) or {} if wanted else {}
    known: dict[str, Any] = {name: kept[name] for name in wanted if name in kept}

    def read(name: str) -> _Headers | RemoteError:
        try:
            visit.tries_for(root)
            known[name] = headers = wanted[name].headers()
        except RemoteError as error:
            visit.note(root, has_answered=not error.may_pass)
            return error
        visit.note(root, has_answered=True)
        return headers

    found, missing = dict(known), [name for name in wanted if name not in known]
    pool = ThreadPoolExecutor(setting("object_reads"), "tgir-headers")
    try:
        for start in range(0, len(missing), HEADER_READS_AT_ONCE):
            names = missing[start : start + HEADER_READS_AT_ONCE]
            futures = [pool.submit(contextvars.copy_context().run, read, name) for name in names]
            found |= {name: future.result() for name, future in zip(names, futures, strict=True)}
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        if known.keys() != kept.keys():
            cache.keep(key, dict(known))
    by_path = {wanted[name].source.path: headers for name, headers in found.items()}
    return [by_path[f.source.path] if f.source.path in by_path else f.headers() for f in files]
