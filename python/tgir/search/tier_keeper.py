"""Bringing a large index's tiers up to a commit, at a cost that follows the change."""

import itertools
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from tgir.search.gallery import DERIVATION
from tgir.search.learning import Learner, Lessons, pack_lessons
from tgir.search.slots import Slots
from tgir.search.tier import Tier
from tgir.search.tier_making import TierMaker
from tgir.store import DamagedTierError, Snapshot, TierFiles
from tgir.store.tier_files import Workshop


class TierKeeper:
    """The first tier holds the rows on which the lessons were learnt. Later rows get new tiers."""

    def __init__(self, files: TierFiles, damaged: frozenset[str] = frozenset()) -> None:
        self._files, self._turn, self.damaged = files, threading.Lock(), damaged
        self._held: list[Tier] = []
        self._listed: list[str] = []
        self._stamps: dict[str, object] = {}

    def is_touched(self) -> bool:
        """Whether a file has been written to since it was mapped, so must be checked again."""
        now = ((self._files.stamps(name), then) for name, then in self._stamps.items())
        return any(stamps and stamps != then for stamps, then in now)

    def current(
        self,
        snapshot: Snapshot,
        maker: TierMaker,
        learn: Callable[[], Lessons],
        learner: Callable[[Lessons], Learner],
        patience: float,
    ) -> tuple[Sequence[Tier], Slots]:
        """All is fitted afresh once changes exceed the share `patience` of the first tier."""

        def placed(tiers: Sequence[Tier]) -> Slots:
            return Slots(snapshot, [tier.identities for tier in tiers])

        def has_drifted(tiers: Sequence[Tier], slots: Slots) -> bool:
            if not tiers:
                return True
            fitted = len(tiers[0])
            changes = (
                len(slots.dead()) + len(snapshot) - np.count_nonzero(slots.positions[:fitted] >= 0)
            )
            return bool(changes > patience * fitted)

        def catch_up(workshop: Workshop) -> list[Tier]:
            tiers = self._load()  # another process may have been at work
            if workshop.is_kept:  # no list may name a tier that only this process has
                tiers = list(itertools.takewhile(lambda tier: tier.name in self._listed, tiers))
            if has_drifted(tiers, slots := placed(tiers)):
                snapshot.verify(everything := np.arange(len(snapshot)))
                draft, lessons = workshop.draft(), learn()
                draft.write_whole(lessons=np.frombuffer(pack_lessons(lessons), np.uint8))
                tiers = [maker.of_rows(draft, everything, learner(lessons), [])]
            elif len(missing := slots.missing()):
                snapshot.verify(missing)
                whitener = learner(tiers[0].lessons)
                tiers = [*tiers, maker.of_rows(workshop.draft(), missing, whitener, tiers)]
                if (start := _first_to_merge(tiers)) < len(tiers) - 1:
                    tiers = [*tiers[:start], maker.merged(workshop.draft(), tiers[start:])]
            workshop.publish(DERIVATION, {tier.name: tier.arrays for tier in tiers})
            self._hold(tiers, list(self._files.listed(DERIVATION)))
            return tiers

        with self._turn:
            slots = placed(seen := self._load())
            if not (has_drifted(seen, slots) or len(slots.missing())):
                return seen, slots
            tiers = self._files.make(DERIVATION, catch_up)
            return tiers, placed(tiers)

    def _load(self) -> list[Tier]:
        listed = self._files.listed(DERIVATION)
        if list(listed) != self._listed:  # else those held may be newer, in a read-only index
            known, tiers = {tier.name: tier for tier in self._held}, []
            with suppress(DamagedTierError):  # which loses the later ones too: they link to it
                for name in itertools.takewhile(lambda name: name not in self.damaged, listed):
                    tiers.append(
                        known.get(name) or Tier(name, self._files.mapped(name, listed[name]))
                    )
            self._hold(tiers, list(listed))
        return self._held

    def _hold(self, tiers: list[Tier], listed: list[str]) -> None:
        self._held, self._listed = tiers, listed
        self._stamps = {
            t.name: self._stamps.get(t.name) or self._files.stamps(t.name) for t in tiers
        }


def _first_to_merge(tiers: Sequence[Tier]) -> int:
    """Each stays over twice the size of all after it: tiers are few, and a row is seldom copied."""
    start = len(tiers) - 1
    while start > 1 and len(tiers[start - 1]) <= 2 * sum(map(len, tiers[start:])):
        start -= 1
    return start
