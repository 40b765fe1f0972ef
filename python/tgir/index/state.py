"""What an open index keeps in memory."""

import copy
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self, TypeVar

from tgir.describe.describer import Describer
from tgir.models.library import ModelLibrary
from tgir.recipe import Recipe
from tgir.runtimes import Runtime
from tgir.search.gallery import Gallery
from tgir.search.learning import Lessons, unpack_lessons
from tgir.search.tier_keeper import TierKeeper
from tgir.search.tiered_gallery import TieredGallery, needs_tiers
from tgir.store import DamagedTierError, Reader, Restriction, Snapshot, Store

# Checksums take about a second for this. A larger index's segments are checked as they are derived.
MOST_CHECKED_BYTES = 1 << 30
# Each finds one damaged tier, and an index has fewer than this.
MOST_MENDS = 24

T = TypeVar("T")

logger = logging.getLogger(__name__)


@dataclass
class _Loaded:
    """An index shares this with its restricted views."""

    keeper: TierKeeper
    describer: Describer | None = None
    gallery: Gallery | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


class OpenIndex:
    """The networks, once something needs them, and the gallery of the latest commit seen."""

    def __init__(
        self, store: Store, recipe: Recipe, runtime: Callable[[], Runtime], library: ModelLibrary
    ) -> None:
        self.store, self.recipe, self.progress = store, recipe, library.progress
        self.runtime, self.library = runtime, library
        self._loaded = _Loaded(TierKeeper(store.tier_files))

    def restricted(self, restriction: Restriction) -> Self:
        """The same index, read through `restriction`."""
        view = copy.copy(self)
        view.store = Store(self.store.folder, restriction)
        return view

    def describer(self) -> Describer:
        with (loaded := self._loaded).lock:
            if loaded.describer is None:
                loaded.describer = Describer(self.recipe, self.library, self.runtime())
            return loaded.describer

    def deriving(self, work: Callable[[], T]) -> T:
        """Goes around all work on a gallery, and does it again if a tier proves to be damaged."""
        erasure = self.store.derived.last_erasure()
        if self._loaded.keeper.is_touched():
            self.forget_gallery()
        try:
            for _ in range(MOST_MENDS):
                try:
                    return work()
                except DamagedTierError as error:
                    if error.tier not in self._loaded.keeper.damaged:
                        logger.warning(
                            "A tier of %s is damaged, and is made again.", self.store.folder
                        )
                        self.forget_gallery(error.tier)
            return work()
        finally:
            if erasure != self.store.derived.last_erasure():  # it may have saved erased rows
                self.store.derived.clear()
                self.store.tier_files.clear()
                self.forget_gallery()

    def pin_gallery(self, reader: Reader) -> Callable[[], Gallery]:
        """Pins what `reader` sees. Call the result after the transaction, as it may be slow."""
        loaded, version = self._loaded, reader.vectors_version()
        if (latest := loaded.gallery) and latest.version == version:
            return lambda: latest
        reader.require_sound_recipe()
        snapshot = reader.pin_vectors(earlier=latest.snapshot if latest else None)
        lessons, blanks = reader.lessons(), reader.blank_keys()

        def load() -> Gallery:
            with loaded.lock:
                if not loaded.gallery or loaded.gallery.version != version:
                    given = unpack_lessons(lessons) if lessons else {}
                    gallery = self._gallery_of(snapshot(check=False), version, given)
                    gallery.blanks = gallery.snapshot.positions(blanks)
                    loaded.gallery = gallery
                return loaded.gallery

        return load

    def gallery(self) -> Gallery:
        with self.store.reading() as reader:
            load = self.pin_gallery(reader)
        return load()

    def forget_gallery(self, *damaged: str) -> None:
        """The next one maps its tiers afresh, and passes over the `damaged` ones."""
        with (loaded := self._loaded).lock:
            loaded.keeper = TierKeeper(self.store.tier_files, loaded.keeper.damaged.union(damaged))
            loaded.gallery = None

    def refit(self, afresh: bool) -> None:
        self.store.require_unrestricted()
        self.deriving(lambda: self._refit(afresh))

    def _refit(self, afresh: bool) -> None:
        gallery = self.gallery()
        # What was derived for an index of the other size only takes up space.
        is_tiered = isinstance(gallery, TieredGallery)
        (self.store.derived if is_tiered else self.store.tier_files).clear()
        if len(gallery.snapshot):
            refitted = gallery.refitted(afresh)
            with (loaded := self._loaded).lock:
                loaded.gallery = refitted if loaded.gallery is gallery else loaded.gallery

    def _gallery_of(self, snapshot: Snapshot, version: str, lessons: Lessons) -> Gallery:
        recipe, is_tiered = self.recipe, needs_tiers(self.recipe, len(snapshot))
        size = sum(segment.row_bytes * segment.entry.rows for segment in snapshot.segments)
        for segment in () if is_tiered and size > MOST_CHECKED_BYTES else snapshot.segments:
            segment.verify()
        rest = self.progress, self.runtime, lessons
        if is_tiered:
            return TieredGallery(snapshot, version, recipe, self._loaded.keeper, *rest)
        return Gallery(snapshot, version, recipe, self.store.derived, *rest)
