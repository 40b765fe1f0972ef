"""What every method of an open index works with: its parts, and its settings."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import wraps
from typing import Concatenate, ParamSpec, Self, TypeVar

from tgir.describe.describer import Describer
from tgir.errors import StoreError
from tgir.forks import guarded
from tgir.index.ingest.indexer import Indexer
from tgir.models.library import ModelLibrary
from tgir.recipe import Recipe
from tgir.runtimes import Runtime
from tgir.search.searcher import Searcher
from tgir.settings import Settings, applied_settings, current_settings
from tgir.store import Restriction, Store
from tgir.threads import once

PathLike = str | os.PathLike[str]

P = ParamSpec("P")
T = TypeVar("T")
AnyIndex = TypeVar("AnyIndex", bound="Handle")


def at_work(
    method: Callable[Concatenate[AnyIndex, P], T],
) -> Callable[Concatenate[AnyIndex, P], T]:
    """Run a method under its index's settings, and mark the time as unsafe for a fork.

    Every method that decodes, runs a network or ranks needs this.
    """

    @wraps(method)
    def call(index: AnyIndex, /, *arguments: P.args, **keywords: P.kwargs) -> T:
        with guarded(), index.settings.applied():
            return method(index, *arguments, **keywords)

    return call


@dataclass(frozen=True)
class Parts:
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
        """Put the parts together. No network is loaded until one is needed."""
        describer = once(lambda: Describer(recipe, library, runtime()))
        searcher = Searcher(store, recipe, describer, lambda: runtime().device, library.progress)
        return cls(store, Indexer(recipe, describer, library, device), searcher, runtime)


class Handle:
    """An open index's state, on which each group of its methods builds."""

    def __init__(self, parts: Parts, settings: Settings | None) -> None:
        self.path, self._settings = parts.store.folder, settings or applied_settings()
        self.recipe = parts.indexer.recipe
        self._open: Parts | None = parts

    @property
    def settings(self) -> Settings:
        """The settings that the index was opened with, or else the environment's."""
        return self._settings or current_settings()

    @property
    def restriction(self) -> Restriction | None:
        """The access rule, if this is a view that `restricted` gave."""
        return self._parts.store.restriction

    @property
    def runtime(self) -> str:
        """The name of what the networks run on. With the device "auto", asking makes the choice."""
        with self.settings.applied():
            return self._parts.runtime().name

    @property
    def version(self) -> str:
        """A token that changes whenever any process adds, replaces or removes a picture.

        In a restricted view, it also changes when a record is opened or closed.
        """
        with self._parts.store.reading() as reader:
            return reader.version()

    def close(self) -> None:
        """Free the networks and vectors. Every change has already been committed."""
        self._open = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def _parts(self) -> Parts:
        if self._open is None:
            raise StoreError(f"The index {self.path} has been closed. Open it again.")
        return self._open


def several(names: str | Iterable[str]) -> list[str]:
    """Return a caller's one name, or several, as a list."""
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
