"""How often one web server is asked, learnt from its refusals.

Many servers answer 429 Too Many Requests without saying what they allow. Each refusal then has two
effects. The server gets a rest, which doubles for as long as it goes on refusing, because some
servers count refused requests against their limit. And the gap between requests widens, and narrows
again only slowly, so that the rate settles a little under the limit.
"""

import math
import threading
import time

from tgir.settings import setting
from tgir.sources.remote.session import RemoteError, RequestSession

# All in seconds, but for the factor by which a refusal widens the gap.
FIRST_REST, LONGEST_REST = 1.0, 60.0
FIRST_GAP, WIDEST_GAP, WIDENING, GAP_HALF_LIFE = 0.1, 60.0, 1.5, 120.0
# A waiting thread looks again this often, as another's success may have ended the rest.
LONGEST_SLEEP = 1.0


class RateLimiter:
    """The spacing of all of a process's requests to one host. Threads share it."""

    def __init__(self) -> None:
        self._queue, self._changing = threading.Lock(), threading.Lock()
        self._sent_at = self._refused_at = self._held_until = -math.inf
        self._gap_when_refused = self._rest = 0.0
        self.recoveries = 0
        """How often the host has answered again after a run of refusals."""

    def await_turn(self, session: RequestSession, host: object) -> float:
        """Wait until a request may be sent, and return that time.

        Raises:
            RemoteError: The session has given the host up, or has ended, or may not wait so long.
        """
        per_minute = setting("requests_per_minute")
        least_gap = 60 / per_minute if per_minute else 0
        session.wait()
        session.tries_for(host)
        self._seconds_imposed(session)  # An impatient session must not queue behind a patient one.
        with self._queue:
            while True:
                chosen = self._sent_at + least_gap - time.monotonic()
                if (seconds := max(chosen, self._seconds_imposed(session))) <= 0:
                    self._sent_at = time.monotonic()
                    return self._sent_at
                session.wait(min(seconds, LONGEST_SLEEP))
                session.tries_for(host)

    def hold(self, seconds: float) -> None:
        """Send nothing for this long, as a `Retry-After` header asks."""
        with self._changing:
            self._held_until = max(self._held_until, time.monotonic() + seconds)

    def note(self, sent_at: float, *, is_refused: bool) -> None:
        """Slow down if the request that was sent at this time got a 429, and else end any rest."""
        with self._changing:
            if sent_at <= self._refused_at:
                return  # It was already under way at the last refusal, so it tells nothing new.
            if is_refused:
                self._gap_when_refused = min(max(WIDENING * self._gap(), FIRST_GAP), WIDEST_GAP)
                self._rest = min(max(2 * self._rest, FIRST_REST), LONGEST_REST)
                self._refused_at = time.monotonic()
            elif self._rest:
                self._rest, self.recoveries = 0, self.recoveries + 1

    def _gap(self) -> float:
        age = time.monotonic() - self._refused_at
        return self._gap_when_refused * math.pow(0.5, age / GAP_HALF_LIFE)

    def _seconds_imposed(self, session: RequestSession) -> float:
        """Return how long the host itself makes the next request wait."""
        with self._changing:
            # Counting the rest from the last request too lets only one at a time test the host.
            rested_at = max(self._refused_at, self._sent_at) + self._rest
            seconds = max(self._held_until, rested_at, self._sent_at + self._gap())
            seconds -= time.monotonic()
        if seconds > session.longest_wait:
            raise RemoteError(
                f"the server asks to be left alone for {seconds:,.0f} s. Try again then",
                may_pass=True,
            )
        return seconds
