"""Changing a recipe's settings by key, as --set and --vary do."""

import copy
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tgir.errors import InputError
from tgir.recipe import DiffusionSettings, NetworkSettings, Part, WhiteningSettings

Table = dict[str, Any]

OFF, ON = "off", "on"
TABLES = (
    "localiser",
    "regions",
    "grounding",
    "text",
    "whitening",
    "code",
    "turns",
    "cells",
    "expansion",
    "verification",
    "diffusion",
    "captions",
)
USUAL_METHODS = {"whitening": WhiteningSettings().method, "diffusion": DiffusionSettings().method}
RECIPE_KEYS = ("learn_from", "name", "find_frame", "find_prints", "upright")
POOLING_KEYS = ("pooling", "p", "sigma", "beta", "levels", "grid", "patches")


def changed(settings: Table, changes: Mapping[str, object]) -> Table:
    """Return a copy of a recipe's tables with `changes` applied. The copy is not validated.

    A key names a table, a table's setting, or a setting of parts or networks. The value "off" or
    None removes that setting, or that table together with any changes to its settings.
    """
    had_local_descriptors, settings = "cells" in settings, copy.deepcopy(settings)
    plain = {key.strip().lower(): _plain(key, value) for key, value in changes.items()}
    switched = [key for key in plain if key in TABLES]
    for key in switched:
        _switch(settings, key, plain.pop(key))
    for key, value in plain.items():
        owner, _, name = key.rpartition(".")
        if owner in TABLES and owner not in settings and (owner in switched or value == OFF):
            continue
        for table in _tables_with(settings, key):
            if name in ("model", "trained") and table.get(name) != value:
                table.pop("revision", None)
            if value == OFF:
                table.pop(name, None)
            else:
                table[name] = value
    # Local descriptors reach the scores through verification, so it is turned on with them.
    if "cells" in settings and not had_local_descriptors and "verification" not in switched:
        settings.setdefault("verification", {})
    return with_absolute_paths(settings, Path())


def with_absolute_paths(settings: Table, base: Path) -> Table:
    """Make the paths in a recipe's tables absolute, in place, taking them to start at `base`."""
    for table, key in ((settings, "learn_from"), (settings.get("localiser", {}), "trained")):
        if isinstance(table.get(key), str):
            table[key] = os.path.abspath(base / Path(table[key]).expanduser())  # noqa: PTH100
    return settings


def _plain(key: str, value: object) -> object:
    """Normalise a value, which may be text from a command line, to what TOML would give."""
    if not isinstance(value, str | os.PathLike):
        return OFF if value is None else value
    text = os.fspath(value).strip()
    if text.lower() == OFF:
        return OFF
    if key.strip().lower().endswith(("learn_from", "trained", "model", "name", "revision")):
        return text
    return int(text) if text.isdecimal() else text.lower()


def _switch(settings: Table, name: str, value: object) -> None:
    """Turn the table `name` on or off, or choose its method, in place."""
    if value in (OFF, False):
        settings.pop(name, None)
        if name == "regions":  # The guidance that came from them goes too.
            for part in settings["parts"]:
                if "pooling" not in part:
                    part.pop("beta", None)
    elif value in (ON, True):
        settings.setdefault(name, {})
    elif name not in USUAL_METHODS:
        raise InputError(f"{name} is 'on' or 'off', not {value!r}. Its settings are {name}.KEY.")
    elif name not in settings or settings[name].get("method", USUAL_METHODS[name]) != value:
        settings[name] = {"method": value}  # Another method's settings would not suit this one.


def _tables_with(settings: Table, key: str) -> list[Table]:
    """Return the tables in which a key is to be set, or raise InputError if there are none."""
    owner, _, name = key.rpartition(".")
    parts, networks = settings["parts"], settings["networks"]
    if owner in TABLES:
        return [settings.setdefault(owner, {})]
    if key in RECIPE_KEYS:
        return [settings]
    if name in Part.model_fields:
        pooled = [part for part in parts if name in POOLING_KEYS and "pooling" in part]
        guided = [part for part in parts if name == "beta" and "beta" in part]
        named = [part for part in parts if part["name"] == owner]
        tables = named if owner else guided or pooled or parts
    elif name in NetworkSettings.model_fields:
        wanted = {owner} if owner else {part["network"] for part in parts}
        tables = [network for network in networks if network["name"] in wanted]
    else:
        tables = []
    if not tables:
        bare = {*Part.model_fields, *NetworkSettings.model_fields, *RECIPE_KEYS}
        bare.remove("name")
        raise InputError(
            f"A recipe has no setting {key!r}. Use one of {', '.join(sorted(bare))}, alone or "
            f"after a part's or network's name and a dot; or {', '.join(TABLES)}, alone or with "
            "a dot and one of their keys."
        )
    return tables
