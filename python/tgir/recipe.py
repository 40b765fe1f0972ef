"""A recipe names every choice between pixels and ranking. docs/reference/recipes.md lists them.

Its extraction half decides the stored vectors. Its ranking half can change at any time.
An index stores its recipe in full, so a new setting's default must mean the old behaviour.
"""

from typing import Annotated, Any, Final, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from tgir.errors import InputError, explain
from tgir.ops import PoolingName

DATASET_PRIOR: Final = "dataset-prior"
_RERANKING = ("turns", "expansion", "verification", "diffusion", "captions")

Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class NetworkSettings(_Settings):
    """A model, under the name by which parts refer to it."""

    name: Name
    model: str
    revision: str | None = None
    size: Count | None = None


class Part(_Settings):
    """One piece of the descriptor, stored as its own column."""

    name: Name
    network: str
    layer: str
    pooling: Literal[PoolingName, "dataset-prior"] | None = None
    p: Positive = 3.0
    sigma: Positive | None = None
    beta: NonNegative = 0.0
    weight: NonNegative = 1.0
    levels: Annotated[Count, Field(le=6)] = 1
    grid: Annotated[Count, Field(le=4)] = 1
    patches: Literal["rectangular", "square"] = "rectangular"

    @model_validator(mode="after")
    def _check_pooling(self) -> Self:
        if self.sigma and self.pooling != "spoc":
            raise ValueError(f"part {self.name!r} has a sigma, which only 'spoc' takes")
        is_divided = self.levels > 1 or self.grid > 1 or self.patches == "square"
        if is_divided and self.pooling in (None, DATASET_PRIOR):
            raise ValueError(f"part {self.name!r} has patches, so needs a pooling such as 'max'")
        return self


class LocaliserSettings(_Settings):
    """How words become a heatmap."""

    network: str | None = None
    trained: str | None = None
    """A folder from `tgir train`, which takes the network's place."""
    revision: str | None = None
    sharpener: str | None = None
    """A network whose tokens say which cells belong together."""
    contrast: bool = False
    blur: NonNegative = Field(
        default_factory=lambda given: (
            0.0 if given.get("trained") else 0.6 if given.get("sharpener") else 1.0
        )
    )
    focus_threshold: Share = 0.5


class GroundingSettings(_Settings):
    """How far a caption may guide its picture."""

    doubtful: float = 0.07
    certain: float = 0.13
    shared: Count = 10

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.doubtful >= self.certain:
            raise ValueError("doubtful must be less than certain")
        return self


class TextSettings(_Settings):
    """How words are scored."""

    part: str
    keyword_weight: NonNegative = 0.15
    phrase_weight: NonNegative = 3.0


class WhiteningSettings(_Settings):
    """Which whitening is fitted."""

    method: Literal["gentle", "neighbours", "pca"] = "gentle"
    shrinkage: Positive = Field(
        default_factory=lambda given: {"pca": 1e-6, "neighbours": 1.0}.get(
            given.get("method", ""), 10.0
        )
    )
    dimensions: Count | None = None
    centre: bool = True

    @model_validator(mode="after")
    def _check_method(self) -> Self:
        if self.method != "pca" and (self.dimensions or not self.centre):
            raise ValueError("dimensions and centre belong to the method 'pca'")
        return self


class CodeSettings(_Settings):
    """Of compact codes."""

    bits: Literal[1, 4] = 4
    dimensions: Count = 256
    power: Positive | None = None
    rotate: bool = True


class ExpansionSettings(_Settings):
    """Of query expansion."""

    neighbours: Count = 5
    power: NonNegative = 0.0


class TurnSettings(_Settings):
    """Of test-time augmentation. `handicap` is the penalty for all but the query as given."""

    handicap: NonNegative = 0.05


class LocalSettings(_Settings):
    """Of binary local descriptors, and of the stages that match them."""

    network: str | None = None
    short_list: Annotated[Count, Field(le=10_000)] = 50
    rivals: Count = 3
    """The background rank."""
    weight: NonNegative = 16.0
    sightings: Annotated[int, Field(ge=0)] = 8
    """How many of the leaders go through template matching."""


class VerificationSettings(_Settings):
    """Of geometric verification: what each kind of evidence on the short list is worth."""

    inliers: NonNegative = 1.1
    local: NonNegative = 8.0
    place: NonNegative = 4.0
    shrinkage: Positive = 1.0
    """Of the whitening for `place`."""
    leaders: Count = 4
    """How many pictures gain: those that beat the next best."""


class CaptionSettings(_Settings):
    """How much like captions count, in a collection whose captions can be fully trusted."""

    weight: NonNegative = 3.0


class DiffusionSettings(_Settings):
    """Of the k-NN graph, and the walk on it."""

    method: Literal["blend", "walk"] = "blend"
    neighbours: Count = 20
    mutual: bool = Field(default_factory=lambda given: given.get("method") != "walk")
    power: Positive = Field(
        default_factory=lambda given: 1.0 if given.get("method") == "walk" else 3.0
    )
    seeds: Count = 5
    alpha: Annotated[float, Field(ge=0, lt=1)] = 0.9
    iterations: Count = 20
    weight: Share = 0.67


class Versions(_Settings):
    """Of the code that decides stored vectors. One that changes them gets the next number."""

    frame_finder: Literal[1, 2] = 1
    resizing: Literal[1] = 1
    caption_guidance: Literal[1] = 1
    local_descriptors: Literal[1] = 1


