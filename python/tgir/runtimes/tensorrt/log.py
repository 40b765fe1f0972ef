"""Turning TensorRT's failures into exceptions that state their cause.

TensorRT reports a failure by returning False or None, and gives the cause only to its logger.
"""

import logging
from collections import deque
from functools import cache
from typing import Any, TypeVar

from tgir.ops.cuda.libraries import failure

logger = logging.getLogger(__name__)

T = TypeVar("T")


class Log:
    """The recent error messages from TensorRT.

    Attributes:
        listener: The logger to pass to TensorRT, which collects the messages.
    """

    def __init__(self, trt: Any) -> None:
        self._errors = errors = deque[str](maxlen=64)

        class Listener(trt.ILogger):  # type: ignore[misc]
            def __init__(self) -> None:
                trt.ILogger.__init__(self)

            def log(self, severity: Any, message: str) -> None:
                if int(severity) <= int(trt.ILogger.Severity.ERROR):
                    errors.append(message)
                if int(severity) <= int(trt.ILogger.Severity.WARNING):
                    logger.debug("TensorRT: %s", message)

        self.listener = Listener()

    def forget(self) -> None:
        """Discard the collected errors, so that they are not blamed for a later failure."""
        self._errors.clear()

    def cause(self) -> str:
        """Return the first two collected errors as one line, and discard them all.

        Later errors only follow from the first ones.
        """
        first = list(self._errors.copy())[:2]
        self.forget()
        return " ".join(" ".join(first).split()) or "TensorRT gave no reason"

    def checked(self, result: T | None, doing: str) -> T:
        """Return a TensorRT call's result, or raise `DeviceError` if that is None or False.

        `doing` names the step in the error message, as in "running the graph".
        """
        if result is None or result is False:
            raise failure(doing, self.cause())
        return result


@cache
def log_of(trt: Any) -> Log:
    """Return the one log that this process uses for a TensorRT module.

    TensorRT keeps the first logger that it is given for as long as the process lives.
    """
    return Log(trt)
