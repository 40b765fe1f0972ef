"""A model's card: the file that `tgir export` and `tgir train` write beside its graphs."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from tgir.errors import ModelError, explain

CARD = "model.json"
WEIGHTS = "model.safetensors"
TOKENIZER = "tokenizer.json"
VOCABULARY = "vocabulary.json"
TAGGER = "tagger.json"

GraphName = Literal["image", "localiser", "head", "text"]


class _Facts(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class TextTower(_Facts):
    """How an image-text model takes text. Such a model has `localiser`, `head` and `text` graphs.

    Attributes:
        context: How many token ids the `text` graph takes for each text.
        pad_id: The id that fills the unused places.
        end_id: The id that follows a text's last token.
    """

    context: int
    pad_id: int
    end_id: int


class Classifier(_Facts):
    """What is needed to build a timm or torchvision model again, for fine-tuning.

    Attributes:
        architecture: The model's name in timm, or "alexnet".
        arguments: Further arguments for `timm.create_model`.
        mean: The mean of each colour in its training pictures, on a scale from 0 to 1.
        deviation: The standard deviation of each colour, on the same scale.
        fixed_size: The side of the only input that it takes, in pixels, if it has such a limit.
    """

    architecture: str
    arguments: dict[str, Any] = {}
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    deviation: tuple[float, float, float] = (0.229, 0.224, 0.225)
    fixed_size: int | None = None


class Backbone(_Facts):
    """The name and the weights' checksum of the frozen model that a localiser was trained on."""

    model: str
    revision: str


class DetectorCard(_Facts):
    """The facts about a trained localiser, which has a `localiser` graph and a vocabulary.

    Attributes:
        layer: The backbone's feature map that the localiser reads.
        backbone: The frozen backbone. It is None if the backbone was fine-tuned, and the folder
            then has an `image` graph of its own.
        training: The settings and the outcome of training, for the record.
    """

    layer: str
    backbone: Backbone | None = None
    training: dict[str, Any]


class ModelCard(_Facts):
    """The contents of a model's `model.json`.

    Attributes:
        format: The version of this file's layout.
        repository: The Hugging Face repository that publishes the model's files, if one does.
        commit: The commit of that repository from which they are fetched.
        sha256: The checksum of each file that the graphs need, by the file's name.
        size: The side of the square input, in pixels.
        layers: The shape of each output of the `image` graph for one picture: (channels,) for a
            vector, or (rows, columns, channels) for a feature map.
        any_size: The layers that work at other input sizes too.
        text: How the model takes text, if it is an image-text model.
        classifier: How to build the model again, if it is an ImageNet classifier.
        detector: What the model was trained on, if it is a trained localiser.
    """

    format: Literal[1] = 1
    repository: str | None = None
    commit: str | None = None
    sha256: dict[str, str]
    size: int
    layers: dict[str, tuple[int, ...]]
    any_size: tuple[str, ...] = ()
    text: TextTower | None = None
    classifier: Classifier | None = None
    detector: DetectorCard | None = None

    @property
    def revision(self) -> str:
        """The SHA-256 of the weights, by which a recipe pins this model."""
        return self.sha256[WEIGHTS]

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read the card in a model's folder. Raise ModelError if it is missing or invalid."""
        try:
            return cls.model_validate_json((folder / CARD).read_bytes())
        except (OSError, ValidationError) as error:
            raise ModelError(
                f"Cannot read {folder / CARD}: {explain(error)}. Run `tgir export` again."
            ) from error

    def write(self, folder: Path) -> None:
        """Write this card into a model's folder, as `model.json`."""
        content = self.model_dump_json(indent=2, exclude_none=True)
        (folder / CARD).write_text(content + "\n", encoding="utf-8")
