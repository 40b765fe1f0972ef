"""What a collection teaches: from stored columns to the descriptors that are compared."""

import io
from collections.abc import Callable, Mapping
from dataclasses import asdict

import numpy as np

from tgir import ops
from tgir.arrays import Array, Floats, Ints, unit_length
from tgir.describe.columns import guided_column, heat_column, mass_column
from tgir.recipe import DATASET_PRIOR, Part, Recipe
from tgir.search.codes import Quantiser, fit_code
from tgir.search.whitening import PcaWhitening, Whitening
from tgir.store import Snapshot

SAMPLE_VECTORS = 50_000

Arrays = dict[str, Array]
Lessons = Mapping[str, Arrays]
Remember = Callable[[str, Callable[[], Arrays]], Arrays]
"""Gives the arrays kept under a name, and calls for them if there are none."""


class Learner:
    """Fits the dataset priors, the whitening and the code, each when it is first needed."""

    def __init__(self, snapshot: Snapshot, recipe: Recipe, remember: Remember) -> None:
        self._snapshot, self._recipe, self._remember = snapshot, recipe, remember

    def joined(self, column: Callable[[str], Array]) -> Floats:
        """The parts side by side, at unit length. A part's weight is its share of the cosine."""
        parts = [
            np.multiply(self._part(at, part, column), part.weight**0.5, dtype=np.float32)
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
            return asdict(PcaWhitening.fit(sample, shrinkage, settings.dimensions, settings.centre))

        kind = Whitening if settings.method == "gentle" else PcaWhitening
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
        return self.joined(lambda name: self._snapshot.read(name, positions))

    def _part(self, at: int, part: Part, column: Callable[[str], Array]) -> Array:
        if part.pooling != DATASET_PRIOR:
            return column(guided_column(part))

        def fit() -> Arrays:
            blocks = self._snapshot.blocks(np.arange(len(self._snapshot)))
            masses = (self._snapshot.read(mass_column(part), block) for block in blocks)
            total: Array = np.sum([mass.sum(0, dtype=np.float64) for mass in masses], axis=0)
            return {"prior": unit_length(total.ravel()).reshape(total.shape)}

        maps = column(part.name).transpose(0, 3, 1, 2)
        heatmaps = column(heat_column(part)) if part.beta else None
        prior = self._remember(f"prior{at}", fit)["prior"]
        return ops.pool(maps, "spoc", heatmaps, part.beta, prior=prior)

    def _sample(self) -> Floats:
        """(N, D), from pictures spread evenly over the gallery."""
        count, one = len(self._snapshot), self.stored(np.arange(1))
        pictures = min(count, SAMPLE_VECTORS * one.shape[-1] // one.size)
        positions = np.linspace(0, count - 1, pictures).round().astype(np.int64)
        return self.stored(positions).reshape(-1, one.shape[-1])


def lessons_of(snapshot: Snapshot, recipe: Recipe) -> Lessons:
    """All that `recipe` learns on these pictures, to use on others."""
    lessons: dict[str, Arrays] = {}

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
