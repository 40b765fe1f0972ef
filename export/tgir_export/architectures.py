"""The graphs that each supported architecture is exported as."""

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
    module: nn.Module
    inputs: dict[str, tuple[int | str, ...]]
    """Each input's shape. An axis with a name is dynamic."""
    outputs: tuple[str, ...]


@dataclass(frozen=True)
class Architecture:
    size: int
    graphs: dict[GraphName, GraphSpec]
    context: int | None = None


class Normalise(nn.Module):
    """uint8 (N, H, W, 3) to the network's float (N, 3, H, W), so that uploads stay small."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, mean: Sequence[float], deviation: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(mean).view(3, 1, 1))
        self.register_buffer("deviation", 255 * torch.tensor(deviation).view(3, 1, 1))

    def forward(self, pixels: Tensor) -> Tensor:
        # Cast first: TensorRT cannot transpose uint8.
        return (pixels.float().permute(0, 3, 1, 2) - self.mean) / self.deviation


class Dinov2Image(nn.Module):
    def __init__(self, model: Any, side: int) -> None:
        super().__init__()
        self.normalise = Normalise((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
        self.model = model
        self.side = side

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.model(self.normalise(pixels)).last_hidden_state
        return hidden[:, 0], hidden[:, 1:].unflatten(1, (self.side, self.side))


class SiglipImage(nn.Module):
    def __init__(self, vision: Any, side: int) -> None:
        super().__init__()
        self.normalise = Normalise((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))
        self.vision = vision
        self.side = side

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        resized = pixels.shape[1] != self.vision.config.image_size
        output = self.vision(self.normalise(pixels), interpolate_pos_encoding=resized)
        return output.pooler_output, output.last_hidden_state.unflatten(1, (self.side, self.side))


class SiglipLocaliser(nn.Module):
    """Cosine of each phrase with each token, as the pooling head would embed that token alone."""

    def __init__(self, head: Any) -> None:
        super().__init__()
        self.head = head

    def forward(self, tokens: Tensor, phrases: Tensor) -> Tensor:
        attention, width = self.head.attention, tokens.shape[-1]
        # Attention over one token returns its value, whatever the query and key.
        values = nn.functional.linear(
            tokens.flatten(1, 2),
            attention.in_proj_weight[2 * width :],
            attention.in_proj_bias[2 * width :],
        )
        attended = attention.out_proj(values)
        embedded = attended + self.head.mlp(self.head.layernorm(attended))
        cosines = phrases @ nn.functional.normalize(embedded, dim=-1).transpose(1, 2)
        return cosines.reshape(*phrases.shape[:2], *tokens.shape[1:3])


class SiglipText(nn.Module):
    def __init__(self, text: Any) -> None:
        super().__init__()
        self.text = text

    def forward(self, token_ids: Tensor) -> Tensor:
        embedding: Tensor = self.text(token_ids).pooler_output
        return embedding


def _attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: object, **given: Any
) -> tuple[Tensor, None]:
    """Plain products and a softmax, which every runtime can fuse. Every token sees every other.

    The queries are scaled first: in DINOv2, unscaled scores come near float16's limit.
    """
    shares = (query * given["scaling"] @ key.transpose(2, 3)).softmax(-1)
    return (shares @ value).transpose(1, 2), None


transformers.AttentionInterface.register("tgir", _attention)


def _load(folder: Path) -> Any:
    try:
        model, loading = transformers.AutoModel.from_pretrained(
            folder,
            attn_implementation="tgir",
            dtype=torch.float32,
            use_safetensors=True,
            output_loading_info=True,
        )
    except Exception as error:  # transformers and safetensors share no narrower base
        raise ModelError(f"Cannot load {folder}: {explain(error)}. Fetch it again.") from error
    if missing := loading["missing_keys"]:  # transformers would fill these at random
        raise ModelError(f"{folder} lacks weights such as {min(missing)}. Use a whole checkpoint.")
    return model


def dinov2(folder: Path, size: int | None) -> Architecture:
    model = _load(folder)
    size = size or 224
    image = Dinov2Image(model, size // model.config.patch_size)
    pixels = ("batch", size, size, 3)
    return Architecture(
        size, {"image": GraphSpec(image, {"pixels": pixels}, ("class_token", "tokens"))}
    )


def siglip(folder: Path, size: int | None) -> Architecture:
    model = _load(folder)
    vision = model.config.vision_config
    size = size or vision.image_size
    side, width = size // vision.patch_size, vision.hidden_size
    context = model.config.text_config.max_position_embeddings
    graphs: dict[GraphName, GraphSpec] = {
        "image": GraphSpec(
            SiglipImage(model.vision_model, side),
            {"pixels": ("batch", size, size, 3)},
            ("embedding", "tokens"),
        ),
        "localiser": GraphSpec(
            SiglipLocaliser(model.vision_model.head),
            {"tokens": ("batch", side, side, width), "phrases": ("batch", "count", width)},
            ("cosines",),
        ),
        "text": GraphSpec(
            SiglipText(model.text_model), {"token_ids": ("batch", context)}, ("embedding",)
        ),
    }
    return Architecture(size, graphs, context)


BY_MODEL_TYPE: dict[str, Callable[[Path, int | None], Architecture]] = {
    "dinov2": dinov2,
    "siglip": siglip,
}
