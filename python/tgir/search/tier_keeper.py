"""Bringing a large index's tiers up to a commit, at a cost that follows the change."""

import threading
from collections.abc import Callable, Sequence

import numpy as np

from tgir.search.gallery import DERIVATION
from tgir.search.learning import Learner, Lessons, pack_lessons
from tgir.search.slots import Slots
from tgir.search.tier import Tier
from tgir.search.tier_making import TierMaker
from tgir.store import Snapshot, TierFiles


class TierKeeper:
    """The first tier holds the rows on which the lessons were learnt. Later rows get new tiers."""

    def __init__(self, files: TierFiles) -> None:
        self._files, self._turn = files, threading.Lock()
        self._held: list[Tier] = []
        self._listed: list[str] = []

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

        with self._turn:
            slots = placed(seen := self._load())
            if not (has_drifted(seen, slots) or len(slots.missing())):
                return seen, slots
            with self._files.workshop(DERIVATION) as workshop:
                if (tiers := self._load()) is not seen:  # another process was at work
                    slots = placed(tiers)
                if has_drifted(tiers, slots):
                    snapshot.verify(everything := np.arange(len(snapshot)))
                    lessons, draft = learn(), workshop.draft()
                    draft.write_whole(lessons=np.frombuffer(pack_lessons(lessons), np.uint8))
                    tiers = [maker.of_rows(draft, everything, learner(lessons), [])]
                elif len(missing := slots.missing()):
                    snapshot.verify(missing)
                    whitener = learner(tiers[0].lessons)
                    tiers = [*tiers, maker.of_rows(workshop.draft(), missing, whitener, tiers)]
                    if (start := _first_to_merge(tiers)) < len(tiers) - 1:
                        tiers = [*tiers[:start], maker.merged(workshop.draft(), tiers[start:])]
                workshop.publish(DERIVATION, [(tier.name, tier.arrays) for tier in tiers])
                self._held, self._listed = tiers, list(self._files.listed(DERIVATION))
            return tiers, placed(tiers)

    def _load(self) -> list[Tier]:
        listed = self._files.listed(DERIVATION)
        if list(listed) != self._listed:  # else those held may be newer, in a read-only index
            known, tiers = {tier.name: tier for tier in self._held}, []
            for name, arrays in listed.items():
                if name in known:
                    tiers.append(known[name])
                elif mapped := self._files.mapped(name, arrays):
                    tiers.append(Tier(name, mapped))
                else:
                    break  # the later ones link to its slots
            self._held, self._listed = tiers, list(listed)
        return self._held


def _first_to_merge(tiers: Sequence[Tier]) -> int:
    """Each stays over twice the size of all after it: tiers are few, and a row is seldom copied."""
    start = len(tiers) - 1
    while start > 1 and len(tiers[start - 1]) <= 2 * sum(map(len, tiers[start:])):
        start -= 1
    return start
