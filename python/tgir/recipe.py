"""A recipe names every choice between pixels and ranking. docs/recipes.md explains each.

An index stores its recipe in full, so a new setting's default must mean the old behaviour.
"""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from tgir.errors import InputError, explain
from tgir.ops import PoolingName

PRESETS = Path(__file__).parent / "presets"

Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class NetworkSettings(_Settings):
    name: Name
    model: str
    revision: str | None = None
    size: Count | None = None


class Part(_Settings):
    """One piece of the descriptor, stored as its own column."""

    name: Name
    network: str
    layer: str
    pooling: PoolingName | None = None
    p: Positive = 3.0
    sigma: Positive | None = None
    beta: NonNegative = 0.0
    weight: NonNegative = 1.0

    @property
    def guided_column(self) -> str | None:
        return f"{self.name}.guided" if self.beta else None

    @property
    def ranking_column(self) -> str:
        return self.guided_column or self.name


class LocaliserSettings(_Settings):
    network: str
    blur: NonNegative = 1.0
    focus_threshold: Share = 0.5


class TextSettings(_Settings):
    part: str
    keyword_weight: NonNegative = 0.15
    phrase_weight: NonNegative = 3.0


class WhiteningSettings(_Settings):
    shrinkage: Positive = 10.0


class DiffusionSettings(_Settings):
    neighbours: Count = 20
    seeds: Count = 5
    alpha: Annotated[float, Field(ge=0, lt=1)] = 0.9
    iterations: Count = 20
    weight: Share = 0.67


class Recipe(_Settings):
    name: str
    networks: Annotated[tuple[NetworkSettings, ...], Field(min_length=1)]
    parts: Annotated[tuple[Part, ...], Field(min_length=1)]
    localiser: LocaliserSettings | None = None
    text: TextSettings | None = None
    whitening: WhiteningSettings | None = None
    diffusion: DiffusionSettings | None = None

    @classmethod
    def parse(cls, settings: dict[str, Any], origin: object) -> Self:
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            raise InputError(f"The recipe of {origin} is not valid: {explain(error)}.") from error

    @property
    def uses_captions(self) -> bool:
        """Whether a caption changes its picture's stored vectors."""
        return any(part.beta for part in self.parts)

    def network(self, name: str) -> NetworkSettings:
        return next(network for network in self.networks if network.name == name)

    def part(self, name: str) -> Part:
        return next(part for part in self.parts if part.name == name)

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        networks = [network.name for network in self.networks]
        parts = [part.name for part in self.parts]
        if len(set(networks)) < len(networks) or len(set(parts)) < len(parts):
            raise ValueError("two networks or two parts have the same name")
        for user in (*self.parts, self.localiser):
            if user and user.network not in networks:
                raise ValueError(f"no network is named {user.network!r}")
        for part in self.parts:
            if part.beta and not (part.pooling and self.localiser):
                raise ValueError(f"part {part.name!r} has a beta, so needs pooling and a localiser")
            if part.sigma and part.pooling != "spoc":
                raise ValueError(f"part {part.name!r} has a sigma, which only 'spoc' takes")
        if self.text and (self.text.part not in parts or self.part(self.text.part).pooling):
            raise ValueError("text.part must name the part that holds an image-text embedding")
        if not any(part.weight for part in self.parts):
            raise ValueError("every part has weight 0")
        return self


Preset = str | os.PathLike[str] | Recipe


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.toml"))


def load_preset(preset: Preset) -> Recipe:
    """The recipe of a built-in preset's name, or of a TOML file."""
    if isinstance(preset, Recipe):
        return preset
    path = PRESETS / f"{preset}.toml" if preset in preset_names() else Path(preset)
    if not path.is_file():
        raise InputError(
            f"There is no preset {os.fspath(preset)!r}. "
            f"Use {', '.join(preset_names())}, or the path of a TOML file."
        )
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the preset {path}: {explain(error)}.") from error
    return Recipe.parse({"name": path.stem, **settings}, path)
