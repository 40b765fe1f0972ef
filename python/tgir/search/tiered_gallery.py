"""A large index's gallery, whose derived arrays are mapped from disk and outlive a change."""

import copy
from collections.abc import Callable, Sequence

import numpy as np

from tgir.arrays import Array, Floats, Ints
from tgir.ops.diffusion import csr_arrays, diffuse_near
from tgir.progress import ProgressCallback
from tgir.recipe import DiffusionSettings, Recipe
from tgir.runtimes import Runtime
from tgir.search import tier
from tgir.search.gallery import Gallery
from tgir.search.graph import LEAST_DEGREE, Walkable, fourth_root, seed_shares
from tgir.search.learning import Learner, Lessons, lessons_of
from tgir.search.slots import Slots
from tgir.search.stacked import StackedVectors
from tgir.search.tier import Tier
from tgir.search.tier_keeper import TierKeeper
from tgir.search.tier_making import TierMaker
from tgir.search.vectors import Searchable
from tgir.search.windows import Windows
from tgir.store import Snapshot, TierArray

TIERED_FROM = 10_000
# How much may change, as a share of what was fitted, before all is fitted afresh.
PATIENCE_OF_A_REFIT, PATIENCE_OF_A_SEARCH = 0.25, 1.0


def needs_tiers(recipe: Recipe, count: int) -> bool:
    """The papers' patches, codes and directed walk are always searched exactly."""
    is_directed = recipe.diffusion and recipe.diffusion.method == "walk"
    return count >= TIERED_FROM and not (recipe.has_patches or recipe.code or is_directed)


class TieredGallery(Gallery):
    def __init__(
        self,
        snapshot: Snapshot,
        version: str,
        recipe: Recipe,
        keeper: TierKeeper,
        progress: ProgressCallback,
        runtime: Callable[[], Runtime],
        lessons: Lessons,
    ) -> None:
        super().__init__(snapshot, version, recipe, None, progress, runtime, {})
        self._keeper, self._given = keeper, lessons
        self._view: _View | None = None

    @property
    def learner(self) -> Learner:
        return self._learner(self._current().tiers[0].lessons)

    def refitted(self, afresh: bool) -> Gallery:
        twin = copy.copy(self)  # a search under way must keep to one whitening
        twin._view = self._catch_up(-1 if afresh else PATIENCE_OF_A_REFIT)
        return twin

    def descriptors(self) -> Searchable:
        return self._current().vectors(tier.DESCRIPTORS)

    def embeddings(self, column: str) -> Searchable:
        return self._current().vectors(tier.EMBEDDINGS)

    def window_signatures(self) -> Array:
        view = self._current()
        return view.slots.gather(view.arrays(tier.WINDOWS), np.arange(len(self.snapshot)))

    def windows(self) -> Windows:
        view = self._current()
        return Windows([each.whole() for each in view.arrays(tier.WINDOWS)], view.slots.of_position)

    def graph(self, settings: DiffusionSettings) -> Walkable:
        return self._current()

    def _current(self) -> "_View":
        if self._view is None:
            with self._building:
                self._view = self._view or self._catch_up(PATIENCE_OF_A_SEARCH)
        return self._view

    def _catch_up(self, patience: float) -> "_View":
        snapshot, recipe = self.snapshot, self.recipe
        maker = TierMaker(snapshot, recipe, self._progress, lambda: self._runtime().device)

        def learn() -> Lessons:
            return lessons_of(snapshot, recipe, self._given)

        return _View(*self._keeper.current(snapshot, maker, learn, self._learner, patience))

    def _learner(self, lessons: Lessons) -> Learner:
        return Learner(self.snapshot, self.recipe, lambda name, _: lessons[name])


class _View(Walkable):
    """Some tiers, as one commit sees them."""

    def __init__(self, tiers: Sequence[Tier], slots: Slots) -> None:
        self.tiers, self.slots = tiers, slots
        self._degrees: Array | None = None

    def arrays(self, name: str) -> list[TierArray]:
        return [each.arrays[name] for each in self.tiers]

    def vectors(self, name: str) -> StackedVectors:
        return StackedVectors([each.tables[name] for each in self.tiers], self.slots)

    def closeness(self, seeds: Ints, cosines: Floats, settings: DiffusionSettings) -> Floats:
        if self._degrees is None:
            self._degrees = self._live_degrees()
        degrees, slots = self._degrees, self.slots.of_position[seeds]
        restart = (seed_shares(cosines, settings) * degrees[slots]).astype(np.float32)
        graphs = [csr_arrays(each.links) for each in self.tiers]
        reached, scores = diffuse_near(
            graphs, degrees, slots, restart, settings.alpha, settings.iterations
        )
        is_live = (positions := self.slots.positions[reached]) >= 0
        closeness = np.zeros(len(self.slots.of_position), np.float32)
        closeness[positions[is_live]] = fourth_root(scores[is_live] / degrees[reached[is_live]])
        return closeness

    def _live_degrees(self) -> Array:
        """With these, a walk goes as if the dead slots had no links."""
        degrees, dead = np.zeros(len(self.slots.positions)), self.slots.dead()
        for each in self.tiers:
            degrees[: len(each.degrees)] += each.degrees
            lost = each.links[dead[dead < len(each.degrees)]]
            np.subtract.at(degrees, lost.indices, lost.data.astype(np.float64))
        degrees = degrees.clip(min=LEAST_DEGREE)
        degrees[dead] = 0
        return degrees
