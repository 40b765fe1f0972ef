"""Named recipes, and changes to them."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tgir.errors import InputError, explain
from tgir.presets.overrides import changed, with_absolute_paths
from tgir.recipe import Recipe

PRESETS = Path(__file__).parent

Preset = str | os.PathLike[str] | Recipe


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.toml"))


def load_preset(preset: Preset, changes: Mapping[str, object] | None = None) -> Recipe:
    """The recipe of a built-in preset's name, or of a TOML file.

    `changes` sets keys such as "size" or "whitening.dimensions". docs/reference/recipes.md has all.
    """
    settings = preset_settings(preset)
    return Recipe.parse(changed(settings, changes or {}), settings["name"])


def reranked(recipe: Recipe, changes: object) -> Recipe:
    """With changes that leave its stored vectors as they are."""
    if not isinstance(changes, Mapping) or not all(isinstance(key, str) for key in changes):
        raise InputError(f"ranking looks like {{'diffusion.alpha': 0.99}}, not {changes!r:.80}.")
    before, after = recipe.extraction(), (new := load_preset(recipe, changes)).extraction()
    if fixed := [key for key in before | after if before.get(key) != after.get(key)]:
        raise InputError(
            f"{fixed[0]} decides what is stored, so it is fixed for this index. To change it, "
            "build another with `tgir upgrade INDEX NEW --set KEY=VALUE`."
        )
    return new


def preset_settings(preset: Preset) -> dict[str, Any]:
    """Only what the preset says: some defaults follow other settings."""
    if isinstance(preset, Recipe):
        return preset.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    path = PRESETS / f"{preset}.toml" if preset in preset_names() else Path(preset)
    if not path.is_file():
        raise InputError(
            f"There is no preset {os.fspath(preset)!r}. "
            f"Use {', '.join(preset_names())}, or the path of a TOML file."
        )
    try:
        settings = {"name": path.stem, **tomllib.loads(path.read_text(encoding="utf-8-sig"))}
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the preset {path}: {explain(error)}.") from error
    return with_absolute_paths(preset_settings(Recipe.parse(settings, path)), path.parent)
