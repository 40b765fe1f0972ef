"""Small JPEGs of the originals, and their tiles, kept on disk."""

import hashlib
import io
import logging
import os
import threading
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from PIL import Image

import tgir
from tgir.io.images import Picture
from tgir.server.tiles import TILE_SIDE, Size, pyramid, tile_of

SIDES = {"small": 480, "large": 1600}
TILES = "tiles"
"""In place of a size: the whole pyramid."""
SLOW_PIXELS = 8_000_000
"""Masters from this size have their small thumbnails made ahead."""
PAGE, POLL_SECONDS, AHEAD_SECONDS, NEARLY_FULL = 500, 1, 10, 0.8

logger = logging.getLogger(__name__)


def fitted(size: Sequence[int], side: int) -> Size:
    """Shrunk, if need be, to lie within a square."""
    scale = side / max(side, *size)
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def as_jpeg(picture: Picture, side: int) -> bytes:
    """With none of the original's tags."""
    size = fitted(picture.size, side)
    image = picture.image.resize(size, Image.Resampling.LANCZOS, reducing_gap=2)
    image.info = {}
    image.save(file := io.BytesIO(), "JPEG", quality=85)
    return file.getvalue()


def name_of(record: tgir.StoredRecord, size: str) -> str:
    """It changes with the original. Raises ImageError if that is gone, so a withdrawal holds."""
    try:
        stamp = record.source.current_stamp()
    except OSError as error:
        place = record.source.file or "memory, from which it was added"
        raise tgir.ImageError(f"The original of {record.id!r} is not in {place}.") from error
    facts = record.source.fingerprint, record.source.page, stamp
    return f"{record.source.fingerprint or '00'}-{_digest((*facts, SIDES.get(size, TILE_SIDE)))}"


def _is_slow(record: tgir.StoredRecord) -> bool:
    """An image service sends a small copy at once, and is asked only when a reader looks."""
    return record.size[0] * record.size[1] >= SLOW_PIXELS and not record.source.iiif


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:32]


class Thumbnails:
    """Each index has a folder in the cache, and its restricted views another."""

    def __init__(self, index: tgir.Index, folder: Path, megabytes: float) -> None:
        self._index, self._cache, self._limit = index, folder, megabytes * 1e6
        self._folder = folder / _digest((index.path.resolve(), index.restriction is None))
        self._held: int | None = None
        self._counting, self._latest_pyramid = threading.Lock(), ("", b"")
        self._ahead_mark: int | None = None
        folder.mkdir(0o700, parents=True, exist_ok=True)

    def kept(self, name: str, tile: str | None = None) -> bytes | None:
        """A thumbnail, or one tile of a pyramid, if it has been made."""
        with suppress(OSError):
            os.utime(path := self._path(name))
            content = tile_of(path, tile) if tile else path.read_bytes()
            if content and content.endswith(b"\xff\xd9"):  # a power cut may cut it short
                return content
        # Or a cache that is full or too small would have a master decoded for each tile.
        latest, tiles = self._latest_pyramid
        return tile_of(tiles, tile) if tile and name == latest else None

    def make(self, record: tgir.StoredRecord, size: str, name: str) -> bytes:
        """From the original, and keeps it."""
        if size == TILES:
            content = pyramid(self._index.picture(record.id).decoded, record.size)
            self._latest_pyramid = name, content
        elif kept := self.kept(name):
            return kept
        else:
            content = as_jpeg(self._index.picture(record.id, enough=SIDES[size] // 2), SIDES[size])
        path = self._path(name)
        draft = path.with_stem(f"{name}-{uuid.uuid4().hex}")
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            draft.write_bytes(content)
            draft.replace(path)
        except OSError as error:
            logger.warning("A thumbnail was not kept: %s", error)
            with suppress(OSError):
                draft.unlink()
        if record.id not in self._index:  # it has gone since, and its thumbnails with it
            path.unlink(missing_ok=True)
        self._count(len(content))
        return content

    def keep_current(self, stop: threading.Event) -> None:
        """Until `stop`, deletes the thumbnails of pictures that are removed, replaced or closed."""
        self._after_each_change(stop, self._drop_stale_ones)

    def keep_ahead(self, stop: threading.Event) -> None:
        """Until `stop`, makes the thumbnails that a page would have to wait for."""
        self._after_each_change(stop, lambda: self._make_slow_ones(stop), AHEAD_SECONDS)

    def _after_each_change(
        self, stop: threading.Event, chore: Callable[[], None], seconds: float = POLL_SECONDS
    ) -> None:
        done, complaint = None, None
        while not stop.is_set():
            try:
                if (version := self._index.version) != done:
                    chore()
                    done, complaint = version, None
            except (tgir.Error, OSError) as error:
                if complaint != (complaint := str(error)):
                    logger.warning("Thumbnails are not being kept up to date. %s", error)
            stop.wait(seconds)

    def _drop_stale_ones(self) -> None:
        if paths := list(self._folder.glob("??/*.thumbnail")):
            held = self._index.fingerprints()
            for path in paths:
                if path.name.partition("-")[0] not in held:
                    path.unlink(missing_ok=True)

    def _make_slow_ones(self, stop: threading.Event) -> None:
        while True:
            records, mark = self._index.changes(self._ahead_mark, count=PAGE)
            for record in filter(_is_slow, records):
                if stop.is_set() or self._count(0) > NEARLY_FULL * self._limit:
                    return
                with suppress(tgir.ImageError, tgir.InputError):
                    if not self._path(name := name_of(record, "small")).exists():
                        self.make(record, "small", name)
            self._ahead_mark = mark
            if stop.is_set() or not records:
                return

    def _path(self, name: str) -> Path:
        # Not .jpg, or a cache inside the archive's folder would be indexed.
        return self._folder / name[:2] / f"{name}.thumbnail"

    def _count(self, more: int) -> int:
        """The bytes held. Past the limit, the least recently used go."""
        with self._counting:
            if self._held is not None and self._held + more <= self._limit:
                self._held += more
                return self._held
            files = []
            for path in self._cache.rglob("*.thumbnail"):
                with suppress(OSError):
                    files.append(((status := path.stat()).st_mtime_ns, status.st_size, path))
            self._held = sum(length for _, length, _ in files)
            for _, length, path in sorted(files) if self._held > self._limit else ():
                if self._held > NEARLY_FULL * self._limit:
                    path.unlink(missing_ok=True)
                    self._held -= length
            return self._held
