"""Reports originals that cannot be read. Their paths go to the log, and never to a caller."""

import logging
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import HTTPException

import tgir
from tgir.text.messages import Message

QUIET_SECONDS, STALLED_SECONDS = 60, 5

logger = logging.getLogger(__name__)


class OriginalsMonitor:
    """A watch on an index's originals, which warns in the log when they cannot be read.

    It warns at most once a minute, because a lost disk fails every thumbnail.
    """

    def __init__(self, index: tgir.Index) -> None:
        self._index, self._warned_at, self._probing = index, -math.inf, threading.Lock()

    def are_reachable(self) -> bool:
        """Tell whether the local originals' disks are mounted, by checking a sample of files.

        Only one thread checks at a time, so a disk that hangs blocks that thread alone. The others
        give up after `STALLED_SECONDS`, and return False.
        """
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
    def hiding_paths(self) -> Iterator[None]:
        """Log an ImageError that the block raises, and answer with a 404 that names no path."""
        try:
            yield
        except tgir.ImageError as error:
            self._warn(str(error))
            raise HTTPException(
                404, Message("This record's original is missing or cannot be read.")
            ) from error

    def _warn(self, message: str) -> None:
        if (now := time.monotonic()) - self._warned_at >= QUIET_SECONDS:
            self._warned_at = now
            logger.warning("%s", message)
