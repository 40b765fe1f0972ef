"""The recipe: one frozen, validated value that names every choice between pixels and ranking.

Its extraction half decides the stored vectors, and is fixed for an index. Its ranking half can
change at any time. docs/reference/recipes.md lists every key.

An index stores its recipe in full. When a setting is added, either its default must mean the
earlier behaviour, or `Recipe.parse_stored` must fill it in for the recipes that lack it.
"""

import copy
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
    """A model, under the name by which the recipe's other tables refer to it.

    Attributes:
        name: The name that parts, the localiser and local descriptors use.
        model: The model's name in the library.
        revision: The SHA-256 of its weights. It is filled in when an index is created.
        size: The side of its square input, in pixels. By default, that of the model's card.
    """

    name: Name
    model: str
    revision: str | None = None
    size: Count | None = None


class Part(_Settings):
    """One piece of the global descriptor, which is stored as its own column.

    Attributes:
        name: The column's name.
        network: The network that it comes from.
        layer: The output of that network.
        pooling: How a feature map becomes a vector. None for a layer that is already one.
        p: The exponent of GeM pooling.
        sigma: The width of SPoC's centre prior.
        beta: How strongly the caption's heatmap weights the pooling. 0 is no guidance. An
            image-text embedding is moved by this much towards the regions that the heatmap favours.
        weight: Its relative share of the cosine. At 0, it is stored but not compared.
        levels: How many sizes of patches spatial search uses. 1 is the whole picture alone.
        grid: A patch is pooled in this many pieces across and down.
        patches: Whether patches have the picture's shape or are square.
    """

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
    """How words become a heatmap over a picture.

    Attributes:
        network: The image-text network whose tokens are compared with the words.
        trained: A folder from `tgir train`, whose localiser takes the network's place.
        revision: The SHA-256 of a trained localiser's weights.
        sharpener: A network whose tokens tell which places belong together.
        contrast: Whether the mean embedding of common things is subtracted from the words'.
        blur: The σ of a final blur, in tokens.
        focus_threshold: The heat from which a place belongs to the thing that a query names.
    """

    network: str | None = None
    trained: str | None = None
    revision: str | None = None
    sharpener: str | None = None
    contrast: bool = False
    blur: NonNegative = Field(
        default_factory=lambda given: (
            0.0 if given.get("trained") else 0.6 if given.get("sharpener") else 1.0
        )
    )
    focus_threshold: Share = 0.5


class RegionSettings(_Settings):
    """Which region embeddings are stored, so that words can find a thing within a picture.

    Attributes:
        network: The image-text network whose tokens are pooled.
        count: How many regions each picture is divided into.
    """

    network: str
    count: Annotated[int, Field(ge=2, le=32)] = 32


class GroundingSettings(_Settings):
    """How far a caption may guide the pooling of its picture.

    Attributes:
        doubtful: The cosine of caption and picture at which guidance starts.
        certain: The cosine at which it has its full weight.
        shared: A sentence that more pictures than this share is weighted down in proportion.
    """

    doubtful: float = 0.07
    certain: float = 0.13
    shared: Count = 10

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.doubtful >= self.certain:
            raise ValueError("doubtful must be less than certain")
        return self


class TextSettings(_Settings):
    """How a query's words are scored against pictures.

    Attributes:
        part: The part that holds the image-text embedding.
        keyword_weight: The weight of the keyword score, beside the words' cosine with a picture.
        phrase_weight: The weight of that cosine when the query also has a picture.
    """

    part: str
    keyword_weight: NonNegative = 0.15
    phrase_weight: NonNegative = 3.0


class WhiteningSettings(_Settings):
    """Which whitening is fitted to the gallery's descriptors.

    Attributes:
        method: Which variation is damped. docs/reference/recipes.md compares the three.
        shrinkage: What is added to each axis's variance, as a multiple of the mean variance.
        dimensions: How many principal axes "pca" keeps. None keeps all.
        centre: Whether "pca" subtracts the mean.
    """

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
    """How descriptors are quantised into compact codes.

    Attributes:
        bits: The number of bits for each value.
        dimensions: The greatest number of values in a code.
        power: The exponent of a power normalisation, or None for none.
        rotate: Whether a fixed rotation mixes the principal axes.
    """

    bits: Literal[1, 4] = 4
    dimensions: Count = 256
    power: Positive | None = None
    rotate: bool = True


class ExpansionSettings(_Settings):
    """How query expansion moves a query towards its nearest neighbours.

    Attributes:
        neighbours: How many are added to the query.
        power: Each is weighted by its cosine to this power.
    """

    neighbours: Count = 5
    power: NonNegative = 0.0


class TurnSettings(_Settings):
    """Test-time augmentation, which also tries a query sideways and as a negative.

    Attributes:
        handicap: The penalty that is subtracted from the cosines of an augmented query.
    """

    handicap: NonNegative = 0.05


