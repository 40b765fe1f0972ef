"""Whether the originals can be read. Where they lie is told to the log, and never to a caller."""

import logging
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import HTTPException

import tgir

QUIET_SECONDS, STALLED_SECONDS = 60, 5

logger = logging.getLogger(__name__)


class Originals:
    """It warns at most once a minute, as a lost disk fails every thumbnail."""

    def __init__(self, index: tgir.Index) -> None:
        self._index, self._warned_at, self._probing = index, -math.inf, threading.Lock()

    def are_there(self) -> bool:
        """By a sample. A disk that hangs takes one thread with it, and no more."""
        if not self._probing.acquire(timeout=STALLED_SECONDS):
            self._warn("The originals' disk does not answer.")
            return False
        try:
            missing = self._index.missing_roots()
        finally:
            self._probing.release()
        if missing:
            self._warn(
                f"The originals under {missing[0]} are missing. Check that its disk is mounted."
            )
        return not missing

    @contextmanager
    def unnamed(self) -> Iterator[None]:
        """Answers 404 for an original that cannot be read."""
        try:
            yield
        except tgir.ImageError as error:
            self._warn(str(error))
            raise HTTPException(
                404, "This record's original is missing or cannot be read."
            ) from error

    def _warn(self, message: str) -> None:
        if (now := time.monotonic()) - self._warned_at >= QUIET_SECONDS:
            self._warned_at = now
            logger.warning("%s", message)
