"""Small JPEGs of the originals, and their tiles, kept on disk."""

import io
import logging
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from PIL import Image

import tgir
from tgir.pictures.images import Picture
from tgir.render.thumbnail_cache import CacheBudget, ThumbnailFolder, file_name
from tgir.server.tiles import TILE_SIDE, Size, pyramid, tile_of

SIDES = {"small": 480, "large": 1600}
TILES = "tiles"
"""In place of a size: the whole pyramid."""
SLOW_PIXELS = 8_000_000
"""An original of this size counts as a master, which is slow to decode."""
PAGE, POLL_SECONDS, AHEAD_SECONDS = 500, 1, 10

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
    """Name a size of a record's picture in the cache. The name changes with the original.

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
    """A download costs time and often money, so a remote original waits until a reader asks."""
    return is_master(record) and not record.source.is_remote


class Thumbnails:
    """Makes an index's thumbnails and tiles, and keeps its part of the cache up to date."""

    def __init__(self, index: tgir.Index, cache: Path, megabytes: float) -> None:
        self._index = index
        self._folder = ThumbnailFolder(cache, index, for_views=index.restriction is not None)
        self._budget = CacheBudget(cache, megabytes)
        self._latest_pyramid = "", b""
        self._ahead_mark: int | None = None
        cache.mkdir(0o700, parents=True, exist_ok=True)

    def kept(self, name: str, tile: str | None = None) -> bytes | None:
        """A thumbnail, or one tile of a pyramid, if it has been made."""
        with suppress(OSError):
            os.utime(path := self._folder.path(name))
            content = tile_of(path, tile) if tile else path.read_bytes()
            if content and content.endswith(b"\xff\xd9"):  # a power cut may cut it short
                return content
        # Or a cache that is full or too small would have a master decoded for each tile.
        latest, tiles = self._latest_pyramid
        return tile_of(tiles, tile) if tile and name == latest else None

    def make(self, record: tgir.StoredRecord, size: str, name: str) -> bytes:
        """Make a thumbnail or a pyramid from the original, and keep it in the cache."""
        if size == TILES:
            content = pyramid(self._index.picture(record.id).decoded, record.size)
            self._latest_pyramid = name, content
        elif kept := self.kept(name):
            return kept
        else:
            content = as_jpeg(self._index.picture(record.id, enough=SIDES[size] // 2), SIDES[size])
        self._folder.keep(record, name, content)
        self._budget.count(len(content))
        return content

    def keep_current(self, stop: threading.Event) -> None:
        """Until `stop`, deletes the thumbnails of pictures that are removed, replaced or closed."""
        self._after_each_change(stop, self._folder.drop_stale)

    def keep_ahead(self, stop: threading.Event) -> None:
        """Until `stop`, makes the thumbnails that a page would have to wait for."""
        self._after_each_change(stop, lambda: self._make_slow_ones(stop), AHEAD_SECONDS)

    def _after_each_change(
        self, stop: threading.Event, chore: Callable[[], object], seconds: float = POLL_SECONDS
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

    def _make_slow_ones(self, stop: threading.Event) -> None:
        """Go through the records that were added or changed since the last call."""
        while True:
            records, mark = self._index.changes(self._ahead_mark, count=PAGE)
            for record in filter(_is_made_ahead, records):
                if stop.is_set() or self._budget.is_nearly_full():
                    return
                with suppress(tgir.ImageError, tgir.InputError):
                    if not self._folder.path(name := name_of(record, "small")).exists():
                        self.make(record, "small", name)
            self._ahead_mark = mark
            if stop.is_set() or not records:
                return
