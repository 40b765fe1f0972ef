"""The public face of an index."""

import copy
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from tgir.arrays import Floats
from tgir.catalogue.choices import ChosenColumns
from tgir.describe.columns import FRAME
from tgir.describe.describer import Describer
from tgir.describe.resolving import resolve
from tgir.errors import InputError, StoreError
from tgir.forks import guarded
from tgir.index import fields, maintenance
from tgir.index.alignment import Affine, alignment
from tgir.index.columns import fitted_elsewhere, on_stored_parts
from tgir.index.duplicates import duplicates
from tgir.index.fields import FieldInfo
from tgir.index.ingest import run
from tgir.index.ingest.indexer import Indexer
from tgir.index.ingest.planning import IngestOptions
from tgir.index.lettering import read_lettering
from tgir.index.results import Comparison, Duplicate, Failure, Holding, Info, Report, Verification
from tgir.index.upgrade import upgrade
from tgir.localise.text import require_words
from tgir.models.library import ModelLibrary
from tgir.pictures.boxes import WHOLE, Box, inside, rounded
from tgir.pictures.images import ImageSource, Picture, read_picture
from tgir.presets import Preset, load_preset, preset_names, reranked
from tgir.progress import ProgressCallback, silent
from tgir.recipe import Recipe
from tgir.runtimes import Runtime, runtime_chooser
from tgir.search.fit.transform import pack_parameters
from tgir.search.pipeline import searched_bytes
from tgir.search.query import Examples, Hit, Location, Query, Using, require_page
from tgir.search.searcher import Searcher, Trial
from tgir.search.text import lexicon
from tgir.search.verdicts import MatchName
from tgir.settings import Settings, applied_settings, current_settings
from tgir.sources.record import Record
from tgir.sources.remote.address import Place, place_of, resolved
from tgir.store import Filter, Restriction, Store, StoredRecord
from tgir.store.filters import Where
from tgir.store.restriction import UNRESTRICTED

PathLike = str | os.PathLike[str]
# So many source folders, and originals in each, tell whether their disks are mounted.
SAMPLED_ROOTS, SAMPLED_FILES = 64, 8
MOST_HELD = 100

P = ParamSpec("P")
T = TypeVar("T")
AnyIndex = TypeVar("AnyIndex", bound="Index")


def _at_work(
    method: Callable[Concatenate[AnyIndex, P], T],
) -> Callable[Concatenate[AnyIndex, P], T]:
    """For a call that decodes, runs a network or ranks: with the index's settings, and no fork."""

    @wraps(method)
    def call(index: AnyIndex, /, *arguments: P.args, **keywords: P.kwargs) -> T:
        with guarded(), index.settings.applied():
            return method(index, *arguments, **keywords)

    return call


@dataclass(frozen=True)
class _Parts:
    """What an open index is made of. A restricted view has another store, and shares the rest."""

    store: Store
    indexer: Indexer
    searcher: Searcher
    runtime: Callable[[], Runtime]

    @classmethod
    def of(
        cls,
        store: Store,
        recipe: Recipe,
        device: str,
        runtime: Callable[[], Runtime],
        library: ModelLibrary,
    ) -> Self:
        load, loading = cache(lambda: Describer(recipe, library, runtime())), threading.Lock()

        def describer() -> Describer:
            with loading:
                return load()

        searcher = Searcher(store, recipe, describer, lambda: runtime().device, library.progress)
        return cls(store, Indexer(recipe, describer, library, device), searcher, runtime)


