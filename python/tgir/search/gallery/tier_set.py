"""Bringing the tiers up to a commit, at a cost that follows the change."""

import itertools
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from tgir.search.gallery.derivations import TierBuilder
from tgir.search.gallery.tiers import Slots, Tier
from tgir.settings import setting
from tgir.store import DamagedTierError, TierFiles
from tgir.store.derived import EXTENDING, FITTING, TierWriter


class TierSet:
    """The first tier holds the rows that the parameters were fitted on. Later rows get new ones."""

    def __init__(self, files: TierFiles, damaged: frozenset[str] = frozenset()) -> None:
        self.files, self._damaged = files, damaged
        self._extending, self._holding = threading.Lock(), threading.RLock()
        self._held: list[Tier] = []
        self._listed: list[str] = []
        self._stamps: dict[str, object] = {}

    def is_touched(self) -> bool:
        """Whether a file has been written to since it was mapped, so must be checked again."""
        now = ((self.files.stamps(name), then) for name, then in self._stamps.items())
        return any(stamps and stamps != then for stamps, then in now)

    def current(self, builder: TierBuilder) -> Slots:
        """For a search, which fits afresh only where that costs about what the change would."""

        def is_mostly_missing(slots: Slots) -> bool:
            return 2 * len(slots.missing) > len(builder.snapshot)

        with self._extending:
            return self.refit(builder, is_mostly_missing)

    def refit(self, builder: TierBuilder, is_stale: Callable[[Slots], bool]) -> Slots:
        """Afresh if the tiers are stale, or the gallery is small and has changed."""

        def needs_fit(slots: Slots) -> bool:
            is_small = len(builder.snapshot) < setting("small_gallery")
            return not slots.tiers or (is_small and slots.drift > 0) or is_stale(slots)

        def fit(writer: TierWriter) -> Slots:
            if needs_fit(slots := self._seen_by(writer, builder)):  # unless another just has
                return self._publish(writer, builder, [builder.first(writer.draft())])
            return slots

        def extend(writer: TierWriter) -> Slots:
            if not (slots := self._seen_by(writer, builder)).tiers:  # they have been deleted
                return self._publish(writer, builder, [builder.first(writer.draft())])
            if not len(slots.missing):
                return slots
            tiers = [*slots.tiers, builder.further(writer.draft(), slots.missing, slots.tiers)]
            if (start := _first_to_merge(tiers)) < len(tiers) - 1:
                tiers[start:] = [builder.merged(writer.draft(), tiers[start:])]
            return self._publish(writer, builder, tiers)

        if needs_fit(slots := Slots(builder.snapshot, self._load())):
            slots = self.files.write(FITTING, fit)
        return self.files.write(EXTENDING, extend) if len(slots.missing) else slots

    def _seen_by(self, writer: TierWriter, builder: TierBuilder) -> Slots:
        """No list on disk may name a tier that only this process has."""
        with self._holding:
            tiers, listed = self._load(), self._listed
        shared = itertools.takewhile(lambda tier: tier.name in listed or not writer.keeps, tiers)
        return Slots(builder.snapshot, list(shared))

    def _publish(self, writer: TierWriter, builder: TierBuilder, tiers: list[Tier]) -> Slots:
        is_listed = writer.publish({tier.name: tier.arrays for tier in tiers})
        with self._holding:
            self._hold(tiers, [tier.name for tier in tiers] if is_listed else self._listed)
        return Slots(builder.snapshot, tiers)

    def _load(self) -> list[Tier]:
        with self._holding:
            listed = self.files.listed()
            if list(listed) != self._listed:  # else those held may be newer, in a read-only index
                known, tiers = {tier.name: tier for tier in self._held}, []
                with suppress(DamagedTierError):  # which loses the later ones too: they link to it
                    for name in itertools.takewhile(lambda n: n not in self._damaged, listed):
                        tiers.append(
                            known.get(name) or Tier(name, self.files.mapped(name, listed[name]))
                        )
                self._hold(tiers, list(listed))
            return self._held

    def _hold(self, tiers: list[Tier], listed: list[str]) -> None:
        self._held, self._listed = tiers, listed
        self._stamps = {
            t.name: self._stamps.get(t.name) or self.files.stamps(t.name) for t in tiers
        }


def _first_to_merge(tiers: Sequence[Tier]) -> int:
    """Each stays over twice the size of all after it: tiers are few, and a row is seldom copied."""
    start = len(tiers) - 1
    while start > 1 and len(tiers[start - 1]) <= 2 * sum(map(len, tiers[start:])):
        start -= 1
    return start
