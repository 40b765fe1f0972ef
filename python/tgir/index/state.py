"""What an open index keeps in memory."""

import threading
from collections.abc import Callable

from tgir.describe.describer import Describer
from tgir.models.library import ModelLibrary
from tgir.recipe import Recipe
from tgir.runtimes import Runtime
from tgir.search.gallery import Gallery
from tgir.search.learning import Lessons, unpack_lessons
from tgir.search.tier_keeper import TierKeeper
from tgir.search.tiered_gallery import TieredGallery, needs_tiers
from tgir.store import Reader, Snapshot, Store

# Checksums take about a second for this. A larger index's segments are checked as they are derived.
MOST_CHECKED_BYTES = 1 << 30


class OpenIndex:
    """The networks, once something needs them, and the gallery of the latest commit seen."""

    def __init__(
        self, store: Store, recipe: Recipe, runtime: Callable[[], Runtime], library: ModelLibrary
    ) -> None:
        self.store, self.recipe, self.progress = store, recipe, library.progress
        self.runtime, self.library = runtime, library
        self._describer: Describer | None = None
        self._gallery: Gallery | None = None
        self._keeper = TierKeeper(store.tier_files)
        self._loading = threading.Lock()

    def describer(self) -> Describer:
        with self._loading:
            if self._describer is None:
                self._describer = Describer(self.recipe, self.library, self.runtime())
            return self._describer

    def pin_gallery(self, reader: Reader) -> Callable[[], Gallery]:
        """Pins what `reader` sees. Call the result after the transaction, as it may be slow."""
        version, latest = reader.vectors_version(), self._gallery
        if latest and latest.version == version:
            return lambda: latest
        snapshot = reader.pin_vectors(earlier=latest.snapshot if latest else None)
        lessons, blanks = reader.lessons(), reader.blank_keys()

        def load() -> Gallery:
            with self._loading:
                if not self._gallery or self._gallery.version != version:
                    given = unpack_lessons(lessons) if lessons else {}
                    gallery = self._gallery_of(snapshot(check=False), version, given)
                    gallery.blanks = gallery.snapshot.positions(blanks)
                    self._gallery = gallery
                return self._gallery

        return load

    def gallery(self) -> Gallery:
        with self.store.reading() as reader:
            load = self.pin_gallery(reader)
        return load()

    def forget_gallery(self) -> None:
        with self._loading:
            self._gallery, self._keeper = None, TierKeeper(self.store.tier_files)

    def refit(self, afresh: bool) -> None:
        gallery = self.gallery()
        # What was derived for an index of the other size only takes up space.
        is_tiered = isinstance(gallery, TieredGallery)
        (self.store.derived if is_tiered else self.store.tier_files).clear()
        if len(gallery.snapshot):
            refitted = gallery.refitted(afresh)
            with self._loading:
                self._gallery = refitted if self._gallery is gallery else self._gallery

    def _gallery_of(self, snapshot: Snapshot, version: str, lessons: Lessons) -> Gallery:
        recipe, is_tiered = self.recipe, needs_tiers(self.recipe, len(snapshot))
        size = sum(segment.row_bytes * segment.entry.rows for segment in snapshot.segments)
        for segment in () if is_tiered and size > MOST_CHECKED_BYTES else snapshot.segments:
            segment.verify()
        rest = self.progress, self.runtime, lessons
        if is_tiered:
            return TieredGallery(snapshot, version, recipe, self._keeper, *rest)
        return Gallery(snapshot, version, recipe, self.store.derived, *rest)