class LocalSettings(_Settings):
    """Which binary local descriptors are stored, and how many pictures are matched by them.

    Attributes:
        network: The network whose tokens they come from. By default, the recipe's first.
        short_list: How many of the nearest pictures are verified.
        rivals: The background rank: how many pictures may be true matches, and so are passed
            over when a match's margin is measured.
        sightings: How many of the best candidates go through template matching.
    """

    network: str | None = None
    short_list: Annotated[Count, Field(le=10_000)] = 50
    rivals: Count = 3
    sightings: Annotated[int, Field(ge=0)] = 8


class VerificationSettings(_Settings):
    """How the evidence from geometric verification changes the scores.

    Attributes:
        inliers: The weight of the inliers' margins.
        local: The weight of the mean margin of all local matches.
        place: The weight of the cosine of strongly whitened descriptors.
        shrinkage: The shrinkage of that whitening.
        leaders: How many pictures gain. Each gains what it has over the next best after them.
    """

    inliers: NonNegative = 1.1
    local: NonNegative = 8.0
    place: NonNegative = 4.0
    shrinkage: Positive = 1.0
    leaders: Count = 4


class CaptionSettings(_Settings):
    """How much a similar caption counts in a search by picture.

    Attributes:
        weight: What an identical caption adds, in a collection whose captions are fully reliable.
    """

    weight: NonNegative = 3.0


class DiffusionSettings(_Settings):
    """The k-NN graph, and how scores diffuse along it.

    Attributes:
        method: "blend" mixes the diffused score with the earlier one, and "walk" replaces it.
        neighbours: How many neighbours each picture is linked to.
        mutual: Whether a link is kept only if each end has the other among its neighbours.
        power: Links and seeds are weighted by their cosine to this power.
        seeds: How many of the best candidates the walk starts from.
        alpha: The chance that the walk goes on at each step, rather than restarts.
        iterations: The number of steps.
        weight: The diffused score's share in a blend.
    """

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
    """The version of each piece of code that decides stored vectors, by default the latest.

    A change to such code gets the next number. An index keeps the one that it was built with.
    """

    frame_finder: Literal[1, 2] = 2
    print_finder: Literal[1] = 1
    uprighting: Literal[1] = 1
    resizing: Literal[1] = 1
    caption_guidance: Literal[1] = 1
    local_descriptors: Literal[1] = 1
    regions: Literal[1] = 1


