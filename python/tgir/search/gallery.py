"""The stored vectors at one commit, made ready to rank."""

import itertools
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numpy as np

from tgir.arrays import Array, Floats, Ints, unit_length
from tgir.describe.columns import CELLS
from tgir.progress import ProgressCallback
from tgir.recipe import DiffusionSettings, Recipe
from tgir.runtimes import Runtime
from tgir.search.codes import Codes, code_bytes
from tgir.search.graph import NeighbourGraph, Walkable
from tgir.search.learning import Arrays, Learner, Lessons
from tgir.search.vectors import Searchable, Vectors
from tgir.search.windows import Windows, window_signatures
from tgir.store import Derived, Snapshot

# Raise this when anything that is derived changes, so that saved arrays are rebuilt.
DERIVATION = 2

T = TypeVar("T")


class Gallery:
    """Builds each derived structure when a query first needs it. It must not be empty.

    With no `derived`, nothing is saved. `lessons` were learnt on other pictures.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        version: str,
        recipe: Recipe,
        derived: Derived | None,
        progress: ProgressCallback,
        runtime: Callable[[], Runtime],
        lessons: Lessons,
    ) -> None:
        self.snapshot, self.version, self.recipe = snapshot, version, recipe
        self.blanks: Ints = np.empty(0, np.int64)
        """The positions of pictures that show nothing."""
        self._derived, self._progress, self._runtime = derived, progress, runtime
        self._built: dict[str, Any] = dict(lessons)
        self._building = threading.RLock()

    @property
    def learner(self) -> Learner:
        return Learner(self.snapshot, self.recipe, self._remember)

    def refitted(self, afresh: bool) -> "Gallery":
        """With all that is slow to build built and saved. Here, that is always done afresh."""
        self.learner.learn_everything()
        if self.recipe.has_patches:
            self.patches()
        if self.recipe.code:
            self.codes()
        if self.recipe.cells:
            self.window_signatures()
        if self.recipe.diffusion:
            self.graph(self.recipe.diffusion)
        return self

    def descriptors(self) -> Searchable:
        """Whitened."""
        return self._vectors("descriptors", self._whitened)

    def patches(self) -> Array:
        """(N, P, D) float16, whitened."""
        return self._table("patches", lambda rows: self._whitened(rows).astype(np.float16))

    def codes(self) -> Codes:
        quantiser = self.learner.quantiser
        return self._table("codes", lambda rows: quantiser().encode(self._whitened(rows)))

    def window_signatures(self) -> Array:
        return self._table(
            "windows", lambda rows: window_signatures(self.snapshot.read(CELLS, rows))
        )

    def windows(self) -> Windows:
        return Windows([self.window_signatures()], np.arange(len(self.snapshot)))

    def embeddings(self, column: str) -> Searchable:
        """One column, not whitened: text embeddings compare only with the model's own."""
        return self._vectors(
            f"column {column}", lambda rows: unit_length(self.snapshot.read(column, rows))
        )

    def graph(self, settings: DiffusionSettings) -> Walkable:
        def build() -> Arrays:
            return NeighbourGraph.build(
                self.descriptors(), settings, self._progress, lambda: self._runtime().device
            ).arrays

        return self._once("graph", lambda: NeighbourGraph(**self._saved("graph", build)))

    def _whitened(self, positions: Ints) -> Floats:
        return self.learner.whiten(self.learner.stored(positions))

    def _blocks(self, read: Callable[[Ints], T]) -> Iterator[T]:
        return map(read, self.snapshot.blocks(np.arange(len(self.snapshot))))

    def _vectors(self, name: str, read: Callable[[Ints], Floats]) -> Vectors:
        return self._once(name, lambda: Vectors(self._blocks(read), len(self.snapshot)))

    def _table(self, name: str, read: Callable[[Ints], Array]) -> Array:
        def build() -> Arrays:
            blocks, done = self._blocks(read), 0
            first = next(blocks)
            table = np.empty((len(self.snapshot), *first.shape[1:]), first.dtype)
            for block in itertools.chain([first], blocks):
                table[done : (done := done + len(block))] = block
            return {name: table}

        return self._remember(name, build)[name]

    def _remember(self, name: str, build: Callable[[], Arrays]) -> Arrays:
        return self._once(name, lambda: self._saved(name, build))

    def _once(self, name: str, build: Callable[[], T]) -> T:
        with self._building:
            if name not in self._built:
                self._built[name] = build()
            return cast("T", self._built[name])

    def _saved(self, name: str, build: Callable[[], Arrays]) -> Arrays:
        if self._derived is None:
            return build()
        version = f"{DERIVATION}:{self.version}"
        if (arrays := self._derived.load(name, version)) is None:
            self._derived.save(name, version, arrays := build())
        return arrays


def searched_bytes(recipe: Recipe, row: Arrays) -> int:
    """What a search by picture holds in memory for each image, given a row of the columns."""
    width = sum(row[part.name].shape[-1] for part in recipe.ranked_parts)
    width = min(width, (recipe.whitening and recipe.whitening.dimensions) or width)
    if recipe.code:
        return code_bytes(recipe.code, width)
    if recipe.has_patches:
        return 2 * width * len(row[recipe.ranked_parts[0].name])
    return 4 * width + (window_signatures(row[CELLS][None]).nbytes if recipe.cells else 0)