class Recipe(_Settings):
    """One frozen, validated value. `tgir.load_preset` gives one."""

    name: str
    versions: Versions = Versions()
    find_frame: bool = False
    networks: Annotated[tuple[NetworkSettings, ...], Field(min_length=1)]
    parts: Annotated[tuple[Part, ...], Field(min_length=1)]
    localiser: LocaliserSettings | None = None
    grounding: GroundingSettings | None = None
    text: TextSettings | None = None
    whitening: WhiteningSettings | None = None
    code: CodeSettings | None = None
    turns: TurnSettings | None = None
    cells: LocalSettings | None = None
    expansion: ExpansionSettings | None = None
    verification: VerificationSettings | None = None
    diffusion: DiffusionSettings | None = None
    captions: CaptionSettings | None = None
    learn_from: str | None = None
    """Another index, on whose pictures the prior, the whitening and the code are fitted."""

    @classmethod
    def parse(cls, settings: dict[str, Any], origin: object) -> Self:
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            raise InputError(f"The recipe of {origin} is not valid: {explain(error)}.") from error

    def extraction(self) -> dict[str, object]:
        """By key, all that is fixed for an index. The rest is its ranking."""
        tables: dict[str, object] = {
            "find_frame": self.find_frame,
            "versions": self.versions,
            "grounding": self.grounds_captions,
            "cells": self.cells and self.cells.network,
            "learn_from": self.learn_from,
        }
        named: list[NetworkSettings | Part] = [*self.networks, *self.parts]
        for each in named:
            own = each.model_dump(exclude={"weight"})
            tables |= {f"{each.name}.{key}": value for key, value in own.items()}
        own = self.localiser.model_dump(exclude={"focus_threshold"}) if self.localiser else {}
        tables |= {f"localiser.{key}": value for key, value in own.items()}
        if self.learn_from:  # these were fitted once, on that index
            weights = [part.weight for part in self.parts]
            tables |= {"whitening": self.whitening, "code": self.code, "weight": weights}
        return tables

    def ranked_as(self, other: "Recipe") -> Self:
        """With as much of `other`'s ranking as this one's stored vectors allow."""
        ours, theirs = self.model_dump(), other.model_dump()
        fitted = () if self.learn_from else ("whitening", "code")
        ours |= {key: theirs[key] for key in (*fitted, *_RERANKING)}
        for key, kept in (("text", "part"), ("cells", "network"), ("grounding", "")):
            if ours[key] and theirs[key]:
                ours[key] |= {name: value for name, value in theirs[key].items() if name != kept}
        if self.text is None or other.text is None:
            has_part = other.text and other.text.part in [part.name for part in self.parts]
            is_same = self.extraction() == other.extraction()
            ours["text"] = theirs["text"] if has_part or is_same else ours["text"]
        if self.localiser and other.localiser:
            ours["localiser"]["focus_threshold"] = other.localiser.focus_threshold
        if fitted and {part.name for part in self.parts} == {part.name for part in other.parts}:
            for part in ours["parts"]:
                part["weight"] = other.part(part["name"]).weight
        return self.parse(ours, f"{self.name!r}, ranked as {other.name!r},")

    @property
    def uses_captions(self) -> bool:
        """Whether a caption changes its picture's stored vectors."""
        return any(part.beta for part in self.parts)

    @property
    def grounds_captions(self) -> bool:
        """A trained localiser has no embedding to judge a caption by."""
        is_open = self.localiser and not self.localiser.trained
        return bool(self.grounding and self.uses_captions and is_open)

    @property
    def ranked_parts(self) -> list[Part]:
        return [part for part in self.parts if part.weight]

    @property
    def place_part(self) -> Part | None:
        """The part that verification whitens strongly: that of the local descriptors' network."""
        if not (self.verification and self.cells):
            return None
        return max(
            self.ranked_parts, key=lambda p: bool(self.cells and p.network == self.cells.network)
        )

    @property
    def has_patches(self) -> bool:
        return self.ranked_parts[0].levels > 1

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
        if self.localiser and not (self.localiser.network or self.localiser.trained):
            raise ValueError("the localiser needs a network, or a trained localiser's folder")
        named = [user.network for user in (*self.parts, self.localiser, self.cells) if user]
        for name in (*named, self.localiser.sharpener if self.localiser else None):
            if name not in (None, *networks):
                raise ValueError(f"no network is named {name!r}")
        for part in self.parts:
            if part.beta and not (part.pooling and self.localiser):
                raise ValueError(f"part {part.name!r} has a beta, so needs pooling and a localiser")
        if self.text and (self.text.part not in parts or self.part(self.text.part).pooling):
            raise ValueError("text.part must name the part that holds an image-text embedding")
        return self

    @model_validator(mode="after")
    def _check_ranking(self) -> Self:
        if not (ranked := self.ranked_parts):
            raise ValueError("every part has weight 0")
        if len({(part.levels, part.levels > 1 and part.patches) for part in ranked}) > 1:
            raise ValueError("parts that are joined need the same levels and shape of patches")
        if self.has_patches and self.code:
            raise ValueError("a code describes a whole picture, so needs levels = 1")
        steps = [n for n in ("cells", *_RERANKING) if getattr(self, n)]
        if steps and (self.has_patches or self.code):
            raise ValueError(f"turn off {', '.join(steps)}: they work on neither patches nor codes")
        has_prior = any(part.pooling == DATASET_PRIOR for part in ranked)
        if self.learn_from and not (has_prior or self.whitening or self.code):
            raise ValueError("learn_from needs a whitening, a code or a dataset prior to learn")
        return self
