"""Presets, which are named recipes kept as TOML, and changes to them."""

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
    """Return the names of the built-in presets, in alphabetical order."""
    return sorted(path.stem for path in PRESETS.glob("*.toml"))


def load_preset(preset: Preset, changes: Mapping[str, object] | None = None) -> Recipe:
    """Load a recipe, and change some of its keys.

    Args:
        preset: A built-in preset's name, the path of a TOML file, or a recipe.
        changes: New values by key, such as "size" or "whitening.dimensions". "off" or None removes
            a table, or gives a key its default. docs/reference/recipes.md lists the keys.

    Returns:
        The validated recipe.

    Raises:
        InputError: The preset cannot be found or read, or the changed recipe is not valid.

    Example:
        >>> load_preset("default", {"diffusion.alpha": 0.99}).diffusion.alpha
        0.99
    """
    settings = preset_settings(preset)
    return Recipe.parse(changed(settings, changes or {}), settings["name"])


def reranked(recipe: Recipe, changes: object) -> Recipe:
    """Return an index's recipe with some of its ranking keys changed.

    Raises:
        InputError: `changes` is not a mapping of valid keys, or would change the stored vectors.
    """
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
    """Return the tables that a preset states, with no defaults filled in.

    Some defaults follow other settings, so they must not be fixed before changes are applied.
    """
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
    # Local descriptors reach the scores through verification, so a file that has them gets it too.
    if isinstance(cells := settings.get("cells"), dict) and "weight" not in cells:
        settings.setdefault("verification", {})
    return with_absolute_paths(preset_settings(Recipe.parse(settings, path)), path.parent)
