"""The transform from stored columns to the descriptors that are compared, and its fitting.

Each part of the recipe is read from its column, blended with its caption-guided form as far as the
caption is reliable, and weighted. The parts are then concatenated, normalised and whitened.
Whatever this needs to know of the gallery, such as the whitening, is fitted once as `Parameters`.
"""

import io
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import cache
from typing import Self

import numpy as np

from tgir import ops
from tgir.arrays import Array, Floats, Ints, evenly_spread, unit_length
from tgir.describe.columns import (
    ASPECT,
    GROUNDING,
    SENTENCE,
    guided_column,
    heat_column,
    mass_column,
)
from tgir.recipe import DATASET_PRIOR, Part, Recipe, WhiteningSettings
from tgir.search.fit.codes import Quantiser, fit_code
from tgir.search.fit.sketching import fit_sketch
from tgir.search.fit.whitening import MOST_AXES, PcaWhitening, Whitening
from tgir.store import Snapshot

SAMPLE_VECTORS = 50_000
# Indexes store these names, and "prior0" and so on, for what `learn_from` gave them.
WHITENING, QUANTISER, CAPTION_FREQUENCIES = "whitening", "quantiser", "frequencies"
PLACE, SKETCH = "place", "sketch"

Arrays = dict[str, Array]
Parameters = Mapping[str, Arrays]
"""The named arrays of each thing that is fitted, such as the whitening."""


