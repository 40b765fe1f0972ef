"""The recipes of a sweep: every combination of some presets and some settings' values."""

import itertools
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tgir.describe.resolving import resolve
from tgir.errors import InputError
from tgir.models.library import ModelLibrary
from tgir.presets import Preset, preset_settings
from tgir.presets.overrides import POOLING_KEYS, Table, changed
from tgir.recipe import Recipe

MOST_VARIANTS = 1000
POOLING_OF_KEY = {"sigma": "spoc", "p": "gem"}
"""The only pooling that reads each of these keys."""


@dataclass(frozen=True)
class Variant:
    """One recipe of a sweep.

    Attributes:
        labels: The preset's name under "preset", and the value of each varied setting as text. The
            value of a setting that has no effect on this recipe is empty.
        recipe: The recipe, with its models' revisions and input sizes filled in.
    """

    labels: dict[str, str]
    recipe: Recipe


def variants(
    presets: Sequence[Preset],
    changes: Mapping[str, object],
    axes: Mapping[str, Sequence[object]],
    models: str | os.PathLike[str] | None = None,
) -> list[Variant]:
    """Return the recipes of a grid search over presets and settings.

    Args:
        presets: The presets to start from: names, TOML files or recipes.
        changes: Settings that apply to every recipe, with the keys that `--set` takes.
        axes: For each setting that is varied, the values to try.
        models: A folder of models.

    Returns:
        A variant for each preset with each combination of values. Combinations that come to the
        same recipe are merged.

    Raises:
        InputError: There are over 1,000 combinations, a setting is both set and varied, or a
            combination is not a valid recipe.
        ModelError: A model cannot be found.
    """
    if (count := len(presets) * math.prod(map(len, axes.values()))) > MOST_VARIANTS:
        raise InputError(f"That makes {count:,} recipes. Keep a sweep to {MOST_VARIANTS:,}.")
    if both := changes.keys() & axes.keys():
        raise InputError(f"{min(both)} is both set and varied. Choose one.")
    library, labels_of = ModelLibrary(models), dict[Recipe, dict[str, str]]()
    for preset in presets:
        base = preset_settings(preset)
        for values in itertools.product(*axes.values()):
            chosen = dict(zip(axes, values, strict=True))
            settings = changed(base, {**changes, **chosen})
            if axes:
                _drop_idle_settings(settings, library)
            labels = {"preset": base["name"]} | {key: str(value) for key, value in chosen.items()}
            recipe = resolve(Recipe.parse(settings, base["name"]), library)
            # If two combinations give one recipe, the settings in which they differ have no effect.
            known = labels_of.setdefault(recipe, labels)
            known.update({key: "" for key in labels if known[key] != labels[key]})
    return [Variant(labels, recipe) for recipe, labels in labels_of.items()]


def _drop_idle_settings(settings: Table, library: ModelLibrary) -> None:
    """Remove, in place, the settings that have no effect, such as the pooling of a vector.

    A recipe would refuse them, and a sweep could then not cross layers with poolings, or poolings
    with their parameters.
    """
    models = {network["name"]: network.get("model") for network in settings["networks"]}
    for part in settings["parts"]:
        model = models.get(part.get("network"))
        shape = model and library.model(model).card.layers.get(part.get("layer"))
        idle = list(POOLING_KEYS) if shape and len(shape) == 1 else []
        if settings.get("regions", {}).get("network") == part.get("network") and idle:
            idle.remove("beta")
        idle += [key for key, pooling in POOLING_OF_KEY.items() if part.get("pooling") != pooling]
        for key in idle:
            part.pop(key, None)
    if (whitening := settings.get("whitening", {})).get("method") != "pca":
        for key in ("dimensions", "centre"):
            whitening.pop(key, None)
