"""The description that `tgir export` writes beside a model's graphs."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from tgir.errors import ModelError, explain

CARD = "model.json"
WEIGHTS = "model.safetensors"
TOKENIZER = "tokenizer.json"

GraphName = Literal["image", "localiser", "text"]


class TextTower(BaseModel):
    """Present on image-text models, which also have the `localiser` and `text` graphs."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    context: int
    pad_id: int
    end_id: int


class ModelCard(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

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
    text: TextTower | None = None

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
