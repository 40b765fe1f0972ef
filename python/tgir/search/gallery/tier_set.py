"""Deciding how the gallery's tiers follow a commit: by a small new tier, or by a fresh fit.

The first tier holds the pictures on which the whitening was fitted. Later pictures get further
tiers with the same parameters, so the cost of a change follows its size and not the gallery's.
"""

import threading
from collections.abc import Callable, Sequence

from tgir.search.gallery.derivations import TierBuilder
from tgir.search.gallery.tiers import Slots, Tier
from tgir.settings import setting
from tgir.store import TierFiles, TierWriter
from tgir.store.derived import EXTENDING, FITTING
from tgir.store.tier_stack import TierStack, count_to_merge


class TierSet:
    """The tiers of one ranking. Those that are named in `damaged` are made again."""

    def __init__(self, files: TierFiles, damaged: frozenset[str] = frozenset()) -> None:
        self.stack = TierStack(files, Tier, damaged)
        # A refit does not take this lock, so no search waits for one.
        self._searching = threading.Lock()

    def current(self, builder: TierBuilder) -> Slots:
        """Bring the tiers up to the builder's commit for a search, and return their slots.

        A search fits afresh only if most pictures are in no tier, as that then costs little more.
        """
        with self._searching:
            return self.refit(builder, lambda slots: 2 * len(slots.missing) > len(builder.snapshot))

    def refit(self, builder: TierBuilder, is_stale: Callable[[Slots], bool]) -> Slots:
        """Bring the tiers up to the builder's commit, and return their slots.

        Everything is fitted afresh if `is_stale` says so, or if a small gallery has changed at all.
        """
        snapshot = builder.snapshot

        def needs_fit(slots: Slots) -> bool:
            is_small = len(snapshot) < setting("small_gallery")
            return not slots.tiers or (is_small and slots.drift > 0) or is_stale(slots)

        def fit(tiers: Sequence[Tier], writer: TierWriter) -> list[Tier] | None:
            return [builder.first(writer.draft())] if needs_fit(Slots(snapshot, tiers)) else None

        def extend(tiers: Sequence[Tier], writer: TierWriter) -> list[Tier] | None:
            if not tiers:  # They were deleted while this process waited for its turn.
                return [builder.first(writer.draft())]
            if not len(missing := Slots(snapshot, tiers).missing):
                return None
            new = builder.further(writer.draft(), missing, tiers)
            # The first tier is never merged, as its size is what drift is measured against.
            if count := count_to_merge([len(tier) for tier in tiers[1:]], len(new)):
                return [*tiers[:-count], builder.merged(writer.draft(), [*tiers[-count:], new])]
            return [*tiers, new]

        slots = Slots(snapshot, self.stack.load())
        if needs_fit(slots):
            slots = Slots(snapshot, self.stack.update(FITTING, fit))
        if len(slots.missing):
            slots = Slots(snapshot, self.stack.update(EXTENDING, extend))
        return slots
