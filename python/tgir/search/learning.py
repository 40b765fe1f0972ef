"""What a collection teaches: from stored columns to the descriptors that are compared."""

import io
from collections.abc import Callable, Mapping
from dataclasses import asdict

import numpy as np

from tgir import ops
from tgir.arrays import Array, Floats, Ints, unit_length
from tgir.describe.columns import GROUNDING, SENTENCE, guided_column, heat_column, mass_column
from tgir.recipe import DATASET_PRIOR, Part, Recipe
from tgir.search.codes import Quantiser, fit_code
from tgir.search.whitening import PcaWhitening, Whitening
from tgir.store import Snapshot

SAMPLE_VECTORS = 50_000
CROWDS = "crowds"

Arrays = dict[str, Array]
Lessons = Mapping[str, Arrays]
Remember = Callable[[str, Callable[[], Arrays]], Arrays]
"""Gives the arrays kept under a name, and calls for them if there are none."""


class Learner:
    """Fits the dataset priors, the whitening and the code, each when it is first needed."""

    def __init__(self, snapshot: Snapshot, recipe: Recipe, remember: Remember) -> None:
        self._snapshot, self._recipe, self._remember = snapshot, recipe, remember

    def joined(self, column: Callable[[str], Array], trust: Floats | None = None) -> Floats:
        """The parts side by side, at unit length. A part's weight is its share of the cosine.

        `trust` is each picture's share of its caption's guidance. A query's words have it all.
        """
        parts = [
            np.multiply(self._part(at, part, column, trust), part.weight**0.5, dtype=np.float32)
            for at, part in enumerate(self._recipe.ranked_parts)
        ]
        return unit_length(np.concatenate(parts, axis=-1))

    def stored(self, positions: Ints) -> Floats:
        """Descriptors before whitening: (N, D), or (N, P, D) for patches."""
        blocks = self._snapshot.blocks(positions)
        return np.concatenate([self._stored_block(block) for block in blocks])

    def whiten(self, descriptors: Floats) -> Floats:
        if (settings := self._recipe.whitening) is None:
            return descriptors

        def fit() -> Arrays:
            sample, shrinkage = self._sample(), settings.shrinkage
            if settings.method == "gentle":
                return asdict(Whitening.fit(sample, shrinkage))
            if settings.method == "neighbours":
                return asdict(Whitening.fit_on_neighbours(sample, shrinkage))
            return asdict(PcaWhitening.fit(sample, shrinkage, settings.dimensions, settings.centre))

        kind = PcaWhitening if settings.method == "pca" else Whitening
        rows = descriptors.reshape(-1, descriptors.shape[-1])
        whitened = kind(**self._remember("whitening", fit)).apply(rows)
        return whitened.reshape(*descriptors.shape[:-1], -1)

    def quantiser(self) -> Quantiser:
        settings = self._recipe.code
        assert settings
        arrays = self._remember(
            "quantiser", lambda: fit_code(self.whiten(self._sample()), settings)
        )
        return Quantiser(settings, **arrays)

    def learn_everything(self) -> None:
        self.whiten(self.stored(np.arange(1)))
        if self._recipe.code:
            self.quantiser()

    def _stored_block(self, positions: Ints) -> Floats:
        trust = self._trust(positions) if self._recipe.grounds_captions else None
        return self.joined(lambda name: self._snapshot.read(name, positions), trust)

    def _trust(self, positions: Ints) -> Floats:
        """A caption guides as far as its picture shows it, and few other pictures have it."""
        settings = self._recipe.grounding
        assert settings

        def count() -> Arrays:
            sentences, counts = np.unique(self._snapshot.read(SENTENCE), return_counts=True)
            is_crowd = counts > settings.shared
            is_crowd[-1] = True  # so that there is always one to look up
            return {"sentences": sentences[is_crowd], "counts": counts[is_crowd]}

        cosines = self._snapshot.read(GROUNDING, positions)[:, 0].astype(np.float32)
        shown = ((cosines - settings.doubtful) / (settings.certain - settings.doubtful)).clip(0, 1)
        crowds, own = self._remember(CROWDS, count), self._snapshot.read(SENTENCE, positions)[:, 0]
        found = np.searchsorted(crowds["sentences"][:-1], own)
        sharers = np.where(crowds["sentences"][found] == own, crowds["counts"][found], 1)
        trust: Floats = (shown * (settings.shared / sharers).clip(max=1)).astype(np.float32)
        return trust

    def _part(
        self, at: int, part: Part, column: Callable[[str], Array], trust: Floats | None
    ) -> Array:
        if part.pooling != DATASET_PRIOR:
            guided = column(guided_column(part))
            if trust is None or not part.beta:
                return guided
            shares = trust.reshape(-1, *[1] * (guided.ndim - 1))
            return unit_length(shares * guided + (1 - shares) * column(part.name))

        def fit() -> Arrays:
            blocks = self._snapshot.blocks(np.arange(len(self._snapshot)))
            masses = (self._snapshot.read(mass_column(part), block) for block in blocks)
            total: Array = np.sum([mass.sum(0, dtype=np.float64) for mass in masses], axis=0)
            return {"prior": unit_length(total.ravel()).reshape(total.shape)}

        maps = column(part.name).transpose(0, 3, 1, 2)
        heatmaps = column(heat_column(part)) if part.beta else None
        if heatmaps is not None and trust is not None:
            heatmaps = heatmaps * trust[:, None, None]
        prior = self._remember(f"prior{at}", fit)["prior"]
        return ops.pool(maps, "spoc", heatmaps, part.beta, prior=prior)

    def _sample(self) -> Floats:
        """(N, D), from pictures spread evenly over the gallery."""
        count, one = len(self._snapshot), self.stored(np.arange(1))
        pictures = min(count, SAMPLE_VECTORS * one.shape[-1] // one.size)
        positions = np.linspace(0, count - 1, pictures).round().astype(np.int64)
        return self.stored(positions).reshape(-1, one.shape[-1])


def lessons_of(snapshot: Snapshot, recipe: Recipe, given: Lessons) -> Lessons:
    """The `given` lessons, and all else that `recipe` learns on these pictures."""
    lessons = dict(given)

    def remember(name: str, fit: Callable[[], Arrays]) -> Arrays:
        if name not in lessons:
            lessons[name] = fit()
        return lessons[name]

    Learner(snapshot, recipe, remember).learn_everything()
    return lessons


def pack_lessons(lessons: Lessons) -> bytes:
    flat = {f"{name}.{key}": a for name, arrays in lessons.items() for key, a in arrays.items()}
    np.savez(file := io.BytesIO(), allow_pickle=False, **flat)
    return file.getvalue()


def unpack_lessons(content: bytes) -> Lessons:
    lessons: dict[str, Arrays] = {}
    for full_name, array in np.load(io.BytesIO(content)).items():
        name, _, key = full_name.partition(".")
        lessons.setdefault(name, {})[key] = array
    return lessons
