"""The retry limits of one run's requests, and its circuit breaker for hosts that are down."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

# After so many requests in a row have failed, a host gets no more retries, and then no requests.
DOUBTED_AFTER, GIVEN_UP_AFTER = 4, 24


class RemoteError(OSError):
    """A request has failed. The message is a clause, and holds no credential.

    Attributes:
        may_pass: Whether the failure may be transient, as a time-out is and a 404 is not.
    """

    def __init__(self, message: str, *, may_pass: bool = False) -> None:
        super().__init__(message)
        self.may_pass = may_pass


@dataclass
class RequestSession:
    """One run's retry limits, and its count of the failures of each host.

    Threads share one. The next run starts with no memory of what was down.
    """

    tries: int = 5
    """How often a request is sent before it counts as failed."""
    longest_wait: float = 300
    """The most seconds to wait for a server that asks for that, or refuses everything."""
    ended: threading.Event = field(default_factory=threading.Event)
    _failures: Counter[object] = field(default_factory=Counter)
    _refusing_since: dict[object, float] = field(default_factory=dict)
    _unwilling: set[object] = field(default_factory=set)

    @classmethod
    def brief(cls) -> "RequestSession":
        """Make a session with few retries and short waits, for a picture that a reader waits on."""
        return cls(tries=2, longest_wait=5)

    def tries_for(self, host: object) -> int:
        """Return how often a request may be tried. Raises RemoteError if the host is given up."""
        if host in self._unwilling:
            raise RemoteError(
                f"its server has refused every request for over {self.longest_wait:g} s with 429 "
                "Too Many Requests. Run this again later, with TGIR_REQUESTS_PER_MINUTE set under "
                "the server's limit",
                may_pass=True,
            )
        if self._failures[host] >= GIVEN_UP_AFTER:
            raise RemoteError(
                f"its server has failed {GIVEN_UP_AFTER} times in a row, so it was not asked. "
                "Run this again later",
                may_pass=True,
            )
        return 1 if self._failures[host] >= DOUBTED_AFTER else self.tries

    def note(self, host: object, *, has_answered: bool) -> None:
        """Count the outcome of a request, after its retries."""
        self._failures[host] = 0 if has_answered else self._failures[host] + 1
        if has_answered:
            self._refusing_since.pop(host, None)

    @contextmanager
    def attempting(self, host: object) -> Iterator[None]:
        """Count the outcome of a request whose client does its own retries.

        Raises:
            RemoteError: The host has been given up, or the request has failed.
        """
        self.tries_for(host)
        try:
            yield
        except RemoteError as error:
            self.note(host, has_answered=not error.may_pass)
            raise
        self.note(host, has_answered=True)

    def note_refusal(self, host: object) -> None:
        """Count a 429, and give the host up if it has sent nothing else for too long."""
        now = time.monotonic()
        if now - self._refusing_since.setdefault(host, now) > self.longest_wait:
            self._unwilling.add(host)

    def close(self) -> None:
        """End the run, which cuts short the waits and downloads that are under way."""
        self.ended.set()

    def wait(self, seconds: float = 0) -> None:
        """Sleep for some seconds, or raise RemoteError as soon as the run has ended."""
        if self.ended.wait(max(0, seconds)):
            raise RemoteError("the run was stopped", may_pass=True)
