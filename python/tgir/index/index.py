"""The public face of an index: opening one, and the groups of methods that it then has."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from tgir.describe.resolving import resolve
from tgir.errors import InputError
from tgir.index.columns import fitted_elsewhere
from tgir.index.facade.cataloguing import Cataloguing
from tgir.index.facade.editing import Editing
from tgir.index.facade.handle import Parts, PathLike, at_work
from tgir.index.facade.surveying import Surveying
from tgir.index.results import Report
from tgir.index.thumbnail_cache import drop_stale_thumbnails
from tgir.index.upgrade import upgrade
from tgir.models.library import ModelLibrary
from tgir.presets import Preset, load_preset, preset_names, reranked
from tgir.progress import ProgressCallback, silent
from tgir.runtimes import runtime_chooser
from tgir.search.fit.transform import pack_parameters
from tgir.settings import Settings, current_settings
from tgir.store import Store
from tgir.store.filters import Where
from tgir.store.restriction import UNRESTRICTED


class Index(Cataloguing, Editing, Surveying):
    """A searchable collection of pictures, with their captions and metadata, kept in a folder.

    Get one from `create`, `open` or `open_or_create`. Threads may share it. Any number of processes
    may read an index while one writes to it.

    Attributes:
        path: The index's folder.
        recipe: How its pictures are described and ranked.

    Examples:
        >>> with tgir.Index.open("photos.tgir") as index:
        ...     index.search(text="money", k=1)[0].caption
        'Coins'
    """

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
        """Create a new, empty index.

        Args:
            path: The index's folder. It must not exist, or must be empty.
            preset: The recipe: a built-in preset's name, a TOML file, or what `load_preset` gave.
            device: Where the networks run: "auto", "cpu", "cuda" or "cuda:N".
            models: A folder of models, for a machine that is offline.
            progress: A function that is told how downloads, indexing and refitting are going.
            settings: How to use the machine. By default, they come from the environment.

        Returns:
            The open index.

        Raises:
            StoreError: Something is already at `path`, or it cannot be written.
            InputError: The preset is unknown or invalid.
            DeviceError: The device that was asked for cannot be used.

        Examples:
            >>> with tgir.Index.create("new.tgir") as new:
            ...     len(new)
            0
        """
        with (settings or current_settings()).applied():
            runtime, library = runtime_chooser(device), ModelLibrary(models, progress)
            recipe = resolve(load_preset(preset), library)
            fitted = pack_parameters(fitted_elsewhere(recipe)) if recipe.learn_from else None
        store = Store.create(Path(path), recipe.model_dump_json(), fitted)
        return cls(Parts.of(store, recipe, str(device).strip().lower(), runtime, library), settings)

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
        """Open an existing index.

        Args:
            path: The index's folder.
            ranking: Changes to the recipe's ranking, such as `{"diffusion.alpha": 0.99}`. They hold
                for this `Index` alone, and cannot change what is stored.
            device: Where the networks run: "auto", "cpu", "cuda" or "cuda:N".
            models: A folder of models, for a machine that is offline.
            progress: A function that is told how downloads, indexing and refitting are going.
            settings: How to use the machine. By default, they come from the environment.

        Returns:
            The open index.

        Raises:
            StoreError: There is no index at `path`, or it is damaged or of a newer format.
            InputError: `ranking` has an unknown key, or one that decides stored vectors.
            DeviceError: The device that was asked for cannot be used.
        """
        store, library = Store.open(Path(path)), ModelLibrary(models, progress)
        with store.reading() as reader:
            recipe = (
                reader.recipe() if ranking in (None, {}) else reranked(reader.recipe(), ranking)
            )
        with (settings or current_settings()).applied():
            runtime = runtime_chooser(device)
        return cls(Parts.of(store, recipe, str(device).strip().lower(), runtime, library), settings)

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
        """Open the index at `path`, or create it if there is none.

        Args:
            path: The index's folder.
            preset: The recipe for a new index, by default "default". An existing index keeps its
                own, so this must be that recipe, or the built-in name under which it was built.
            device: Where the networks run: "auto", "cpu", "cuda" or "cuda:N".
            models: A folder of models, for a machine that is offline.
            progress: A function that is told how downloads, indexing and refitting are going.
            settings: How to use the machine. By default, they come from the environment.

        Returns:
            The open index.

        Raises:
            InputError: The existing index has another recipe than `preset`.
            StoreError: The index cannot be read or created.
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
            and not index.recipe.satisfies(resolve(load_preset(preset), ModelLibrary(models)))
        ):
            raise InputError(
                f"{path} was built with another recipe ({index.recipe.name!r} as it was then). "
                "Leave out the preset and its changes, or use `tgir upgrade`."
            )
        return index

    def restricted(self, where: Where = None, fields: str | Iterable[str] | None = None) -> Self:
        """Return a read-only view for readers who may not see everything.

        The view has all the reading calls of an index, and follows later changes. What it does not
        show cannot be found, counted or filtered on.

        Args:
            where: The access rule. A record shows only if it has each of these fields, and all of
                its values there pass.
            fields: The metadata fields that show, by default all. Ids and captions always do.

        Returns:
            The view.

        Raises:
            InputError: The rule or the list of fields is malformed.

        Examples:
            >>> public = index.restricted(where={"year": 2011}, fields=[])
            >>> [(record.id, record.metadata) for record in public.records()]
            [('chelsea.png', {}), ('coffee.png', {})]
        """
        narrower, rule = copy.copy(self), (self.restriction or UNRESTRICTED).narrowed(where, fields)
        narrower._open = replace(self._parts, store=self._parts.store.restricted(rule))
        return narrower

    @at_work
    def upgrade(
        self, path: PathLike, preset: Preset = "default", *, allow_mass_removal: bool = False
    ) -> Report:
        """Build another index from this one's records, with another recipe.

        Columns that match are copied, and the others are made from the originals. Called again, it
        resumes, and takes in what has been changed or erased here since.

        Args:
            path: The new index's folder.
            preset: Its recipe.
            allow_mass_removal: Go on though this index has lost many of the records in the new one.

        Returns:
            What became of each record in the new index.

        Raises:
            InputError: `path` lies inside this index, or holds an index with another recipe.
            StoreError: The index at `path` has been changed by something other than an upgrade.
            MassRemovalError: The new index would lose a large share of its records.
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
            report = upgrade(
                parts.store,
                new._parts.store,
                new._parts.indexer,
                new._parts.runtime,
                allow_mass_removal,
            )
            drop_stale_thumbnails(new)  # The upgrade may have carried an erasure over.
        return report
