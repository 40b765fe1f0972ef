"""What an open index keeps in memory."""

import threading
from collections.abc import Callable

from tgir.describe.describer import Describer
from tgir.models.library import ModelLibrary
from tgir.recipe import Recipe
from tgir.runtimes import Runtime
from tgir.search.gallery import Gallery
from tgir.search.learning import unpack_lessons
from tgir.store import Reader, Store


class OpenIndex:
    """The networks, once something needs them, and the gallery of the latest commit seen."""

    def __init__(
        self, store: Store, recipe: Recipe, runtime: Callable[[], Runtime], library: ModelLibrary
    ) -> None:
        self.store, self.recipe, self.progress = store, recipe, library.progress
        self.runtime, self.library = runtime, library
        self._describer: Describer | None = None
        self._gallery: Gallery | None = None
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
        snapshot, lessons = reader.pin_vectors(), reader.lessons()

        def load() -> Gallery:
            with self._loading:
                if not self._gallery or self._gallery.version != version:
                    self._gallery = Gallery(
                        snapshot(),
                        version,
                        self.recipe,
                        self.store.derived,
                        self.progress,
                        self.runtime,
                        unpack_lessons(lessons) if lessons else {},
                    )
                return self._gallery

        return load

    def gallery(self) -> Gallery:
        with self.store.reading() as reader:
            load = self.pin_gallery(reader)
        return load()
