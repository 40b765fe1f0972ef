"""The PyTorch modules that DINOv2 and SigLIP 2 are exported through, one for each graph."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from tgir.errors import ModelError, explain
from tgir.models.card import GraphName


@dataclass(frozen=True)
class GraphSpec:
    """A module that is to be exported as one graph, with the names of its inputs and outputs."""

    module: nn.Module
    inputs: dict[str, tuple[int | str, ...]]
    """Each input's shape, in the order of the module's arguments. A named axis is dynamic."""
    outputs: tuple[str, ...]


@dataclass(frozen=True)
class Architecture:
    """A loaded model, ready to be exported.

    Attributes:
        size: The side of its square input, in pixels.
        graphs: The graphs to export, by name.
        context: How many tokens its text tower takes, if it has one.
    """

    size: int
    graphs: dict[GraphName, GraphSpec]
    context: int | None = None


class Normalise(nn.Module):
    """The first step of every image graph. It takes bytes, so that uploads to a GPU stay small."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, mean: Sequence[float], deviation: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(mean).view(3, 1, 1))
        self.register_buffer("deviation", 255 * torch.tensor(deviation).view(3, 1, 1))

    def forward(self, pixels: Tensor) -> Tensor:
        """Turn uint8 pixels (pictures, H, W, 3) into standardised floats (pictures, 3, H, W)."""
        # Cast first: TensorRT cannot transpose uint8.
        return (pixels.float().permute(0, 3, 1, 2) - self.mean) / self.deviation


class Dinov2ImageModule(nn.Module):
    """DINOv2's `image` graph, for an input that is `side` patches across."""

    def __init__(self, model: Any, side: int) -> None:
        super().__init__()
        self.normalise = Normalise((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
        self.model = model
        self.side = side

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Return the class tokens (pictures, C) and the patch tokens (pictures, side, side, C)."""
        hidden = self.model(self.normalise(pixels)).last_hidden_state
        return hidden[:, 0], hidden[:, 1:].unflatten(1, (self.side, self.side))


class SiglipImageModule(nn.Module):
    """SigLIP 2's `image` graph, for an input that is `side` patches across."""

    def __init__(self, vision: Any, side: int) -> None:
        super().__init__()
        self.normalise = Normalise((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))
        self.vision = vision
        self.side = side

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Return the embeddings (pictures, C) and the patch tokens (pictures, side, side, C)."""
        resized = pixels.shape[1] != self.vision.config.image_size
        output = self.vision(self.normalise(pixels), interpolate_pos_encoding=resized)
        return output.pooler_output, output.last_hidden_state.unflatten(1, (self.side, self.side))


class SiglipHeadModule(nn.Module):
    """SigLIP 2's `head` graph, which puts each token through the pooling head alone."""

    def __init__(self, head: Any) -> None:
        super().__init__()
        self.head = head

    def forward(self, pooled: Tensor) -> Tensor:
        """Embed tokens, or means of tokens, shaped (pictures, count, C), in the space of texts."""
        attention, width = self.head.attention, pooled.shape[-1]
        # Attention over one token returns its value, whatever the query and key.
        values = nn.functional.linear(
            pooled, attention.in_proj_weight[2 * width :], attention.in_proj_bias[2 * width :]
        )
        attended = attention.out_proj(values)
        embedded: Tensor = attended + self.head.mlp(self.head.layernorm(attended))
        return embedded


class SiglipLocaliserModule(nn.Module):
    """SigLIP 2's `localiser` graph, which compares phrases with each token's embedding."""

    def __init__(self, head: Any) -> None:
        super().__init__()
        self.embed = SiglipHeadModule(head)

    def forward(self, tokens: Tensor, phrases: Tensor) -> Tensor:
        """Return each phrase's cosine with each token, shaped (pictures, phrases, H, W).

        Args:
            tokens: The patch tokens, shaped (pictures, H, W, C).
            phrases: The phrases' unit embeddings, shaped (pictures, phrases, C).
        """
        embedded = self.embed(tokens.flatten(1, 2))
        cosines = phrases @ nn.functional.normalize(embedded, dim=-1).transpose(1, 2)
        return cosines.reshape(*phrases.shape[:2], *tokens.shape[1:3])


class SiglipTextModule(nn.Module):
    """SigLIP 2's `text` graph."""

    def __init__(self, text: Any) -> None:
        super().__init__()
        self.text = text

    def forward(self, token_ids: Tensor) -> Tensor:
        """Embed token ids (texts, context) as vectors (texts, C) that are not yet normalised."""
        embedding: Tensor = self.text(token_ids).pooler_output
        return embedding


def _attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: object, **given: Any
) -> tuple[Tensor, None]:
    """Compute unmasked attention by plain products and a softmax, which every runtime can fuse.

    The queries are scaled first: in DINOv2, unscaled scores come near float16's limit.
    """
    shares = (query * given["scaling"] @ key.transpose(2, 3)).softmax(-1)
    return (shares @ value).transpose(1, 2), None


transformers.AttentionInterface.register("tgir", _attention)


def _load(folder: Path) -> Any:
    """Load a transformers checkpoint in float32, with `_attention` as its attention."""
    try:
        model, loading = transformers.AutoModel.from_pretrained(
            folder,
            attn_implementation="tgir",
            dtype=torch.float32,
            use_safetensors=True,
            output_loading_info=True,
        )
    except Exception as error:  # The errors of transformers and safetensors share no other base.
        raise ModelError(f"Cannot load {folder}: {explain(error)}. Fetch it again.") from error
    if missing := loading["missing_keys"]:  # These would be filled with random numbers.
        raise ModelError(f"{folder} lacks weights such as {min(missing)}. Use a whole checkpoint.")
    return model


def dinov2(folder: Path, size: int | None) -> Architecture:
    """Load the DINOv2 checkpoint in `folder`, for inputs of `size` pixels (by default, 224)."""
    model = _load(folder)
    size = size or 224
    image = Dinov2ImageModule(model, size // model.config.patch_size)
    graph = GraphSpec(image, {"pixels": ("batch", size, size, 3)}, ("class_token", "tokens"))
    return Architecture(size, {"image": graph})


def siglip(folder: Path, size: int | None) -> Architecture:
    """Load the SigLIP 2 checkpoint in `folder`, for inputs of `size` pixels or of its own size."""
    model = _load(folder)
    vision = model.config.vision_config
    size = size or vision.image_size
    side, width = size // vision.patch_size, vision.hidden_size
    context = model.config.text_config.max_position_embeddings
    image, text = SiglipImageModule(model.vision_model, side), SiglipTextModule(model.text_model)
    graphs: dict[GraphName, GraphSpec] = {
        "image": GraphSpec(image, {"pixels": ("batch", size, size, 3)}, ("embedding", "tokens")),
        "localiser": GraphSpec(
            SiglipLocaliserModule(model.vision_model.head),
            {"tokens": ("batch", side, side, width), "phrases": ("batch", "count", width)},
            ("cosines",),
        ),
        "head": GraphSpec(
            SiglipHeadModule(model.vision_model.head),
            {"pooled": ("batch", "count", width)},
            ("embeddings",),
        ),
        "text": GraphSpec(text, {"token_ids": ("batch", context)}, ("embedding",)),
    }
    return Architecture(size, graphs, context)


BY_MODEL_TYPE: dict[str, Callable[[Path, int | None], Architecture]] = {
    "dinov2": dinov2,
    "siglip": siglip,
}
