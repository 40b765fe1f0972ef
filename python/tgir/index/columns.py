"""Which of an index's stored columns another recipe can use.

Sweeps, `learn_from` and upgrades all read vectors that were stored under another recipe. A part
is matched by all that decides its vectors, and not by its name. Every recipe here is resolved.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from tgir.arrays import Array, Mask
from tgir.describe import columns
from tgir.describe.orientation import upright_probe
from tgir.errors import InputError
from tgir.recipe import DATASET_PRIOR, NetworkSettings, Part, Recipe
from tgir.search.fit.transform import CAPTION_FREQUENCIES, DescriptorTransform, Parameters
from tgir.store import Store


@dataclass(frozen=True)
class Reuse:
    """Which columns an upgrade can copy from the old index, and which it must compute."""

    copied: dict[str, str]
    """The old name of each column that is copied, by its new name."""
    copies_guidance: bool
    """Whether any of the copied columns depends on the caption."""
    rest: Recipe | None
    """A recipe that computes the other columns, or None if all are copied."""
    may_be_turned: Callable[[Callable[[str], Array]], Mask] | None = None
    """If only one recipe sets pictures upright, this tells from copied and old columns which
    pictures must be described afresh. The others have the same vectors under both."""

    @classmethod
    def of(cls, stored: Recipe, wanted: Recipe) -> Self:
        """Work out what an index with the recipe `wanted` can copy from one with `stored`."""
        reuse = cls._by_turns(stored, wanted)
        # Only a pass over the originals can find their prints.
        if wanted.find_prints and not stored.find_prints and reuse.rest is None:
            return cls({}, False, wanted)
        return reuse

    @classmethod
    def _by_turns(cls, stored: Recipe, wanted: Recipe) -> Self:
        """Copy what is the same, allowing that only one recipe may set pictures upright."""
        if stored.upright == wanted.upright:
            return cls._by_identity(stored, wanted)
        as_they_lie = (recipe.model_copy(update={"upright": False}) for recipe in (stored, wanted))
        reuse = cls._by_identity(*as_they_lie)
        if stored.upright and reuse.copied:
            return replace(reuse, may_be_turned=lambda old: old(columns.TURN)[:, 0] > 0)
        if (probe := upright_probe(wanted)) and all(p.name in reuse.copied for p in probe.slopes):
            rate, names = probe.rate, reuse.copied
            return replace(
                reuse, may_be_turned=lambda old: rate(lambda name: old(names[name])).look_turned
            )
        return cls._by_identity(stored, wanted)

    @classmethod
    def _by_identity(cls, stored: Recipe, wanted: Recipe) -> Self:
        """Copy the columns that are the same for every picture."""
        twins = {part: twin for part in wanted.parts if (twin := _twin(stored, wanted, part))}
        copied = {
            name: name.replace(part.name, twin.name, 1)
            for part, twin in twins.items()
            for name in _columns_of(part)
        }
        copies_guidance = any(part.beta for part in twins)
        copies_local = bool(wanted.cells) and _local(wanted) == _local(stored)
        copies_regions = bool(wanted.regions) and _regions(wanted) == _regions(stored)
        copies_any = twins or copies_local or copies_regions
        shared = list(columns.REGIONS) if copies_regions else []
        if copies_guidance and wanted.grounds_captions:
            shared += [columns.GROUNDING, columns.SENTENCE]
        if copies_local:
            shared += [columns.LOCAL_DESCRIPTORS, columns.THUMBNAIL, columns.ASPECT]
        if wanted.find_frame and copies_any:
            shared.append(columns.FRAME)
        if wanted.upright and copies_any:
            shared.append(columns.TURN)
        parts = tuple(part for part in wanted.parts if part not in twins)
        guided = [part for part in parts if part.beta]
        probed = (p.model_copy(update={"beta": 0}) for p in _probed_parts(wanted) if p in twins)
        rest = {
            "parts": (*parts, *probed),
            "regions": None if copies_regions and not guided else wanted.regions,
            "text": None,
            "cells": None if copies_local else wanted.cells,
            "localiser": wanted.localiser if guided else None,
        }
        has_rest = parts or rest["cells"] or rest["regions"]
        remaining = wanted.model_copy(update=rest) if has_rest else None
        return cls(copied | {name: name for name in shared}, copies_guidance, remaining)


def fitted_elsewhere(recipe: Recipe) -> Parameters:
    """Fit a recipe's prior, whitening and code on the index that its `learn_from` names.

    No network runs. The result is empty for a recipe that names none.
    """
    if recipe.learn_from is None:
        return {}
    store = Store.open(Path(recipe.learn_from))
    with store.reading() as reader:
        theirs, load = reader.recipe(), reader.open_snapshot()
    ours, snapshot = on_stored_parts(theirs, recipe, store.folder), load()
    if len(snapshot) < 2:
        raise InputError(f"{store.folder} has too few pictures to learn from. Fill it first.")
    fitted = DescriptorTransform.fit(ours, snapshot, {}).parameters
    return {name: arrays for name, arrays in fitted.items() if name != CAPTION_FREQUENCIES}


def on_stored_parts(stored: Recipe, wanted: Recipe, place: object) -> Recipe:
    """Rename the ranked parts of `wanted` to the columns that hold them in an index of `stored`.

    The result can rank that index by picture. It has no `text` table.

    Raises:
        InputError: The index lacks a part or the local descriptors. The message calls it `place`.
    """
    as_stored = {"versions": stored.versions, "upright": stored.upright}
    parts, wanted = [], wanted.model_copy(update=as_stored)
    for part in wanted.ranked_parts:
        if (twin := _twin(stored, wanted, part)) is None:
            raise InputError(
                f"{place} does not hold the part {part.name!r} of the recipe {wanted.name!r} with "
                "the same model, size, frame, layer, pooling and guidance. Use an index that does."
            )
        parts.append(part.model_copy(update={"name": twin.name}))
    if _local(wanted) not in (None, _local(stored)):
        raise InputError(
            f"{place} does not hold the local descriptors of {wanted.name!r}. "
            "Use an index that does."
        )
    return wanted.model_copy(update={"parts": tuple(parts), "text": None})


def unions(recipes: Sequence[Recipe]) -> list[tuple[Recipe, list[int]]]:
    """Plan a few indexes that between them store all the ranked parts of `recipes`.

    An index has only one way of framing and turning pictures, one localiser and one kind of local
    descriptor, so recipes that differ in those need indexes of their own.

    Returns:
        For each index, its recipe and the indices in `recipes` of those that it serves.
    """
    needs = [(r.find_frame, r.find_prints, r.upright, _guide(r), _local(r)) for r in recipes]

    def agree(first: int, second: int) -> bool:
        pairs = zip(needs[first], needs[second], strict=True)
        return all(ours is None or theirs in (None, ours) for ours, theirs in pairs)

    groups: list[list[int]] = []
    for at in range(len(recipes)):
        if fitting := [group for group in groups if all(agree(at, other) for other in group)]:
            fitting[0].append(at)
        else:
            groups.append([at])
    return [(_union([recipes[at] for at in group]), group) for group in groups]


def _union(recipes: Sequence[Recipe]) -> Recipe:
    """Return one recipe that stores the ranked parts of all these compatible recipes."""
    networks: dict[object, NetworkSettings] = {}

    def network(recipe: Recipe, name: str | None) -> str | None:
        if name is None:
            return None
        settings = recipe.network(name)
        renamed = settings.model_copy(update={"name": f"network{len(networks)}"})
        return networks.setdefault(_network(recipe, name), renamed).name

    localiser = regions = cells = None
    guided = next((r for r in recipes if r.uses_captions), None)
    if guided and guided.regions and guided.part_guided_by_regions:
        update = {"network": network(guided, guided.regions.network)}
        regions = guided.regions.model_copy(update=update)
    if guided and guided.localiser and guided.pools_under_captions:
        readers = {"network": guided.localiser.network, "sharpener": guided.localiser.sharpener}
        localiser = guided.localiser.model_copy(
            update={key: network(guided, name) for key, name in readers.items()}
        )
    if (matched := next((r for r in recipes if r.cells), None)) and matched.cells:
        cells = matched.cells.model_copy(
            update={"network": network(matched, matched.cells.network)}
        )

    parts: dict[tuple[object, float], Part] = {}
    # Guided parts go first, as each stores its unguided twin too.
    pairs = [(r, part) for r in recipes for part in (*r.ranked_parts, *_probed_parts(r))]
    for recipe, part in sorted(pairs, key=lambda pair: not pair[1].beta):
        unguided = _identity(recipe, part)
        if part.beta or not any(key == unguided for key, _ in parts):
            update = {"name": f"part{len(parts)}", "network": network(recipe, part.network)}
            parts.setdefault((unguided, part.beta), part.model_copy(update=update))
    return Recipe(
        name="sweep",
        versions=recipes[0].versions,
        find_frame=recipes[0].find_frame,
        find_prints=recipes[0].find_prints,
        upright=recipes[0].upright,
        networks=tuple(networks.values()),
        parts=_with_one_ranked(list(parts.values())),
        localiser=localiser,
        regions=regions,
        grounding=guided.grounding if guided else None,
        cells=cells,
    )


def _with_one_ranked(parts: list[Part]) -> tuple[Part, ...]:
    """Give weight only to the part with the fewest levels, so that the recipe is valid."""
    ranked = min(parts, key=lambda part: part.levels)
    return tuple(part.model_copy(update={"weight": float(part is ranked)}) for part in parts)


def _probed_parts(recipe: Recipe) -> list[Part]:
    """List the parts without which a recipe cannot set pictures upright."""
    return list(probe.slopes) if (probe := upright_probe(recipe)) else []


def _columns_of(part: Part) -> set[str]:
    if part.pooling != DATASET_PRIOR:
        return {part.name, columns.guided_column(part)}
    names = {part.name, columns.mass_column(part)}
    return names | {columns.heat_column(part)} if part.beta else names


def _twin(stored: Recipe, wanted: Recipe, part: Part) -> Part | None:
    """Find the part of `stored` that holds the same vectors as this part of `wanted`."""

    def serves(twin: Part) -> bool:
        same_guidance = twin.beta == part.beta and _guide(stored) == _guide(wanted)
        return _identity(stored, twin) == _identity(wanted, part) and (
            not part.beta or same_guidance
        )

    return next(filter(serves, stored.parts), None)


def _identity(recipe: Recipe, part: Part) -> object:
    """Return a key for all that decides a part's unguided vectors."""
    settings = part.model_dump(exclude={"name", "network", "weight", "beta"})
    return _preparation(recipe), _network(recipe, part.network), *settings.values()


def _preparation(recipe: Recipe) -> object:
    """Return a key for all that decides which pixels the networks see."""
    return recipe.find_frame, recipe.upright, recipe.versions


def _network(recipe: Recipe, name: str | None) -> object:
    return name and (recipe.network(name).revision, recipe.network(name).size)


def _local(recipe: Recipe) -> object:
    """Return a key for all that decides the local descriptors, or None if there are none."""
    return recipe.cells and (_preparation(recipe), _network(recipe, recipe.cells.network))


def _regions(recipe: Recipe) -> object:
    """Return a key for all that decides the regions, or None if there are none."""
    regions = recipe.regions
    return regions and (_preparation(recipe), _network(recipe, regions.network), regions.count)


def _guide(recipe: Recipe) -> object:
    """Return a key for all that decides caption guidance, or None if captions guide nothing."""
    if not recipe.uses_captions:
        return None
    heatmaps = None
    if recipe.pools_under_captions and (settings := recipe.localiser):
        reader = settings.revision or _network(recipe, settings.network)
        heatmaps = reader, settings.blur, _network(recipe, settings.sharpener), settings.contrast
    regions = _regions(recipe) if recipe.part_guided_by_regions else None
    return heatmaps, regions, recipe.grounds_captions
