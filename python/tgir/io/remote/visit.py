"""How patient one run is with the machines that it asks."""

import threading
from collections import Counter
from dataclasses import dataclass, field

# After so many requests in a row have failed, a host gets no more retries, and then no requests.
DOUBTED_AFTER, GIVEN_UP_AFTER = 4, 24


class RemoteError(OSError):
    """A request has failed. The message holds no credential."""

    def __init__(self, message: str, *, may_pass: bool = False) -> None:
        super().__init__(message)
        self.may_pass = may_pass


@dataclass
class Visit:
    """Threads share one. The next run starts with no memory of what was down."""

    tries: int = 5
    longest_wait: float = 300
    """A server that asks for more seconds is left alone."""
    ended: threading.Event = field(default_factory=threading.Event)
    """Setting it cuts short the waits and downloads that are under way."""
    _failures: Counter[object] = field(default_factory=Counter)

    @classmethod
    def brief(cls) -> "Visit":
        """For one picture, on which a reader waits."""
        return cls(tries=2, longest_wait=5)

    def tries_for(self, host: object) -> int:
        """Raises RemoteError if the host seems to be down."""
        if self._failures[host] >= GIVEN_UP_AFTER:
            raise RemoteError(
                f"its server has failed {GIVEN_UP_AFTER} times in a row, so it was not asked. "
                "Run this again later",
                may_pass=True,
            )
        return 1 if self._failures[host] >= DOUBTED_AFTER else self.tries

    def note(self, host: object, *, has_answered: bool) -> None:
        """The outcome of a request, after its retries."""
        self._failures[host] = 0 if has_answered else self._failures[host] + 1

    def wait(self, seconds: float = 0) -> None:
        """Raises RemoteError if the run has ended."""
        if self.ended.wait(max(0, seconds)):
            raise RemoteError("the run was stopped", may_pass=True)
