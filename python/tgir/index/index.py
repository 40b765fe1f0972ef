"""The public face of an index."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from tgir.arrays import Floats
from tgir.describe.pinning import pin
from tgir.errors import InputError, StoreError
from tgir.forks import guarded
from tgir.index import adding, editing, seeking
from tgir.index.checking import verify
from tgir.index.comparison import rank_by_each
from tgir.index.duplicates import duplicates
from tgir.index.lessons import learn_elsewhere, stored_recipe
from tgir.index.planning import Wishes
from tgir.index.query import Query, require_page
from tgir.index.records import find_key, original, require_key, require_record
from tgir.index.results import (
    Comparison,
    Duplicate,
    Failure,
    Hit,
    Info,
    Location,
    Report,
    Verification,
)
from tgir.index.searching import search
from tgir.index.state import OpenIndex
from tgir.index.views import view
from tgir.io.images import Box, ImageSource, Picture
from tgir.io.record import Record
from tgir.localise.text import require_words
from tgir.models.library import ModelLibrary
from tgir.presets import Preset, load_preset, preset_names
from tgir.progress import ProgressCallback, silent
from tgir.recipe import Recipe
from tgir.runtimes import Runtime, runtime_chooser
from tgir.search.gallery import searched_bytes
from tgir.search.learning import pack_lessons
from tgir.store import Filter, Restriction, Store, StoredRecord
from tgir.store.filters import Where
from tgir.store.restriction import UNRESTRICTED

PathLike = str | os.PathLike[str]
# So many source folders, and originals in each, tell whether their disks are mounted.
SAMPLED_ROOTS, SAMPLED_FILES = 64, 8


class Index:
    """A searchable folder of records. Get one from `create`, `open` or `open_or_create`.

    `models` names a folder of models, for machines that are offline. `progress` hears of
    downloads, indexing and refitting. Threads may share one Index.
    """

    def __init__(
        self, store: Store, device: str, runtime: Callable[[], Runtime], library: ModelLibrary
    ) -> None:
        with store.reading() as reader:
            self.recipe = stored_recipe(reader, store.folder)
        self.path, self._device = store.folder, str(device).strip().lower()
        self._open: OpenIndex | None = OpenIndex(store, self.recipe, runtime, library)

    @classmethod
    def create(
        cls,
        path: PathLike,
        preset: Preset = "default",
        *,
        device: str = "auto",
        models: PathLike | None = None,
        progress: ProgressCallback = silent,
    ) -> Self:
        """A new, empty index. `path` must not exist, or be an empty folder."""
        runtime, library = runtime_chooser(device), ModelLibrary(models, progress)
        recipe = pin(load_preset(preset), library)
        lessons = pack_lessons(learn_elsewhere(recipe)) if recipe.learn_from else None
        return cls(
            Store.create(Path(path), recipe.model_dump_json(), lessons), device, runtime, library
        )

    @classmethod
    def open(
        cls,
        path: PathLike,
        *,
        device: str = "auto",
        models: PathLike | None = None,
        progress: ProgressCallback = silent,
    ) -> Self:
        store, library = Store.open(Path(path)), ModelLibrary(models, progress)
        return cls(store, device, runtime_chooser(device), library)

    @classmethod
    def open_or_create(
        cls,
        path: PathLike,
        preset: Preset | None = None,
        *,
        device: str = "auto",
        models: PathLike | None = None,
        progress: ProgressCallback = silent,
    ) -> Self:
        """An existing index keeps its recipe, so a `preset` that differs from it is an error.

        A built-in preset's name also fits an index that an earlier release built under that name.
        """
        if not Store.exists(Path(path)):
            preset = preset or "default"
            return cls.create(path, preset, device=device, models=models, progress=progress)
        index = cls.open(path, device=device, models=models, progress=progress)
        is_same_name = preset == index.recipe.name and preset in preset_names()
        if (
            preset
            and not is_same_name
            and pin(load_preset(preset), ModelLibrary(models)) != index.recipe
        ):
            raise InputError(
                f"{path} was built with another recipe ({index.recipe.name!r} as it was then), "
                "which cannot change. Leave out the preset and its changes, or build a new index."
            )
        return index

    def restricted(self, where: Where = None, fields: str | Iterable[str] | None = None) -> Self:
        """A read-only view for readers who may not see everything. It follows later changes.

        A record shows only if it has each field of `where`, and all its values there pass. Its id
        and caption show, and of its metadata only `fields`. Nothing else can be found, counted or
        filtered on.
        """
        narrower, rule = copy.copy(self), (self.restriction or UNRESTRICTED).narrowed(where, fields)
        narrower._open = self._state.restricted(rule)
        return narrower

    @property
    def restriction(self) -> Restriction | None:
        """The rule of a view that `restricted` gave."""
        return self._state.store.restriction

    @property
    def runtime(self) -> str:
        """What the networks run on. With the device "auto", asking makes the choice."""
        return self._state.runtime().name

    @property
    def version(self) -> str:
        """A token that changes whenever any process adds, replaces or removes a picture.

        In a restricted view, it also changes when a record is opened or closed.
        """
        with self._state.store.reading() as reader:
            return reader.version()

    def add(
        self,
        records: Iterable[Record],
        *,
        prune: bool = False,
        defer: bool = False,
        ray: str | None = None,
        restore: Iterable[str] = (),
        redo: Iterable[str] = (),
        dry_run: bool = False,
        allow_mass_removal: bool = False,
    ) -> Report:
        """Add new records and update changed ones. Unreadable pictures are reported, not raised.

        `prune` removes the records whose files have left a collection's folder, and `restore` lets
        ids that were removed by name come back from it. `redo` has patterns, such as "*.tif", for
        ids to describe again. `defer` stores changed captions, and leaves their vectors for
        `catch_up`. `ray` spreads the work over a Ray cluster: "local", "auto", or its HOST:PORT.
        `dry_run` and `allow_mass_removal` are as in `sync`.
        """
        restored, patterns = frozenset(_several(restore)), tuple(map(str, _several(redo)))
        wishes = Wishes(False, prune, restored, allow_mass_removal, patterns)
        return adding.add(self._state, records, wishes, dry_run, self._device, ray, defer)

    def sync(
        self,
        records: Iterable[Record],
        *,
        dry_run: bool = False,
        allow_mass_removal: bool = False,
        defer: bool = False,
        ray: str | None = None,
    ) -> Report:
        """Make the index hold these records and no others. All are read before anything changes.

        `dry_run` only reports. A run that would remove a large share raises MassRemovalError,
        unless `allow_mass_removal`. `defer` and `ray` are as in `add`.
        """
        wishes = Wishes(True, False, frozenset(), allow_mass_removal)
        return adding.add(self._state, records, wishes, dry_run, self._device, ray, defer)

    def update(
        self,
        id: str,
        *,
        caption: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        image: ImageSource | None = None,
        defer: bool = False,
    ) -> None:
        """Replace what is given. A new caption that guides needs the picture, unless `defer`."""
        with self._state.store.writing() as writer:
            stored = require_record(writer, id)
            wanted = Record(stored.id, b"", caption, metadata)
            editing.update(self._state, writer, stored, wanted, image, defer)

    def catch_up(self) -> Report:
        """Bring the vectors up to date with the captions that were deferred."""
        with self._state.store.writing() as writer:
            return editing.describe_again(self._state, writer, writer.deferred_ids())

    def remove(
        self, ids: str | Iterable[str], *, missing_ok: bool = False, erase: bool = False
    ) -> int:
        """Remove records in one commit, and return how many. An unknown id stops it all.

        They stay out of later runs over their folder. `erase` also wipes from the index's files
        whatever is left of them, and of all that was removed or replaced before.
        """
        return editing.remove(self._state, _several(ids), missing_ok, erase)

    def repoint(self, old: PathLike, new: PathLike) -> None:
        """Tell the index that the originals under the folder `old` are now under `new`."""
        before, after = Path(old).resolve(), Path(new).resolve()
        if not after.is_dir():
            raise InputError(f"{new} is not a folder. Name the originals' new place.")
        with self._state.store.writing() as writer:
            roots = writer.roots()
            moves = {r: after / r.relative_to(before) for r in roots if r.is_relative_to(before)}
            if not moves and not any(root.is_relative_to(after) for root in roots):
                raise InputError(
                    f"No original was indexed from {before}. "
                    f"The index's folders are: {', '.join(map(str, roots)) or 'none'}."
                )
            writer.repoint(moves)

    @guarded()
    def refit(self, *, afresh: bool = False) -> None:
        """Fit the whitening, codes and graph now, not in the first search after a change.

        A large index takes in just the change, unless that is over a quarter of it, or `afresh`.
        """
        self._state.refit(afresh)

    @guarded()
    def verify(self, *, repair: bool = False) -> Verification:
        """Check every checksum, and rebuild whatever can be derived with no network.

        `repair` also describes again, from their originals, the pictures whose vectors are damaged.
        """
        return verify(self._state, repair)

    def backup(self, path: PathLike) -> None:
        """Copy the latest commit to a new index at `path`, while searches and a writer go on."""
        self._state.store.back_up(Path(path), self._state.progress)

    def search(
        self,
        *,
        image: ImageSource | None = None,
        id: str | None = None,
        box: Box | None = None,
        text: str | None = None,
        where: Where = None,
        k: int = 10,
        rerank: bool = True,
    ) -> list[Hit]:
        """The best `k` records, best first.

        The query is a picture (`image`, or the record `id`, which is left out), or its region
        `box`, or the thing in it that `text` names; or `text` alone. `where` keeps records whose
        metadata has each value, or one of a list.
        """
        return search(self._state, [Query(image, id, box, text, Filter.of(where), k, rerank)])[0]

    def search_many(
        self,
        queries: Iterable[Mapping[str, Any]],
        *,
        where: Where = None,
        k: int = 10,
        rerank: bool = True,
    ) -> list[list[Hit]]:
        """The hits of each query, which maps `search`'s argument names to values.

        `where`, `k` and `rerank` hold for the queries that do not give their own.
        """
        if isinstance(queries, Mapping) or not isinstance(queries, Iterable):
            raise InputError("search_many takes several queries. Put a single one in a list.")
        shared = {"where": Filter.of(where), "k": k, "rerank": rerank}
        return search(self._state, [Query.of(query, shared) for query in queries])

    @guarded()
    def locate(
        self,
        text: str,
        *,
        image: ImageSource | None = None,
        id: str | None = None,
        box: Box | None = None,
    ) -> Location:
        """Where the words point in the picture, as `search` with the same arguments sees it."""
        if (image is None) == (id is None):
            raise InputError("Words point into one picture. Give `image` or `id`.")
        source = self.get(str(id)) if image is None else image
        return seeking.locate(self._state, source, box, require_words(text))

    @guarded()
    def duplicates(self, where: Where = None) -> list[list[Duplicate]]:
        """The groups of reprints, crops and rescans among the records that pass `where`.

        No network runs, and no original is read.
        """
        passing = Filter.of(where)
        return self._state.deriving(lambda: duplicates(self._state, passing))

    def compare(
        self,
        recipes: Sequence[Recipe],
        queries: Sequence[tuple[str, Box | None]],
        rerank: bool = True,
        as_files: bool = False,
    ) -> Iterator[Comparison]:
        """For each recipe in turn, the ids as it would rank them for each (id, box).

        The index must hold the recipes' parts. Each box goes through the networks only once.
        `as_files` reads each query's original, as if it were given as `image`.
        """
        views = [view(self.recipe, pin(r, self._state.library), self.path) for r in recipes]
        return rank_by_each(self._state, views, queries, rerank, as_files)

    def get(self, id: str) -> StoredRecord:
        with self._state.store.reading() as reader:
            return require_record(reader, id)

    def get_many(self, ids: Iterable[str], where: Where = None) -> dict[str, StoredRecord]:
        """By id, those that the index holds and that pass `where`."""
        wanted, passing = list(ids), Filter.of(where)
        with self._state.store.reading() as reader:
            reader.require_fields(passing)
            keys = {name: key for name in wanted if (key := find_key(reader, name))}
            records = zip(keys, reader.require_records(list(keys.values())), strict=True)
        return {name: record for name, record in records if passing.passes(record.metadata)}

    def records(
        self, where: Where = None, *, start: int = 0, count: int = 100
    ) -> list[StoredRecord]:
        """A page of the records that pass `where`, in the order of their ids."""
        require_page(start=start, count=count)
        passing = Filter.of(where)
        with self._state.store.reading() as reader:
            return reader.page(passing, int(start), int(count))

    def count(self, where: Where = None) -> int:
        """How many records pass `where`."""
        passing = Filter.of(where)
        with self._state.store.reading() as reader:
            return len(reader.keys_where(passing)) if passing else reader.count()

    def fields(self) -> list[str]:
        """The names that `where` takes."""
        with self._state.store.reading() as reader:
            return reader.field_names()

    def values(
        self, field: str, *, containing: str = "", count: int = 50, where: Where = None
    ) -> list[tuple[str, int]]:
        """A field's commonest values among the records that pass `where`, with their counts."""
        require_page(count=count)
        passing = Filter.of(where)
        with self._state.store.reading() as reader:
            return reader.field_values(field, containing, int(count), passing)

    def fingerprints(self) -> set[str]:
        """The SHA-256 of every original, by which a cache can tell what to drop."""
        with self._state.store.reading() as reader:
            return reader.fingerprints()

    def missing_roots(self) -> list[Path]:
        """The source folders that lack most of a sample of their originals, as if unmounted."""
        with self._state.store.reading() as reader:
            samples = reader.sample_files(SAMPLED_ROOTS, SAMPLED_FILES)
        return [
            root
            for root, files in samples.items()
            if 2 * sum(os.access(file, os.R_OK) for file in files) < len(files)
        ]

    def ids(self) -> list[str]:
        with self._state.store.reading() as reader:
            return reader.ids()

    def picture(self, id: str, enough: int | None = None) -> Picture:
        """The record's original. With `enough`, it may be decoded only to that size."""
        return original(self.get(id), enough)

    @guarded()
    def descriptor(self, id: str) -> Floats:
        """The record's stored descriptor: its parts joined, before whitening."""

        def read() -> Floats:
            with self._state.store.reading() as reader:
                key, load_gallery = require_key(reader, id), self._state.pin_gallery(reader)
            gallery = load_gallery()
            return gallery.learner.stored(gallery.snapshot.positions(np.array([key])))

        descriptor: Floats = self._state.deriving(read)[0]
        return descriptor

    def info(self) -> Info:
        store = self._state.store
        with store.reading() as reader:
            row, images = reader.sample_row(), reader.count()
            row_bytes = sum(values.nbytes for values in row.values())
            return Info(
                path=self.path,
                format=reader.format(),
                preset=self.recipe.name,
                images=images,
                captioned=reader.count_captioned(),
                fields=reader.field_names(),
                roots=reader.roots(),
                bytes_per_image=searched_bytes(self.recipe, row) if row else 0,
                vector_bytes_per_image=row_bytes,
                # The folder's size would tell how much a view hides.
                bytes_on_disk=images * row_bytes if store.restriction else store.size_on_disk(),
                deferred=len(reader.deferred_ids()),
                failed=[Failure(*failure) for failure in reader.failures()],
            )

    def close(self) -> None:
        """Free the networks and vectors. Every change is already committed."""
        self._open = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self.count()

    def __contains__(self, id: str) -> bool:
        with self._state.store.reading() as reader:
            return find_key(reader, id) is not None

    @property
    def _state(self) -> OpenIndex:
        if self._open is None:
            raise StoreError(f"The index {self.path} has been closed. Open it again.")
        return self._open


def _several(ids: str | Iterable[str]) -> list[str]:
    return list(ids) if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]
