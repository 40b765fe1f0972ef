"""The gallery of the latest commit that a process has seen, and its upkeep."""

import logging
import threading
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import TypeVar

from tgir.progress import ProgressCallback
from tgir.recipe import Recipe
from tgir.runtimes.device import Device
from tgir.search.fit.transform import unpack_parameters
from tgir.search.gallery.derivations import Derivation, TierBuilder, derivation_key
from tgir.search.gallery.gallery import Gallery
from tgir.search.gallery.tier_set import TierSet
from tgir.search.gallery.tiers import KEYS, Slots
from tgir.settings import setting
from tgir.store import DamagedTierError, Reader, Store
from tgir.store.segments import verify_segments

# Each attempt finds one damaged tier, and an index has fewer tiers than this.
MOST_MENDS = 24

T = TypeVar("T")

logger = logging.getLogger(__name__)


class GalleryCache:
    """Keeps the latest gallery, and its tiers up to date. Restricted views share their index's.

    Args:
        store: The index.
        recipe: The recipe to rank by, whose ranking may differ from the stored one's.
        derivations_of: Gives what the search pipeline of a recipe needs to have derived.
        progress: Is told of long derivations.
        device: Gives the device for building a large graph, and is called only then.
    """

    def __init__(
        self,
        store: Store,
        recipe: Recipe,
        derivations_of: Callable[[Recipe], Sequence[Derivation]],
        progress: ProgressCallback,
        device: Callable[[], Device],
    ) -> None:
        self._store, self._recipe, self._progress, self._device = store, recipe, progress, device
        self._derivations = derivations_of(recipe)
        self._key_of = cache(lambda each: derivation_key(each, derivations_of(each)))
        self._lock, self._damaged = threading.Lock(), frozenset[str]()
        self._tiers: TierSet | None = None
        self._latest: tuple[str, Gallery, TierBuilder] | None = None

    def open(self, reader: Reader) -> Callable[[], Gallery]:
        """Return a function that gives the gallery of the commit that `reader` sees.

        That function is slow, so call it after the reader's transaction has ended.
        """
        load = self._open(reader)
        return lambda: load()[0]

    def latest(self) -> Gallery:
        """Return the gallery of the latest commit."""
        with self._store.reading() as reader:
            load = self.open(reader)
        return load()

    def mending(self, work: Callable[[], T]) -> T:
        """Return the result of `work`, trying again whenever it finds a tier to be damaged.

        All work on a gallery goes through this, and must open its gallery inside `work`. This also
        drops whatever the work derived from records that were erased meanwhile.
        """
        with self._store.derived.undone_by_erasure(self.forget):
            if (tiers := self._tiers) and tiers.stack.is_touched():
                self.forget()
            for _ in range(MOST_MENDS):
                try:
                    return work()
                except DamagedTierError as error:
                    if error.tier not in self._damaged:
                        logger.warning(
                            "A tier of %s is damaged, and is made again.", self._store.folder
                        )
                        self.forget(error.tier)
            return work()

    def forget(self, *damaged: str) -> None:
        """Make the next gallery map its tiers afresh, and rebuild the `damaged` ones."""
        with self._lock:
            self._damaged = self._damaged.union(damaged)
            self._tiers = self._latest = None

    def refit(self, most_drift: float) -> None:
        """Bring the tiers up to date, fitting afresh if their drift exceeds `most_drift`.

        Drift is the number of rows added and removed, as a share of those that were last fitted.
        """
        self.mending(partial(self._refit, most_drift))

    def has_outgrown_its_fit(self) -> bool:
        """Tell whether the index has more than doubled since its last fit, mapping no file."""
        with self._store.reading() as reader:
            count = reader.count() + reader.count_prints()
            listed = self._tier_set(reader.recipe()).stack.files.listed()
        for first_tier in listed.values():
            _, (fitted,), _ = first_tier[KEYS]
            return count > 2 * fitted
        return False

    def delete_other_rankings(self) -> None:
        """Delete the tiers of every other ranking. Its next search makes them again."""
        with self._store.reading() as reader:
            kept = self._tier_set(reader.recipe()).stack.files.folder
        derived = self._store.derived
        derived.delete(
            [folder for folder in derived.folders() if folder != kept and "-" in folder.name]
        )

    def _refit(self, most_drift: float) -> None:
        with self._store.reading() as reader:
            if reader.is_empty():
                self._store.derived.delete(self._store.derived.folders())
                return
            load, tiers = self._open(reader), self._tier_set(reader.recipe())
        gallery, builder = load()
        slots = tiers.refit(builder, lambda slots: slots.drift > most_drift)
        # The gallery is replaced and not changed, so that a search under way keeps one whitening.
        with self._lock:
            if self._latest and self._latest[1] is gallery:
                refitted = Gallery(self._recipe, gallery.snapshot, gallery.blanks, lambda: slots)
                self._latest = self._latest[0], refitted, builder

    def _open(self, reader: Reader) -> Callable[[], tuple[Gallery, TierBuilder]]:
        version = reader.vectors_version()
        if (latest := self._latest) and latest[0] == version:
            return lambda: latest[1:]
        reader.require_sound_recipe()
        open_snapshot = reader.open_snapshot(earlier=latest[1].snapshot if latest else None)
        given, blanks = reader.fitted_elsewhere(), reader.blank_keys()
        tiers = self._tier_set(reader.recipe())

        def load() -> tuple[Gallery, TierBuilder]:
            with self._lock:
                if self._latest and self._latest[0] == version:
                    return self._latest[1:]
                snapshot = open_snapshot(check=False)
                # A larger index's segments are checked as they are derived.
                size = sum(each.row_bytes * each.entry.rows for each in snapshot.segments)
                if size <= setting("checked_bytes"):
                    verify_segments(snapshot.segments)
                builder = TierBuilder(
                    recipe=self._recipe,
                    derivations=self._derivations,
                    snapshot=snapshot,
                    given=unpack_parameters(given) if given else {},
                    progress=self._progress,
                    device=self._device,
                )
                derive: Callable[[], Slots] = partial(tiers.current, builder)
                gallery = Gallery(self._recipe, snapshot, snapshot.every_position(blanks), derive)
                if tiers is self._tiers:  # Otherwise they have been found damaged meanwhile.
                    self._latest = version, gallery, builder
                return gallery, builder

        return load

    def _tier_set(self, stored: Recipe) -> TierSet:
        """Return this ranking's tiers. An upgrade of the `stored` recipe may have moved them."""
        key = self._key_of(self._recipe)
        files = self._store.derived.tier_files(key, key == self._key_of(stored))
        if (tiers := self._tiers) is None or tiers.stack.files.folder != files.folder:
            tiers = self._tiers = TierSet(files, self._damaged)
        return tiers
