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


@dataclass(frozen=True)
class Variant:
    labels: dict[str, str]
    """What tells it from the others. A setting that has no effect on it is empty."""
    recipe: Recipe


def variants(
    presets: Sequence[Preset],
    changes: Mapping[str, object],
    axes: Mapping[str, Sequence[object]],
    models: str | os.PathLike[str] | None = None,
) -> list[Variant]:
    """`changes` applies to all, and then each takes one value of each of `axes`."""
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
            known = labels_of.setdefault(
                resolve(Recipe.parse(settings, base["name"]), library), labels
            )
            known.update({key: "" for key in labels if known[key] != labels[key]})
    return [Variant(labels, recipe) for recipe, labels in labels_of.items()]


def _drop_idle_settings(settings: Table, library: ModelLibrary) -> None:
    """So that one sweep can cross layers with poolings, and poolings with their parameters."""
    models = {network["name"]: network.get("model") for network in settings["networks"]}
    for part in settings["parts"]:
        model = models.get(part.get("network"))
        shape = model and library.model(model).card.layers.get(part.get("layer"))
        idle = list(POOLING_KEYS) if shape and len(shape) == 1 else []
        idle += ["sigma"] * (part.get("pooling") != "spoc") + ["p"] * (part.get("pooling") != "gem")
        for key in idle:
            part.pop(key, None)
    if (whitening := settings.get("whitening", {})).get("method") != "pca":
        for key in ("dimensions", "centre"):
            whitening.pop(key, None)
