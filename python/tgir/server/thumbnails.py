"""Makes thumbnails and tiles from the originals, and keeps them in a cache on disk."""

import io
import logging
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from PIL import Image

import tgir
from tgir.index.thumbnail_cache import RECORDS_AT_ONCE, CacheBudget, ThumbnailFolder, file_name
from tgir.pictures.images import Picture
from tgir.server.tiles import TILE_SIDE, Size, pyramid, read_tile

SIDES = {"small": 480, "large": 1600}
"""The longer side of each size of thumbnail, in pixels."""
TILES = "tiles"
"""Stands in place of a key of SIDES, for the whole pyramid of tiles."""
SLOW_PIXELS = 8_000_000
"""An original of this size counts as a master, which is slow to decode."""
# The index is checked this often for stale thumbnails, and for masters whose thumbnails to make.
POLL_SECONDS, AHEAD_SECONDS = 1, 10

logger = logging.getLogger(__name__)


def fit_within(size: Sequence[int], side: int) -> Size:
    """Scale a width and height down, if need be, so that neither is over `side` pixels."""
    scale = side / max(side, *size)
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def as_jpeg(picture: Picture, side: int) -> bytes:
    """Encode a picture as a JPEG of at most `side` pixels a side, without the original's tags."""
    size = fit_within(picture.size, side)
    image = picture.image.resize(size, Image.Resampling.LANCZOS, reducing_gap=2)
    image.info = {}
    image.save(file := io.BytesIO(), "JPEG", quality=85)
    return file.getvalue()


def cache_name(record: tgir.StoredRecord, size: str) -> str:
    """Return the cache file's name for a record's picture at `size`, a key of SIDES or TILES.

    The name changes whenever the original does.

    Raises:
        ImageError: The original is gone. Deleting a file must also withdraw its thumbnail.
    """
    try:
        stamp = record.source.current_stamp()
    except OSError as error:
        place = record.source.file or "memory, from which it was added"
        raise tgir.ImageError(f"The original of {record.id!r} is not in {place}.") from error
    return file_name(record, rendition=(stamp, SIDES.get(size, TILE_SIDE)))


def is_master(record: tgir.StoredRecord) -> bool:
    """Tell whether a thumbnail needs a large original decoded. A IIIF server sends a small copy."""
    return record.size[0] * record.size[1] >= SLOW_PIXELS and not record.source.serves_small_copies


def _is_made_ahead(record: tgir.StoredRecord) -> bool:
    """Tell whether a record's thumbnail is made before anyone asks, as a local master's is.

    A download costs time and often money, so a remote original waits until a reader asks.
    """
    return is_master(record) and not record.source.is_remote


class Thumbnails:
    """An index's thumbnails and tiles, made on demand and cached. Threads may share it."""

    def __init__(self, index: tgir.Index, cache: Path, megabytes: float) -> None:
        self._index = index
        self._folder = ThumbnailFolder(cache, index, for_views=index.restriction is not None)
        self._budget = CacheBudget(cache, megabytes)
        self._latest_pyramid = "", b""
        self._ahead_mark: int | None = None
        cache.mkdir(0o700, parents=True, exist_ok=True)

    def cached(self, name: str, tile: str | None = None) -> bytes | None:
        """Return the cached thumbnail `name`, or a `tile` of that pyramid, or None if not made."""
        with suppress(OSError):
            os.utime(path := self._folder.path(name))
            content = read_tile(path, tile) if tile else path.read_bytes()
            # A power cut may have left the file without the marker that ends a JPEG.
            if content and content.endswith(b"\xff\xd9"):
                return content
        # The latest pyramid stays in memory, or a full cache would cost a decoding for each tile.
        latest, tiles = self._latest_pyramid
        return read_tile(tiles, tile) if tile and name == latest else None

    def make(self, record: tgir.StoredRecord, size: str, name: str) -> bytes:
        """Make a record's thumbnail or pyramid, cache it as `name`, and return its bytes.

        `size` is a key of `SIDES` for a JPEG thumbnail, or `TILES` for a pyramid's ZIP file.
        """
        if size == TILES:
            content = pyramid(self._index.picture(record.id).decoded, record.size)
            self._latest_pyramid = name, content
        elif cached := self.cached(name):
            return cached
        else:
            content = as_jpeg(self._index.picture(record.id, enough=SIDES[size] // 2), SIDES[size])
        self._folder.keep(record, name, content)
        self._budget.count(len(content))
        return content

    def keep_current(self, stop: threading.Event) -> None:
        """Delete the cached files of removed, replaced or closed records, until `stop` is set."""
        self._after_each_change(stop, self._folder.drop_stale)

    def keep_ahead(self, stop: threading.Event) -> None:
        """Make the small thumbnails of new local masters in advance, until `stop` is set."""
        self._after_each_change(stop, lambda: self._make_ahead(stop), AHEAD_SECONDS)

    def _after_each_change(
        self, stop: threading.Event, chore: Callable[[], object], seconds: float = POLL_SECONDS
    ) -> None:
        """Run `chore` now and after each change to the index, checking every `seconds`.

        A chore that fails is tried again, and its error is logged unless it is the same as before.
        """
        done, complaint = None, None
        while not stop.is_set():
            try:
                if (version := self._index.version) != done:
                    chore()
                    done, complaint = version, None
            except (tgir.Error, OSError) as error:
                if str(error) != complaint:
                    complaint = str(error)
                    logger.warning("Thumbnails are not being kept up to date. %s", error)
            stop.wait(seconds)

    def _make_ahead(self, stop: threading.Event) -> None:
        """Make the small thumbnail of each local master that has changed since the last call."""
        while True:
            records, mark = self._index.changes(self._ahead_mark, count=RECORDS_AT_ONCE)
            for record in filter(_is_made_ahead, records):
                if stop.is_set() or self._budget.is_nearly_full():
                    return
                with suppress(tgir.ImageError, tgir.InputError):
                    if not self._folder.path(name := cache_name(record, "small")).exists():
                        self.make(record, "small", name)
            self._ahead_mark = mark
            if stop.is_set() or not records:
                return