class Index:
    """A searchable folder of records. Get one from `create`, `open` or `open_or_create`.

    `models` names a folder of models, for machines that are offline. `progress` hears of
    downloads, indexing and refitting. `settings` say how to use the machine. Threads may share
    one Index.
    """

    def __init__(self, parts: _Parts, settings: Settings | None) -> None:
        self.path, self._settings = parts.store.folder, settings or applied_settings()
        self.recipe = parts.indexer.recipe
        self._open: _Parts | None = parts

    @classmethod
    def create(
        cls,
        path: PathLike,
        preset: Preset = "default",
        *,
        device: str = "auto",
        models: PathLike | None = None,
        progress: ProgressCallback = silent,
        settings: Settings | None = None,
    ) -> Self:
        """A new, empty index. `path` must not exist, or be an empty folder."""
        with (settings or current_settings()).applied():
            runtime, library = runtime_chooser(device), ModelLibrary(models, progress)
            recipe = resolve(load_preset(preset), library)
            fitted = pack_parameters(fitted_elsewhere(recipe)) if recipe.learn_from else None
        store = Store.create(Path(path), recipe.model_dump_json(), fitted)
        return cls(
            _Parts.of(store, recipe, str(device).strip().lower(), runtime, library), settings
        )

    @classmethod
    def open(
        cls,
        path: PathLike,
        *,
        ranking: Mapping[str, object] | None = None,
        device: str = "auto",
        models: PathLike | None = None,
        progress: ProgressCallback = silent,
        settings: Settings | None = None,
    ) -> Self:
        """An existing index. `ranking` changes keys of its recipe, for this Index alone.

        It looks like {"diffusion.alpha": 0.99}, and cannot change what is stored.
        """
        store, library = Store.open(Path(path)), ModelLibrary(models, progress)
        with store.reading() as reader:
            recipe = (
                reader.recipe() if ranking in (None, {}) else reranked(reader.recipe(), ranking)
            )
        with (settings or current_settings()).applied():
            runtime = runtime_chooser(device)
        return cls(
            _Parts.of(store, recipe, str(device).strip().lower(), runtime, library), settings
        )

    @classmethod
    def open_or_create(
        cls,
        path: PathLike,
        preset: Preset | None = None,
        *,
        device: str = "auto",
        models: PathLike | None = None,
        progress: ProgressCallback = silent,
        settings: Settings | None = None,
    ) -> Self:
        """An existing index keeps its recipe, so a `preset` that differs from it is an error.

        A built-in preset's name also fits an index that an earlier release built under that name.
        """
        opening: dict[str, Any] = {
            "device": device,
            "models": models,
            "progress": progress,
            "settings": settings,
        }
        if not Store.exists(Path(path)):
            return cls.create(path, preset or "default", **opening)
        index = cls.open(path, **opening)
        is_same_name = preset == index.recipe.name and preset in preset_names()
        if (
            preset
            and not is_same_name
            and resolve(load_preset(preset), ModelLibrary(models)) != index.recipe
        ):
            raise InputError(
                f"{path} was built with another recipe ({index.recipe.name!r} as it was then). "
                "Leave out the preset and its changes, or use `tgir upgrade`."
            )
        return index

    def restricted(self, where: Where = None, fields: str | Iterable[str] | None = None) -> Self:
        """A read-only view for readers who may not see everything. It follows later changes.

        A record shows only if it has each field of `where`, and all its values there pass. Its id
        and caption show, and of its metadata only `fields`. Nothing else can be found, counted or
        filtered on.
        """
        narrower, rule = copy.copy(self), (self.restriction or UNRESTRICTED).narrowed(where, fields)
        narrower._open = replace(self._parts, store=self._parts.store.restricted(rule))
        return narrower

    @property
    def settings(self) -> Settings:
        """Those that it was opened with, or else the environment's."""
        return self._settings or current_settings()

    @property
    def restriction(self) -> Restriction | None:
        """The rule of a view that `restricted` gave."""
        return self._parts.store.restriction

    @property
    def runtime(self) -> str:
        """What the networks run on. With the device "auto", asking makes the choice."""
        with self.settings.applied():
            return self._parts.runtime().name

    @property
    def version(self) -> str:
        """A token that changes whenever any process adds, replaces or removes a picture.

        In a restricted view, it also changes when a record is opened or closed.
        """
        with self._parts.store.reading() as reader:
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
        rematch: Iterable[str] = (),
        dry_run: bool = False,
        allow_mass_removal: bool = False,
    ) -> Report:
        """Add new records, and update those that have changed.

        Args:
            records: The records, such as a collection.
            prune: Remove the records whose files have left a collection's folder.
            defer: Store changed captions now, and leave their vectors for `catch_up`.
            ray: Spread the work over a Ray cluster: "local", "auto", or its HOST:PORT.
            restore: Ids that were removed by name, and may now come back from a collection.
            redo: Patterns, such as "*.tif", for the ids that are to be described again.
            rematch: Patterns for the ids that may take a looser catalogue row than they had.
            dry_run: Report what would change, and change nothing.
            allow_mass_removal: Go on though many records are removed, or lose their rows.

        Returns:
            What became of each record. A picture that cannot be read is reported, not raised.

        Raises:
            MassRemovalError: The run would lose a large share of the records.
            InputError: A record is malformed, or the catalogue has lost a column that was chosen.
        """
        options = IngestOptions(
            prune=prune,
            restore=frozenset(_several(restore)),
            redo=list(map(str, _several(redo))),
            rematch=list(map(str, _several(rematch))),
            allow_mass_removal=allow_mass_removal,
            dry_run=dry_run,
            defer=defer,
            ray=ray,
        )
        return self._run(records, options)

    def sync(
        self,
        records: Iterable[Record],
        *,
        dry_run: bool = False,
        allow_mass_removal: bool = False,
        rematch: Iterable[str] = (),
        defer: bool = False,
        ray: str | None = None,
    ) -> Report:
        """Make the index hold these records and no others. All are read before anything changes.

        The options, the result and the errors are those of `add`.
        """
        options = IngestOptions(
            is_sync=True,
            rematch=list(map(str, _several(rematch))),
            allow_mass_removal=allow_mass_removal,
            dry_run=dry_run,
            defer=defer,
            ray=ray,
        )
        return self._run(records, options)

    def chosen_columns(self, folder: PathLike) -> ChosenColumns:
        """Return the columns by which a folder's catalogue was last read, for `read_collection`."""
        self._parts.store.require_unrestricted()
        with self._parts.store.reading() as reader:
            return reader.chosen_columns(resolved(place_of(folder)))

    @_at_work
    def update(
        self,
        id: str,
        *,
        caption: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        image: ImageSource | None = None,
        defer: bool = False,
        frame: Box | tuple[()] | None = None,
    ) -> None:
        """Replace what is given. A new caption that guides needs the picture, unless `defer`.

        `frame` is as in `Record`, and always needs the picture.
        """
        with self._parts.store.writing() as writer:
            stored = writer.require_record(id)
            wanted = Record(stored.id, b"", caption, metadata, frame=frame)
            maintenance.update(self._parts.indexer, writer, stored, wanted, image, defer)

    @_at_work
    def catch_up(self) -> Report:
        """Bring the vectors up to date with the captions that were deferred."""
        with self._parts.store.writing() as writer:
            return self._parts.indexer.describe_again(writer, writer.deferred_ids())

    @_at_work
    def read_lettering(self) -> Report:
        """Read signs and inscriptions by OCR, into the field "lettering". It needs the extra `ocr`.

        Only pictures that have not been read are, so it can be stopped and called again.
        """
        return read_lettering(self._parts.store, self._parts.indexer.library.progress)

    def remove(
        self, ids: str | Iterable[str], *, missing_ok: bool = False, erase: bool = False
    ) -> int:
        """Remove records in one commit, and return how many. An unknown id stops it all.

        A file's id stands for all its pages; "a.tif#1" is the first alone.
        They stay out of later runs over their folder. `erase` also wipes from the index's files
        whatever is left of them, and of all that was removed or replaced before.
        """
        removed = maintenance.remove(self._parts.store, _several(ids), missing_ok, erase)
        if erase:
            self._parts.searcher.galleries.forget()
        return removed

    def repoint(self, old: PathLike, new: PathLike) -> None:
        """Tell the index that the originals under `old`, a folder or URL, are now under `new`."""
        with self._parts.store.writing() as writer:
            maintenance.repoint(writer, resolved(place_of(old)), resolved(place_of(new)))

    @_at_work
    def refit(self, *, afresh: bool = False) -> None:
        """Take in the latest changes now, and not in the first search after them.

        All is fitted afresh if they come to over a quarter of the index, or with `afresh`.
        """
        self._parts.store.require_unrestricted()
        self._parts.store.tidy_inverted_index()
        galleries = self._parts.searcher.galleries
        galleries.refit(-1 if afresh else maintenance.MOST_DRIFT)
        if afresh:
            galleries.delete_other_rankings()

    @_at_work
    def adopt_ranking(self, preset: Preset | None = None) -> None:
        """Store a preset's ranking, as far as the stored vectors allow. No network runs.

        By default it is today's version of the preset that the index was built with.
        """
        parts = self._parts
        with parts.store.writing() as writer:
            writer.require_sound_recipe()
            recipe = (stored := writer.recipe()).ranked_as(load_preset(preset or stored.name))
            if recipe != stored:
                writer.set_recipe(recipe.model_dump_json())
        self.recipe, indexer = recipe, parts.indexer
        self._open = _Parts.of(parts.store, recipe, indexer.device, parts.runtime, indexer.library)

    @_at_work
    def upgrade(
        self, path: PathLike, preset: Preset = "default", *, allow_mass_removal: bool = False
    ) -> Report:
        """Build an index at `path` with another recipe, from this one's records.

        Columns that match are copied, and the others are made from the originals. Called again, it
        resumes, and takes in what has changed here since, erasures too. `allow_mass_removal` is as
        in `add`.
        """
        parts, library = self._parts, self._parts.indexer.library
        parts.store.require_unrestricted()
        if Path(path).resolve().is_relative_to(self.path.resolve()):
            raise InputError(f"{path} is this index, or lies inside it. Choose a new path.")
        opening: dict[str, Any] = {
            "device": parts.indexer.device,
            "models": library.folder,
            "progress": library.progress,
        }
        if preset in preset_names() and self.recipe.find_frame and not Store.exists(Path(path)):
            # With the frames that it has, its columns can be copied.
            preset = load_preset(preset).model_copy(update={"versions": self.recipe.versions})
        with self.open_or_create(path, preset, **opening) as new:
            return upgrade(
                parts.store,
                new._parts.store,
                new._parts.indexer,
                new._parts.runtime,
                allow_mass_removal,
            )

    @_at_work
    def verify(self, *, repair: bool = False) -> Verification:
        """Check every checksum, and rebuild whatever can be derived with no network.

        `repair` also describes again, from their originals, the pictures whose vectors are damaged.
        """
        parts = self._parts
        return maintenance.verify(parts.store, parts.indexer, parts.searcher.galleries, repair)

    def backup(self, path: PathLike) -> None:
        """Copy the latest commit to a new index at `path`, while searches and a writer go on."""
        self._parts.store.back_up(Path(path), self._parts.indexer.library.progress)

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
        using: Using | None = None,
        at_least: MatchName = "weak",
        like: Examples = (),
        unlike: Examples = (),
        without: str | Iterable[str] | None = None,
        start: int = 0,
        sort: str | None = None,
        correct: bool = True,
    ) -> list[Hit]:
        """The best `k` records after the first `start`, best first.

        The query is a picture (`image`, or the record `id`, which is left out), or its region
        `box`, or the thing in it that `text` names; or `text` alone, whose spelling it may
        `correct`. `like` and `unlike` add examples: a str is an id, and anything else an image.
        `without` names things that are not wanted.

        `where` keeps records whose metadata has each value, or one of a list. `using` keeps to the
        "picture" or to the "catalogue", and `at_least` to the hits whose `match` is that sure.
        `sort` orders those above "weak" by a field: "date", or "-date" for the latest first.
        """
        query: dict[str, Any] = {"image": image, "id": id, "box": box, "text": text}
        query |= {"like": like, "unlike": unlike, "without": without, "correct": correct}
        query |= {"start": start, "sort": sort}
        return self.search_many(
            [query], where=where, k=k, rerank=rerank, using=using, at_least=at_least
        )[0]

    def search_many(
        self,
        queries: Iterable[Mapping[str, Any]],
        *,
        where: Where = None,
        k: int = 10,
        rerank: bool = True,
        using: Using | None = None,
        at_least: MatchName = "weak",
    ) -> list[list[Hit]]:
        """The hits of each query, which maps `search`'s argument names to values.

        The other arguments hold for the queries that do not give their own.
        """
        if isinstance(queries, Mapping) or not isinstance(queries, Iterable):
            raise InputError("search_many takes several queries. Put a single one in a list.")
        shared = {"where": Filter.of(where), "k": k, "rerank": rerank}
        shared |= {"using": using, "at_least": at_least}
        return self._search([Query.of(query, shared) for query in queries])

    @_at_work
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
        return self._parts.searcher.encoder.locate(source, box, require_words(text))

    @_at_work
    def load(self) -> None:
        """Does now what the first search would: loads the networks, and derives what is missing."""
        with self._parts.store.reading() as reader:
            first = reader.ids(limit=1)
        self.search_many([{"id": record_id} for record_id in first])
        self._parts.indexer.describer().load()
        lexicon.load()
        if first and self.recipe.text:  # a verdict on words needs the phrases to compare them with
            self.search_many([{"text": "a photograph"}])

    @_at_work
    def duplicates(self, where: Where = None, *, possible: bool = False) -> list[list[Duplicate]]:
        """The groups of reprints, crops and rescans among the records that pass `where`.

        With `possible`, doubtful pairs follow. No network runs, and no original is read.
        """
        self._require_local_descriptors()
        parts, passing = self._parts, Filter.of(where)
        galleries, progress = parts.searcher.galleries, parts.indexer.library.progress
        groups = galleries.mending(lambda: duplicates(parts.store, galleries, passing, progress))
        return [group for group in groups if possible or group[1].kind != "possible"]

    def holds(self, image: ImageSource, *, where: Where = None) -> Holding:
        """Whether the archive already has this print, or another view of what it shows."""
        self._require_local_descriptors()
        found = self.search(image=image, where=where, k=MOST_HELD, using="picture", at_least="same")
        hits = sorted(found, key=lambda hit: hit.match != "copy")
        return Holding(
            "no" if not hits else "held" if hits[0].match == "copy" else "same view", hits
        )

    @_at_work
    def align(self, id: str, onto: str) -> Affine | None:
        """The map from one record's pixels to another's, if both show the same thing.

        No network runs, and no original is read.
        """
        with self._parts.store.reading() as reader:
            return alignment(reader, id, onto)

    def compare(
        self,
        recipes: Sequence[Recipe],
        queries: Sequence[tuple[str, Box | None]],
        rerank: bool = True,
        as_files: bool = False,
        *,
        using: Using | None = None,
        bare: bool = False,
    ) -> Iterator[Comparison]:
        """For each recipe in turn, the ids as it would rank them for each (id, box).

        The index must hold the recipes' parts. Each box goes through the networks only once.
        `as_files` reads each query's original, as if it were given as `image`. A `bare` query's
        own caption is left out, as if it had none.
        """
        parts, library = self._parts, self._parts.indexer.library
        views = [on_stored_parts(self.recipe, resolve(r, library), self.path) for r in recipes]
        asked = [
            Query(id=record_id, box=box, rerank=rerank, using=using) for record_id, box in queries
        ]

        def comparisons() -> Iterator[Comparison]:
            with parts.store.reading() as reader:
                row = reader.sample_row()
            trials = [Trial(view, fitted_elsewhere(view)) for view in views]
            rankings = parts.searcher.compare(parts.store, trials, asked, as_files, bare)
            for view, ranked in zip(views, rankings, strict=True):
                yield Comparison(ranked, searched_bytes(view, row) if row else 0)

        found = comparisons()
        return iter(lambda: self._next(found), None)

    def get(self, id: str) -> StoredRecord:
        """The record, with its `frame`; or InputError."""
        with self._parts.store.reading() as reader:
            record = reader.require_record(id)
            found = reader.stored_row(reader.require_key(id)).get(FRAME)
        frame = WHOLE if found is None else found.tolist()
        return replace(record, frame=rounded(inside(frame, (0, 0, *record.size))))

    def get_many(self, ids: Iterable[str], where: Where = None) -> dict[str, StoredRecord]:
        """By id, those that the index holds and that pass `where`."""
        wanted, passing = list(ids), Filter.of(where)
        store = self._parts.store
        with store.searching() if passing else store.reading() as reader:
            keys = {name: key for name in wanted if (key := reader.find_key(name))}
            records = reader.records(reader.keys_where(passing, list(keys.values())))
        return {name: records[key] for name, key in keys.items() if key in records}

    def records(
        self, where: Where = None, *, start: int = 0, count: int = 100
    ) -> list[StoredRecord]:
        """A page of the records that pass `where`, in the order of their ids."""
        require_page(start=start, count=count)
        passing = Filter.of(where)
        with self._parts.store.searching() as reader:
            return reader.page(passing, int(start), int(count))

    def count(self, where: Where = None) -> int:
        """How many records pass `where`."""
        passing, store = Filter.of(where), self._parts.store
        with store.searching() if passing else store.reading() as reader:
            return len(reader.keys_where(passing)) if passing else reader.count()

    def changes(self, since: int | None = None, count: int = 500) -> tuple[list[StoredRecord], int]:
        """The next records that were added or changed, and the `since` for the ones after them."""
        require_page(since=since or 0, count=count)
        with self._parts.store.reading() as reader:
            found = reader.changed_after(int(since or 0), int(count))
            records = reader.require_records([key for _, key in found])
        return records, found[-1][0] if found else since or 0

    def fields(self) -> list[str]:
        """The names that `where` and `sort` take."""
        with self._parts.store.searching() as reader:
            return list(reader.inverted.fields)

    def field_info(self) -> list[FieldInfo]:
        """What each field holds. Those that are the most use as facets come first."""
        with self._parts.store.searching() as reader:
            return fields.field_info(reader)

    def values(
        self, field: str, *, containing: str = "", count: int = 50, where: Where = None
    ) -> list[tuple[str, int]]:
        """A field's commonest values or terms among the records that pass `where`, with counts."""
        require_page(count=count)
        passing = Filter.of(where)
        with self._parts.store.searching() as reader:
            return fields.commonest_values(reader, field, containing, int(count), passing)

    def histogram(
        self, field: str, *, bins: int = 40, where: Where = None
    ) -> list[tuple[int, int, int]]:
        """Up to `bins` runs of years: the first, the last, and how many records overlap it."""
        require_page(bins=bins)
        passing = Filter.of(where)
        with self._parts.store.searching() as reader:
            return fields.histogram(reader, field, int(bins), passing)

    def fingerprints(self) -> set[str]:
        """The SHA-256 of every original, by which a cache can tell what to drop."""
        with self._parts.store.reading() as reader:
            return reader.fingerprints()

    def missing_roots(self) -> list[Place]:
        """The local folders that lack most of a sample of their originals, as if unmounted."""
        with self._parts.store.reading() as reader:
            samples = reader.sample_sources(SAMPLED_ROOTS, SAMPLED_FILES)
        return [
            root
            for root, sources in samples.items()
            if 2 * sum(source.is_there() for source in sources) < len(sources)
        ]

    def ids(self) -> list[str]:
        """All, in the order in which they were first indexed."""
        with self._parts.store.reading() as reader:
            return reader.ids()

    @_at_work
    def picture(self, id: str, enough: int | None = None) -> Picture:
        """The record's original. With `enough`, it may be decoded only to that size."""
        record = self.get(id)
        return read_picture(record.original(), page=record.source.page, enough=enough)

    @_at_work
    def descriptor(self, id: str) -> Floats:
        """The record's stored descriptor: its parts joined, before whitening."""
        return self._parts.searcher.descriptor(self._parts.store, id)

    def info(self) -> Info:
        """Counts, sizes, and the pictures that failed."""
        store = self._parts.store
        with store.searching() as reader:
            row, images = reader.sample_row(), reader.count()
            row_bytes = sum(values.nbytes for values in row.values())
            return Info(
                path=self.path,
                format=reader.format(),
                preset=self.recipe.name,
                images=images,
                captioned=reader.count_captioned(),
                fields=list(reader.inverted.fields),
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
        with self._parts.store.reading() as reader:
            return reader.find_key(id) is not None

    @_at_work
    def _next(self, found: Iterator[Comparison]) -> Comparison | None:
        return next(found, None)

    @_at_work
    def _search(self, queries: Sequence[Query]) -> list[list[Hit]]:
        return self._parts.searcher.search(self._parts.store, queries)

    @_at_work
    def _run(self, records: Iterable[Record], options: IngestOptions) -> Report:
        parts = self._parts
        report = run.add(parts.store, parts.indexer, records, options)
        # A search would only extend the tiers, and so keep a whitening that suits ever fewer.
        if report.added and not options.dry_run and parts.searcher.galleries.has_outgrown_its_fit():
            self.refit()
        return report

    def _require_local_descriptors(self) -> None:
        if not self.recipe.cells:
            raise InputError(
                f"{self.path} stores no local descriptors, which duplicates need. Build an "
                "index with the preset 'default', or with --preset fast --set cells=on --set "
                "find_frame=on."
            )

    @property
    def _parts(self) -> _Parts:
        if self._open is None:
            raise StoreError(f"The index {self.path} has been closed. Open it again.")
        return self._open


def _several(ids: str | Iterable[str]) -> list[str]:
    return list(ids) if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]