class Recipe(_Settings):
    """Every choice between pixels and ranking. `tgir.load_preset` returns one.

    A table that is None is turned off.

    Attributes:
        name: The preset's name.
        versions: The versions of the code that decides stored vectors.
        find_frame: Whether only the photograph within a scan is described.
        find_prints: Whether each print on an album page is described too. It needs `find_frame`.
        upright: Whether a picture that lies sideways or upside down is described upright.
        networks: The models that run.
        parts: The pieces of the global descriptor.
        localiser: How words become heatmaps.
        regions: Region embeddings, which find things within pictures and give their boxes.
        grounding: How far captions guide the pooling.
        text: How words are scored against pictures.
        whitening: The whitening of descriptors.
        code: The quantisation of descriptors.
        turns: Test-time augmentation.
        cells: Local descriptors, which give verdicts and boxes.
        expansion: Query expansion.
        verification: What geometric verification adds to scores.
        diffusion: Diffusion on the k-NN graph.
        captions: What similar captions add to scores.
        learn_from: Another index, on whose pictures the prior, whitening and code are fitted.
    """

    name: str
    versions: Versions = Versions()
    find_frame: bool = False
    find_prints: bool = False
    upright: bool = False
    networks: Annotated[tuple[NetworkSettings, ...], Field(min_length=1)]
    parts: Annotated[tuple[Part, ...], Field(min_length=1)]
    localiser: LocaliserSettings | None = None
    regions: RegionSettings | None = None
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

    @classmethod
    def parse(cls, settings: dict[str, Any], origin: object) -> Self:
        """Validate a recipe's tables.

        Args:
            settings: The tables, as TOML gives them.
            origin: Where they come from, for the error's message.

        Returns:
            The recipe.

        Raises:
            InputError: A key is unknown, a value is out of range, or two settings conflict.
        """
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            raise InputError(f"The recipe of {origin} is not valid: {explain(error)}.") from error

    @classmethod
    def parse_stored(cls, settings: dict[str, Any], origin: object) -> Self:
        """Validate the recipe that an index has stored, whichever release wrote it.

        Its arguments, result and errors are those of `parse`.
        """
        # The first releases stored no versions, and had only the first frame finder.
        return cls.parse({"versions": {"frame_finder": 1}, **settings}, origin)

    def satisfies(self, wanted: "Recipe") -> bool:
        """Tell whether an index with this recipe is one that `wanted` asks for.

        Args:
            wanted: A resolved recipe. A version that it does not state may be any.
        """
        stated = wanted.versions.model_dump(exclude_unset=True)
        versions = self.versions.model_copy(update=stated)
        # The preset that built an index before there was such a key must go on opening it.
        later = {
            key: False for key in ("upright", "find_prints") if key not in self.model_fields_set
        }
        return self == wanted.model_copy(update={"versions": versions, **later})

    def extraction(self) -> dict[str, object]:
        """Return, by key, the settings that decide stored vectors and so are fixed for an index."""
        tables: dict[str, object] = {
            "find_frame": self.find_frame,
            "find_prints": self.find_prints,
            "upright": self.upright,
            "versions": self.versions,
            "grounding": self.grounds_captions,
            "cells": self.cells and self.cells.network,
            "regions": self.regions,
            "learn_from": self.learn_from,
        }
        named: list[NetworkSettings | Part] = [*self.networks, *self.parts]
        for each in named:
            own = each.model_dump(exclude={"weight"})
            tables |= {f"{each.name}.{key}": value for key, value in own.items()}
        own = self.localiser.model_dump(exclude={"focus_threshold"}) if self.localiser else {}
        tables |= {f"localiser.{key}": value for key, value in own.items()}
        if self.learn_from:  # These were fitted once, on the other index.
            weights = [part.weight for part in self.parts]
            tables |= {"whitening": self.whitening, "code": self.code, "weight": weights}
        return tables

    def ranked_as(self, other: "Recipe") -> Self:
        """Return this recipe with as much of another's ranking as its stored vectors allow.

        Args:
            other: The recipe whose ranking is wanted.

        Raises:
            InputError: That ranking does not go with this recipe's parts.
        """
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
    def pools_under_captions(self) -> bool:
        """Whether a caption weights some pooling, so that a new one needs the original again."""
        return any(part.beta and part.pooling for part in self.parts)

    @property
    def part_guided_by_regions(self) -> Part | None:
        """The image-text embedding that captions guide through the stored regions, if any."""
        return next((part for part in self.parts if part.beta and not part.pooling), None)

    @property
    def recaptions_from_regions(self) -> bool:
        """Whether a new caption changes stored vectors, but needs no original to do so."""
        return self.uses_captions and not self.pools_under_captions

    @property
    def grounds_captions(self) -> bool:
        """Whether a caption's guidance is weighted by how well it suits its picture.

        That needs an image-text embedding, which a trained localiser does not have.
        """
        is_trained = self.pools_under_captions and self.localiser and self.localiser.trained
        return bool(self.grounding and self.uses_captions and not is_trained)

    @property
    def ranked_parts(self) -> list[Part]:
        """The parts that are compared in a search, which are those with a weight."""
        return [part for part in self.parts if part.weight]

    @property
    def place_part(self) -> Part | None:
        """The part that verification whitens strongly, or None if there is no verification.

        It is the first ranked part of the local descriptors' network, or else the first of all.
        """
        if not (self.verification and self.cells):
            return None
        return max(
            self.ranked_parts, key=lambda p: bool(self.cells and p.network == self.cells.network)
        )

    @property
    def has_patches(self) -> bool:
        """Whether pictures are compared patch by patch, rather than as wholes."""
        return self.ranked_parts[0].levels > 1

    def network(self, name: str) -> NetworkSettings:
        """Return the settings of the network with this name, which must be in the recipe."""
        return next(network for network in self.networks if network.name == name)

    def part(self, name: str) -> Part:
        """Return the part with this name, which must be in the recipe."""
        return next(part for part in self.parts if part.name == name)

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, settings: Any) -> Any:
        """Rewrite the settings of earlier releases, which indexes and preset files still hold."""
        if not isinstance(settings, dict):
            return settings
        settings = copy.deepcopy(settings)
        # Without frames the finder decides nothing, so it must not set two recipes apart.
        if not settings.get("find_frame") and isinstance(settings.get("versions"), dict):
            settings["versions"].pop("frame_finder", None)
        if not settings.get("find_frame"):  # A print's place is stored as its frame.
            settings.pop("find_prints", None)
        # Local matching once had a score of its own, which verification has replaced.
        cells = settings.get("cells")
        if isinstance(cells, dict) and float(str(cells.pop("weight", 0))) > 0:
            settings["verification"] = settings.get("verification") or {}
        return settings

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        networks = [network.name for network in self.networks]
        parts = [part.name for part in self.parts]
        if len(set(networks)) < len(networks) or len(set(parts)) < len(parts):
            raise ValueError("two networks or two parts have the same name")
        if self.localiser and not (self.localiser.network or self.localiser.trained):
            raise ValueError("the localiser needs a network, or a trained localiser's folder")
        users = *self.parts, self.localiser, self.regions, self.cells
        named = [user.network for user in users if user]
        for name in (*named, self.localiser.sharpener if self.localiser else None):
            if name not in (None, *networks):
                raise ValueError(f"no network is named {name!r}")
        for part in self.parts:
            has_regions = self.regions and self.regions.network == part.network
            by_regions = has_regions and part is self.part_guided_by_regions
            if part.beta and not (by_regions or (part.pooling and self.localiser)):
                raise ValueError(
                    f"part {part.name!r} has a beta, so needs pooling and a localiser, or regions"
                )
        if self.text and (self.text.part not in parts or self.part(self.text.part).pooling):
            raise ValueError("text.part must name the part that holds an image-text embedding")
        if self.text and self.regions and self.part(self.text.part).network != self.regions.network:
            raise ValueError("regions.network must be the network of text.part")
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
