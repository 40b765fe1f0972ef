"""Reading one index's columns under another recipe, whose parts it also holds."""

from collections.abc import Sequence

from tgir.errors import InputError
from tgir.recipe import NetworkSettings, Part, Recipe


def view(stored: Recipe, wanted: Recipe, place: object) -> Recipe:
    """`wanted`, with its ranked parts under their names in `stored`. Both are pinned."""
    parts = []
    for part in wanted.ranked_parts:
        if (twin := _twin(stored, wanted, part)) is None:
            raise InputError(
                f"{place} does not hold the part {part.name!r} of the recipe {wanted.name!r} with "
                "the same model, size, frame, layer, pooling and guidance. Use an index that does."
            )
        parts.append(part.model_copy(update={"name": twin.name}))
    if _cells(wanted) not in (None, _cells(stored)):
        raise InputError(
            f"{place} does not hold the cells of the recipe {wanted.name!r}. "
            "Use an index that does."
        )
    return wanted.model_copy(update={"parts": tuple(parts), "text": None})


def unions(recipes: Sequence[Recipe]) -> list[tuple[Recipe, list[int]]]:
    """Recipes that store all the parts of `recipes`, with the numbers of those that each serves.

    A recipe has one way to frame, one localiser and one kind of cell, so several may be needed.
    """
    needs = [(r.find_frame, _guide(r) if r.uses_captions else None, _cells(r)) for r in recipes]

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
        return networks.setdefault(_source(recipe, name), renamed).name

    localiser = cells = None
    if (guided := next((r for r in recipes if r.uses_captions), None)) and guided.localiser:
        readers = {"network": guided.localiser.network, "sharpener": guided.localiser.sharpener}
        localiser = guided.localiser.model_copy(
            update={key: network(guided, name) for key, name in readers.items()}
        )
    if (celled := next((r for r in recipes if r.cells), None)) and celled.cells:
        cells = celled.cells.model_copy(update={"network": network(celled, celled.cells.network)})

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
        find_frame=recipes[0].find_frame,
        networks=tuple(networks.values()),
        parts=_with_one_ranked(list(parts.values())),
        localiser=localiser,
        grounding=guided.grounding if guided else None,
        cells=cells,
    )


def _with_one_ranked(parts: list[Part]) -> tuple[Part, ...]:
    """The one with the fewest levels, as cells do not go with patches."""
    ranked = min(parts, key=lambda part: part.levels)
    return tuple(part.model_copy(update={"weight": float(part is ranked)}) for part in parts)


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
    return recipe.find_frame, _source(recipe, part.network), *settings.values()


def _source(recipe: Recipe, name: str | None) -> object:
    return name and (recipe.network(name).revision, recipe.network(name).size)


def _cells(recipe: Recipe) -> object:
    return recipe.cells and _source(recipe, recipe.cells.network)


def _guide(recipe: Recipe) -> object:
    if (settings := recipe.localiser) is None:
        return None
    reader = settings.revision or _source(recipe, settings.network)
    sharpener = _source(recipe, settings.sharpener)
    return reader, settings.blur, sharpener, settings.contrast, recipe.grounds_captions