@dataclass(frozen=True)
class DescriptorTransform:
    """A recipe's way from columns to descriptors, with the parameters fitted for it.

    A `column` argument is a function that gives some pictures' rows of the column of a name.
    """

    recipe: Recipe
    parameters: Parameters

    @classmethod
    def fit(cls, recipe: Recipe, snapshot: Snapshot, given: Parameters) -> Self:
        """Fit on a snapshot's pictures each parameter that the recipe needs, unless `given`."""
        # The transform sees `fitted` grow, so each step can use the parameters before it.
        fitted = dict(given)
        transform = cls(recipe, fitted)
        sample = cache(lambda: transform._sample(snapshot))
        for at, part in enumerate(recipe.ranked_parts):
            if part.pooling == DATASET_PRIOR and f"prior{at}" not in given:
                fitted[f"prior{at}"] = _dataset_prior(snapshot, part)
        if recipe.grounding and recipe.grounds_captions:
            fitted[CAPTION_FREQUENCIES] = _caption_frequencies(snapshot, recipe.grounding.shared)
        if recipe.whitening and WHITENING not in given:
            fitted[WHITENING] = _whitening(sample(), recipe.whitening)
        if recipe.code and QUANTISER not in given:
            fitted[QUANTISER] = fit_code(transform.apply(sample()), recipe.code)
        if recipe.verification and recipe.place_part and PLACE not in given:
            rows = evenly_spread(len(snapshot), SAMPLE_VECTORS)
            places = transform._place_of(lambda name: snapshot.read(name, rows))
            fitted[PLACE] = asdict(Whitening.fit(places, recipe.verification.shrinkage, MOST_AXES))
        if recipe.text and recipe.regions:
            fitted[SKETCH] = fit_sketch(recipe, snapshot)
        return transform

    def joined(self, column: Callable[[str], Array], guidance: Floats | None = None) -> Floats:
        """Concatenate pictures' weighted parts into unit vectors, which are not yet whitened.

        A part's weight is its share of the cosine. `guidance` says, from 0 to 1, how far each
        picture's caption should guide it. With None they are guided fully, as a query is by its
        words.
        """
        parts = [
            np.multiply(self._part(at, part, column, guidance), part.weight**0.5, dtype=np.float32)
            for at, part in enumerate(self.recipe.ranked_parts)
        ]
        return unit_length(np.concatenate(parts, axis=-1))

    def stored(self, snapshot: Snapshot, positions: Ints) -> Floats:
        """Return `joined` for stored pictures, shaped (N, D), or (N, patches, D) with patches."""

        def block(rows: Ints) -> Floats:
            guidance = self._guidance(snapshot, rows) if self.recipe.grounds_captions else None
            return self.joined(lambda name: snapshot.read(name, rows), guidance)

        return np.concatenate([block(rows) for rows in snapshot.blocks(positions)])

    def apply(self, joined: Floats) -> Floats:
        """Whiten joined descriptors along their last axis, if the recipe has a whitening."""
        if (settings := self.recipe.whitening) is None:
            return joined
        kind = PcaWhitening if settings.method == "pca" else Whitening
        whitened = kind(**self.parameters[WHITENING]).apply(joined.reshape(-1, joined.shape[-1]))
        return whitened.reshape(*joined.shape[:-1], -1)

    def places(self, column: Callable[[str], Array]) -> Floats:
        """Return place descriptors: one unguided part, whitened until era and medium do not show.

        Such strong whitening also scatters the views of a much-photographed building, so these only
        reorder the short list. They are zeros if the recipe has no `verification`.
        """
        if not self.recipe.place_part:
            return np.zeros((len(column(ASPECT)), 1), np.float32)
        return Whitening(**self.parameters[PLACE]).apply(self._place_of(column))

    def _place_of(self, column: Callable[[str], Array]) -> Floats:
        part = self.recipe.place_part
        assert part
        plain = part.model_copy(update={"beta": 0})
        return unit_length(self._part(self.recipe.ranked_parts.index(part), plain, column, None))

    def quantiser(self) -> Quantiser:
        """Return the fitted quantiser. The recipe must have a code."""
        assert self.recipe.code
        return Quantiser(self.recipe.code, **self.parameters[QUANTISER])

    def _guidance(self, snapshot: Snapshot, positions: Ints) -> Floats:
        """Return each picture's caption reliability, from 0 to 1.

        A caption is reliable as far as its picture shows it, and few other pictures share it.
        """
        settings, common = self.recipe.grounding, self.parameters[CAPTION_FREQUENCIES]
        assert settings
        cosines = snapshot.read(GROUNDING, positions)[:, 0].astype(np.float32)
        shown = ((cosines - settings.doubtful) / (settings.certain - settings.doubtful)).clip(0, 1)
        own = snapshot.read(SENTENCE, positions)[:, 0]
        found = np.searchsorted(common["sentences"][:-1], own)
        frequency = np.where(common["sentences"][found] == own, common["counts"][found], 1)
        return np.asarray(shown * (settings.shared / frequency).clip(max=1), np.float32)

    def _part(
        self, at: int, part: Part, column: Callable[[str], Array], guidance: Floats | None
    ) -> Array:
        """Return pictures' vectors for the recipe's part number `at`, under their guidance."""
        if part.pooling != DATASET_PRIOR:
            guided = column(guided_column(part))
            if guidance is None or not part.beta:
                return guided
            weights = guidance.reshape(-1, *[1] * (guided.ndim - 1))
            return unit_length(weights * guided + (1 - weights) * column(part.name))
        maps = column(part.name).transpose(0, 3, 1, 2)
        heatmaps = column(heat_column(part)) if part.beta else None
        if heatmaps is not None and guidance is not None:
            heatmaps = heatmaps * guidance[:, None, None]
        prior = self.parameters[f"prior{at}"]["prior"]
        return ops.pool(maps, "spoc", heatmaps, part.beta, prior=prior)

    def _sample(self, snapshot: Snapshot) -> Floats:
        """Return joined descriptors to fit on, shaped (N, D), from evenly spread pictures."""
        count, one = len(snapshot), self.stored(snapshot, np.arange(1))
        pictures = min(count, SAMPLE_VECTORS * one.shape[-1] // one.size)
        positions = np.linspace(0, count - 1, pictures).round().astype(np.int64)
        return self.stored(snapshot, positions).reshape(-1, one.shape[-1])


def _dataset_prior(snapshot: Snapshot, part: Part) -> Arrays:
    """Fit a spatial prior: the sum of all pictures' activation maps, at unit length."""
    blocks = snapshot.blocks(np.arange(len(snapshot)))
    masses = (snapshot.read(mass_column(part), block) for block in blocks)
    total: Array = np.sum([mass.sum(0, dtype=np.float64) for mass in masses], axis=0)
    return {"prior": unit_length(total.ravel()).reshape(total.shape)}


def _caption_frequencies(snapshot: Snapshot, least: int) -> Arrays:
    """Count the guiding sentences that more than `least` pictures share, by sorted hash."""
    sentences, counts = np.unique(snapshot.read(SENTENCE), return_counts=True)
    is_common = counts > least
    is_common[-1] = True  # A look-up then always has an entry to land on.
    return {"sentences": sentences[is_common], "counts": counts[is_common]}


def _whitening(sample: Floats, settings: WhiteningSettings) -> Arrays:
    shrinkage = settings.shrinkage
    if settings.method == "gentle":
        return asdict(Whitening.fit(sample, shrinkage))
    if settings.method == "neighbours":
        return asdict(Whitening.fit_on_neighbours(sample, shrinkage))
    return asdict(PcaWhitening.fit(sample, shrinkage, settings.dimensions, settings.centre))


def pack_parameters(parameters: Parameters) -> bytes:
    """Serialise fitted parameters as the bytes of an npz file."""
    flat = {f"{name}.{key}": a for name, arrays in parameters.items() for key, a in arrays.items()}
    np.savez(file := io.BytesIO(), allow_pickle=False, **flat)
    return file.getvalue()


def unpack_parameters(content: bytes) -> Parameters:
    """Read back the parameters that `pack_parameters` serialised."""
    parameters: dict[str, Arrays] = {}
    for full_name, array in np.load(io.BytesIO(content)).items():
        name, _, key = full_name.partition(".")
        parameters.setdefault(name, {})[key] = array
    return parameters
