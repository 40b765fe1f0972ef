"""The description that `tgir export` and `tgir train` write beside a model's graphs."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from tgir.errors import ModelError, explain

CARD = "model.json"
WEIGHTS = "model.safetensors"
TOKENIZER = "tokenizer.json"
VOCABULARY = "vocabulary.json"
TAGGER = "tagger.json"

GraphName = Literal["image", "localiser", "text"]


class _Facts(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class TextTower(_Facts):
    """Present on image-text models, which also have the `localiser` and `text` graphs."""

    context: int
    pad_id: int
    end_id: int


class Classifier(_Facts):
    """How to build a timm or torchvision model again, for fine-tuning."""

    architecture: str
    arguments: dict[str, Any] = {}
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    deviation: tuple[float, float, float] = (0.229, 0.224, 0.225)
    fixed_size: int | None = None


class Backbone(_Facts):
    model: str
    revision: str


class Detector(_Facts):
    """Present on trained localisers, which have the `localiser` graph and a vocabulary."""

    layer: str
    backbone: Backbone | None = None
    """None if it was fine-tuned: the folder then has an `image` graph of its own."""
    training: dict[str, Any]
    """The settings and the outcome, for the record."""


class ModelCard(_Facts):
    format: Literal[1] = 1
    repository: str | None = None
    """Where Hugging Face publishes the files, if it does."""
    commit: str | None = None
    sha256: dict[str, str]
    """Checksum of each file that the graphs need."""
    size: int
    """Side of the square input, in pixels."""
    layers: dict[str, tuple[int, ...]]
    """Outputs of the `image` graph for one picture: (C,) or (H, W, C)."""
    any_size: tuple[str, ...] = ()
    """The layers that work at other input sizes too."""
    text: TextTower | None = None
    classifier: Classifier | None = None
    detector: Detector | None = None

    @property
    def revision(self) -> str:
        """What a recipe pins: the weights' checksum."""
        return self.sha256[WEIGHTS]

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / CARD).read_bytes())
        except (OSError, ValidationError) as error:
            raise ModelError(
                f"Cannot read {folder / CARD}: {explain(error)}. Run `tgir export` again."
            ) from error

    def write(self, folder: Path) -> None:
        content = self.model_dump_json(indent=2, exclude_none=True)
        (folder / CARD).write_text(content + "\n", encoding="utf-8")
