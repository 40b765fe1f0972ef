"""Small JPEGs of the originals, kept on disk."""

import hashlib
import io
import logging
import os
import threading
import uuid
from contextlib import suppress
from pathlib import Path

from PIL import Image

import tgir

SIDES = {"small": 480, "large": 1600}
SLOW_PIXELS = 8_000_000
"""Masters from this size have their small thumbnails made ahead."""
PAGE, POLL_SECONDS, NEARLY_FULL = 500, 10, 0.8

logger = logging.getLogger(__name__)


def as_jpeg(image: Image.Image, side: int) -> bytes:
    """With none of the original's tags."""
    image.thumbnail((side, side), Image.Resampling.LANCZOS)
    image.info = {}
    image.save(file := io.BytesIO(), "JPEG", quality=85)
    return file.getvalue()


def name_of(record: tgir.StoredRecord, size: str) -> str:
    """It changes with the original. Raises ImageError if that is gone, so a withdrawal holds."""
    try:
        status = os.stat(record.source.file or "")  # noqa: PTH116
    except OSError as error:
        raise tgir.ImageError("The original is missing.") from error
    facts = record.source.fingerprint, record.source.page, status.st_size, status.st_mtime_ns
    return hashlib.sha256(repr((*facts, SIDES[size])).encode()).hexdigest()[:32]


class Thumbnails:
    def __init__(self, index: tgir.Index, folder: Path, megabytes: float) -> None:
        self._index, self._folder, self._limit = index, folder, megabytes * 1e6
        self._held: int | None = None
        self._counting = threading.Lock()
        folder.mkdir(0o700, parents=True, exist_ok=True)

    def kept(self, name: str) -> bytes | None:
        try:
            content = self._path(name).read_bytes()
            os.utime(self._path(name))
        except OSError:
            return None
        return content if content.endswith(b"\xff\xd9") else None  # a power cut may cut it short

    def make(self, record_id: str, size: str, name: str) -> bytes:
        if content := self.kept(name):
            return content
        picture = self._index.picture(record_id, enough=SIDES[size] // 2)
        content, path = as_jpeg(picture.image, SIDES[size]), self._path(name)
        draft = path.with_stem(uuid.uuid4().hex)
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            draft.write_bytes(content)
            draft.replace(path)
        except OSError as error:
            logger.warning("A thumbnail was not kept: %s", error)
            with suppress(OSError):
                draft.unlink()
        self._count(len(content))
        return content

    def keep_ahead(self, stop: threading.Event) -> None:
        """Until `stop`, makes the thumbnails that a page would have to wait for."""
        done = None
        while not stop.is_set():
            try:
                if (version := self._index.version) != done:
                    self._make_slow_ones(stop)
                    done = version
            except tgir.Error as error:
                logger.warning("Thumbnails are not being made ahead. %s", error)
            stop.wait(POLL_SECONDS)

    def _make_slow_ones(self, stop: threading.Event) -> None:
        for start in range(0, len(self._index), PAGE):
            for record in self._index.records(start=start, count=PAGE):
                if stop.is_set():
                    return
                if record.size[0] * record.size[1] >= SLOW_PIXELS:
                    if self._count(0) > NEARLY_FULL * self._limit:
                        return
                    with suppress(tgir.ImageError, tgir.InputError):
                        if not self._path(name := name_of(record, "small")).exists():
                            self.make(record.id, "small", name)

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
            for path in self._folder.glob("??/*.thumbnail"):
                with suppress(OSError):
                    files.append(((status := path.stat()).st_mtime_ns, status.st_size, path))
            self._held = sum(length for _, length, _ in files)
            for _, length, path in sorted(files) if self._held > self._limit else ():
                if self._held > NEARLY_FULL * self._limit:
                    path.unlink(missing_ok=True)
                    self._held -= length
            return self._held
