"""The stored vectors at one commit, made ready to rank."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any, TypeVar, cast

import numpy as np

from tgir.arrays import Array, Floats, Ints, unit_length
from tgir.progress import ProgressCallback
from tgir.recipe import Recipe
from tgir.runtimes import Runtime
from tgir.search.graph import NeighbourGraph
from tgir.search.vectors import Vectors
from tgir.search.whitening import Whitening
from tgir.store import Derived, Snapshot

# Raise this when whitening or the graph changes, so that saved ones are rebuilt.
DERIVATION = 1
ROWS_PER_BLOCK = 8192
WHITENING_SAMPLE = 50_000

T = TypeVar("T")


class Gallery:
    """Builds each derived structure when a query first needs it. It must not be empty."""

    def __init__(
        self,
        snapshot: Snapshot,
        version: str,
        recipe: Recipe,
        derived: Derived,
        progress: ProgressCallback,
        runtime: Callable[[], Runtime],
    ) -> None:
        self.snapshot, self.version, self.recipe = snapshot, version, recipe
        self._derived, self._progress, self._runtime = derived, progress, runtime
        self._built: dict[str, Any] = {}
        self._building = threading.RLock()

    def stored(self, positions: Ints) -> Floats:
        """Descriptors before whitening."""
        return join_parts(self.recipe, lambda column: self.snapshot.read(column, positions))

    def whiten(self, descriptors: Floats) -> Floats:
        whitening = self._whitening()
        return whitening.apply(descriptors) if whitening else descriptors

    def derive(self) -> None:
        """Build and save what is slow to build."""
        self._whitening()
        if self.recipe.diffusion:
            self.graph(self.recipe.diffusion.neighbours)

    def descriptors(self) -> Vectors:
        """Whitened."""
        return self._vectors("descriptors", lambda rows: self.whiten(self.stored(rows)))

    def embeddings(self, column: str) -> Vectors:
        """One column, not whitened: text embeddings compare only with the model's own."""
        return self._vectors(
            f"column {column}", lambda rows: unit_length(self.snapshot.read(column, rows))
        )

    def graph(self, neighbours: int) -> NeighbourGraph:
        def build() -> dict[str, Array]:
            return NeighbourGraph.build(
                self.descriptors(), neighbours, self._progress, lambda: self._runtime().device
            ).arrays

        return self._once("graph", lambda: NeighbourGraph(**self._saved("graph", build)))

    def _whitening(self) -> Whitening | None:
        if (settings := self.recipe.whitening) is None:
            return None

        def fit() -> dict[str, Array]:
            count = len(self.snapshot)
            sample = (
                np.linspace(0, count - 1, min(count, WHITENING_SAMPLE)).round().astype(np.int64)
            )
            return asdict(Whitening.fit(self.stored(sample), settings.shrinkage))

        return self._once("whitening", lambda: Whitening(**self._saved("whitening", fit)))

    def _vectors(self, name: str, read: Callable[[Ints], Floats]) -> Vectors:
        count = len(self.snapshot)

        def blocks() -> Iterator[Floats]:
            for start in range(0, count, ROWS_PER_BLOCK):
                yield read(np.arange(start, min(start + ROWS_PER_BLOCK, count)))

        return self._once(name, lambda: Vectors(blocks(), count))

    def _once(self, name: str, build: Callable[[], T]) -> T:
        with self._building:
            if name not in self._built:
                self._built[name] = build()
            return cast("T", self._built[name])

    def _saved(self, name: str, build: Callable[[], dict[str, Array]]) -> dict[str, Array]:
        version = f"{DERIVATION}:{self.version}"
        if (arrays := self._derived.load(name, version)) is None:
            self._derived.save(name, version, arrays := build())
        return arrays


def join_parts(recipe: Recipe, column: Callable[[str], Array]) -> Floats:
    """The parts side by side, at unit length. A part's weight is its share of the cosine."""
    return unit_length(
        np.hstack(
            [
                np.multiply(column(part.ranking_column), part.weight**0.5, dtype=np.float32)
                for part in recipe.parts
                if part.weight
            ]
        )
    )
