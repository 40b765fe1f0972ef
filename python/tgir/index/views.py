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
                "the same model, size, layer, pooling and guidance. Use an index that does."
            )
        parts.append(part.model_copy(update={"name": twin.name}))
    return wanted.model_copy(update={"parts": tuple(parts), "text": None})


def unions(recipes: Sequence[Recipe]) -> list[tuple[Recipe, list[int]]]:
    """Recipes that store all the parts of `recipes`, with the numbers of those that each serves.

    A recipe has one localiser, so there is a union for each that guides something.
    """
    guides = list(dict.fromkeys(_guide(r) for r in recipes if r.uses_captions)) or [None]
    groups: dict[object, list[int]] = {guide: [] for guide in guides}
    for at, recipe in enumerate(recipes):
        groups[_guide(recipe) if recipe.uses_captions else guides[0]].append(at)
    return [(_union([recipes[at] for at in group]), group) for group in groups.values()]


def _union(recipes: Sequence[Recipe]) -> Recipe:
    networks: dict[object, NetworkSettings] = {}

    def network(recipe: Recipe, name: str) -> str:
        settings = recipe.network(name)
        renamed = settings.model_copy(update={"name": f"network{len(networks)}"})
        return networks.setdefault(_source(settings), renamed).name

    localiser = None
    if guided := next((recipe for recipe in recipes if recipe.uses_captions), None):
        assert guided.localiser
        reader = guided.localiser.network
        localiser = guided.localiser.model_copy(
            update={"network": reader and network(guided, reader)}
        )

    parts: dict[tuple[object, float], Part] = {}
    # Guided parts go first, as each stores its unguided twin too.
    pairs = sorted(((r, p) for r in recipes for p in r.ranked_parts), key=lambda x: not x[1].beta)
    for recipe, part in pairs:
        unguided = _identity(recipe, part)
        if part.beta or not any(key == unguided for key, _ in parts):
            update = {
                "name": f"part{len(parts)}",
                "network": network(recipe, part.network),
                "weight": float(not parts),
            }
            parts.setdefault((unguided, part.beta), part.model_copy(update=update))
    return Recipe(
        name="sweep",
        networks=tuple(networks.values()),
        parts=tuple(parts.values()),
        localiser=localiser,
    )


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
    return _source(recipe.network(part.network)), *settings.values()


def _source(network: NetworkSettings) -> object:
    return network.revision, network.size


def _guide(recipe: Recipe) -> object:
    if (settings := recipe.localiser) is None:
        return None
    return settings.revision or _source(recipe.network(str(settings.network))), settings.blur
