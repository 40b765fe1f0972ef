"""Which of an index's columns another recipe can use: in a sweep, to fit on, or in an upgrade."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tgir.describe import columns
from tgir.errors import InputError
from tgir.recipe import DATASET_PRIOR, NetworkSettings, Part, Recipe
from tgir.search.fit.transform import CAPTION_FREQUENCIES, DescriptorTransform, Parameters
from tgir.store import Store


@dataclass(frozen=True)
class Reuse:
    """How the columns of one recipe come about, given an index of another."""

    copied: dict[str, str]
    """By its new name, each old column."""
    copies_guidance: bool
    rest: Recipe | None
    """What makes the others."""

    @classmethod
    def of(cls, stored: Recipe, wanted: Recipe) -> Self:
        """Both are resolved."""
        twins = {part: twin for part in wanted.parts if (twin := _twin(stored, wanted, part))}
        copied = {
            name: name.replace(part.name, twin.name, 1)
            for part, twin in twins.items()
            for name in _columns_of(part)
        }
        copies_guidance = any(part.beta for part in twins)
        copies_local = bool(wanted.cells) and _local(wanted) == _local(stored)
        shared = [columns.GROUNDING, columns.SENTENCE] * (
            copies_guidance and wanted.grounds_captions
        )
        shared += [columns.LOCAL_DESCRIPTORS, columns.THUMBNAIL, columns.ASPECT] * copies_local
        shared += [columns.FRAME] * bool(wanted.find_frame and (twins or copies_local))
        parts = tuple(part for part in wanted.parts if part not in twins)
        rest = {
            "parts": parts,
            "text": None,
            "cells": None if copies_local else wanted.cells,
            "localiser": wanted.localiser if any(part.beta for part in parts) else None,
        }
        remaining = wanted.model_copy(update=rest) if parts or rest["cells"] else None
        return cls(copied | {name: name for name in shared}, copies_guidance, remaining)


def fitted_elsewhere(recipe: Recipe) -> Parameters:
    """A resolved recipe's parameters, fitted on the index that it names. No network runs."""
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
    """`wanted`, with its ranked parts under their names in `stored`. Both are resolved."""
    parts, wanted = [], wanted.model_copy(update={"versions": stored.versions})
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
    """Recipes that store all the parts of `recipes`, with the numbers of those that each serves.

    A recipe has one frame, localiser and kind of local descriptor, so it may take several.
    """
    needs = [(r.find_frame, _guide(r) if r.uses_captions else None, _local(r)) for r in recipes]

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
    networks: dict[object, NetworkSettings] = {}

    def network(recipe: Recipe, name: str | None) -> str | None:
        if name is None:
            return None
        settings = recipe.network(name)
        renamed = settings.model_copy(update={"name": f"network{len(networks)}"})
        return networks.setdefault(_network(recipe, name), renamed).name

    localiser = cells = None
    if (guided := next((r for r in recipes if r.uses_captions), None)) and guided.localiser:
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
    pairs = sorted(((r, p) for r in recipes for p in r.ranked_parts), key=lambda x: not x[1].beta)
    for recipe, part in pairs:
        unguided = _identity(recipe, part)
        if part.beta or not any(key == unguided for key, _ in parts):
            update = {"name": f"part{len(parts)}", "network": network(recipe, part.network)}
            parts.setdefault((unguided, part.beta), part.model_copy(update=update))
    return Recipe(
        name="sweep",
        versions=recipes[0].versions,
        find_frame=recipes[0].find_frame,
        networks=tuple(networks.values()),
        parts=_with_one_ranked(list(parts.values())),
        localiser=localiser,
        grounding=guided.grounding if guided else None,
        cells=cells,
    )


def _with_one_ranked(parts: list[Part]) -> tuple[Part, ...]:
    """The one with the fewest levels, as local descriptors do not go with patches."""
    ranked = min(parts, key=lambda part: part.levels)
    return tuple(part.model_copy(update={"weight": float(part is ranked)}) for part in parts)


def _columns_of(part: Part) -> set[str]:
    if part.pooling != DATASET_PRIOR:
        return {part.name, columns.guided_column(part)}
    return {part.name, columns.mass_column(part), *[columns.heat_column(part)] * bool(part.beta)}


def _twin(stored: Recipe, wanted: Recipe, part: Part) -> Part | None:
    def serves(twin: Part) -> bool:
        same_guidance = twin.beta == part.beta and _guide(stored) == _guide(wanted)
        return _identity(stored, twin) == _identity(wanted, part) and (
            not part.beta or same_guidance
        )

    return next(filter(serves, stored.parts), None)


def _identity(recipe: Recipe, part: Part) -> object:
    """What decides a part's unguided column."""
    settings = part.model_dump(exclude={"name", "network", "weight", "beta"})
    return recipe.find_frame, recipe.versions, _network(recipe, part.network), *settings.values()


def _network(recipe: Recipe, name: str | None) -> object:
    return name and (recipe.network(name).revision, recipe.network(name).size)


def _local(recipe: Recipe) -> object:
    return recipe.cells and (
        recipe.find_frame,
        recipe.versions,
        _network(recipe, recipe.cells.network),
    )


def _guide(recipe: Recipe) -> object:
    if (settings := recipe.localiser) is None:
        return None
    reader = settings.revision or _network(recipe, settings.network)
    sharpener = _network(recipe, settings.sharpener)
    return reader, settings.blur, sharpener, settings.contrast, recipe.grounds_captions
