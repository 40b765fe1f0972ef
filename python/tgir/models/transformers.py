"""The built-in models' graphs, in terms of the int8 kernels.

Each has two halves: one prepares its tensors from the publisher's checkpoint, and one runs them.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import count, takewhile
from typing import ClassVar

import numpy as np

from tgir import ops
from tgir.arrays import Array, Floats, unit_length
from tgir.ops.transformers import HEAD, Linear, Norm, Sublayer, SublayerKind

# Raise this when `prepare` gives other tensors, so that cached ones are made again.
VERSION = 1
EPSILON = 1e-6

Tensors = Mapping[str, Array]


class _Checkpoint:
    def __init__(self, tensors: Tensors, prefix: str = "") -> None:
        self._tensors, self._prefix = tensors, prefix

    def __getitem__(self, name: str) -> Floats:
        return self._tensors[self._prefix + name]

    def linear(self, name: str, gains: Floats | None = None) -> Linear:
        weights, biases = self[f"{name}.weight"], self[f"{name}.bias"]
        return Linear(
            *((weights, biases) if gains is None else (gains[:, None] * weights, gains * biases))
        )

    def norm(self, name: str) -> Norm:
        return Norm(*self.linear(name), EPSILON)

    def blocks(self, name: str) -> Iterator["_Checkpoint"]:
        prefixes = (f"{self._prefix}{name}.{number}." for number in count())
        there = takewhile(lambda prefix: f"{prefix}mlp.fc1.bias" in self._tensors, prefixes)
        return (_Checkpoint(self._tensors, prefix) for prefix in there)


class Transformer(ABC):
    """One graph. Calling it with the graph's inputs gives its outputs."""

    prefix: ClassVar[str] = ""

    def __init__(self, prepared: Tensors, checkpoint: Tensors, wanted: Collection[str]) -> None:
        self._own, self._checkpoint = prepared, _Checkpoint(checkpoint, self.prefix)
        self._wanted = wanted
        self._sublayers = [
            Sublayer._make(
                [SublayerKind(kind), *(prepared[f"{at}.{f}"] for f in Sublayer._fields[1:])]
            )
            for at, kind in enumerate(prepared["kinds"].tolist())
        ]

    @classmethod
    def prepare(cls, checkpoint: Tensors) -> dict[str, Array]:
        """All that is slow to make."""
        sublayers, others = cls._parts(_Checkpoint(checkpoint, cls.prefix))
        return {
            "kinds": np.array([each.kind for each in sublayers], np.int32),
            **others,
            **{
                f"{at}.{field}": np.asarray(
                    getattr(each, field), np.float32 if field == "epsilon" else None
                )
                for at, each in enumerate(sublayers)
                for field in Sublayer._fields[1:]
            },
        }

    @staticmethod
    @abstractmethod
    def _parts(checkpoint: _Checkpoint) -> tuple[list[Sublayer], Tensors]: ...

    @abstractmethod
    def __call__(self, inputs: Tensors) -> dict[str, Floats]: ...

    def _patches(self, pixels: Array) -> Floats:
        """The tokens that go in. float16 weights, as a patch is mostly its mean."""
        table, positions = self._own["patches"], self._own["positions"]
        patch = round((table.shape[1] / 3) ** 0.5)
        side = pixels.shape[1] // patch
        cut = pixels.reshape(-1, side, patch, side, 3 * patch).transpose(0, 1, 3, 2, 4)
        centred = np.subtract(cut, np.float32(128), order="C").reshape(-1, table.shape[1])
        tokens = np.tile(positions, (len(pixels), 1, 1))
        tokens[:, -(side**2) :] += ops.products(centred / 256, table).reshape(
            len(pixels), side**2, -1
        )
        return tokens


class Dinov2Image(Transformer):
    @staticmethod
    def _parts(checkpoint: _Checkpoint) -> tuple[list[Sublayer], Tensors]:
        sublayers = []
        for block in checkpoint.blocks("encoder.layer"):
            q, k, v = (block.linear(f"attention.attention.{n}") for n in ("query", "key", "value"))
            out = block.linear("attention.output.dense", block["layer_scale1.lambda1"])
            up, down = (
                block.linear("mlp.fc1"),
                block.linear("mlp.fc2", block["layer_scale2.lambda1"]),
            )
            sublayers.append(Sublayer.attention(block.norm("norm1"), q, k, v, out))
            sublayers.append(Sublayer.feed_forward(block.norm("norm2"), up, down))
        sublayers.append(Sublayer.layer_norm(checkpoint.norm("layernorm")))
        convolution = checkpoint.linear("embeddings.patch_embeddings.projection")
        patches, biases = _for_pixels(convolution, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
        (trained,), (first,) = (
            checkpoint[f"embeddings.{n}"] for n in ("position_embeddings", "cls_token")
        )
        along = _bicubic(round(len(trained) ** 0.5), 16)
        positions = np.vstack([first + trained[:1], np.kron(along, along) @ trained[1:] + biases])
        return sublayers, {"patches": patches, "positions": positions.astype(np.float32)}

    def __call__(self, inputs: Tensors) -> dict[str, Floats]:
        tokens = self._patches(inputs["pixels"])
        if self._wanted and "tokens" not in self._wanted:
            return {"class_token": _of_one_token(tokens, self._sublayers, 0, last_steps=2)}
        tokens = ops.transformer(tokens, self._sublayers)
        return {"class_token": tokens[:, 0], "tokens": _as_grid(tokens[:, 1:])}


class SiglipImage(Transformer):
    prefix = "vision_model."

    @staticmethod
    def _parts(checkpoint: _Checkpoint) -> tuple[list[Sublayer], Tensors]:
        convolution = checkpoint.linear("embeddings.patch_embedding")
        patches, biases = _for_pixels(convolution, (0.5, 0.5, 0.5), (0.5, 0.5, 0.5))
        query, key, value = _head_inputs(checkpoint)
        # The head has one fixed query, so each of its heads scores a token by one dot product.
        probe = query.weights @ checkpoint["head.probe"].ravel() + query.biases
        probes = (probe[:, None] * key.weights).reshape(-1, HEAD, len(probe)).sum(1) / HEAD**0.5
        sublayers = [
            *_siglip_encoder(checkpoint, "post_layernorm"),
            Sublayer.projection(value),
            Sublayer.projection(checkpoint.linear("head.attention.out_proj")),
            _siglip_feed_forward(checkpoint, "head.layernorm", "head.mlp"),
        ]
        return sublayers, {
            "patches": patches,
            "positions": checkpoint["embeddings.position_embedding.weight"] + biases,
            "probes": probes.astype(np.float16),
        }

    def __call__(self, inputs: Tensors) -> dict[str, Floats]:
        *encoder, value, out, feed_forward = self._sublayers
        tokens = ops.transformer(self._patches(inputs["pixels"]), encoder)
        pictures, length, width = tokens.shape
        scores = ops.products(tokens.reshape(-1, width), self._own["probes"])
        scores = scores.reshape(pictures, length, -1)
        shares = np.exp(scores - scores.max(1, keepdims=True))
        shares /= shares.sum(1, keepdims=True)
        mixed = np.stack([np.einsum("th,tc->hc", *one) for one in zip(shares, tokens, strict=True)])
        values = ops.transformer(mixed, [value]).reshape(pictures, width // HEAD, -1, HEAD)
        attended = np.einsum("nhhc->nhc", values).reshape(pictures, 1, width)
        embedding = ops.transformer(attended, [out, feed_forward])[:, 0]
        return {"embedding": embedding, "tokens": _as_grid(tokens)}


class SiglipLocaliser(Transformer):
    prefix = SiglipImage.prefix

    @staticmethod
    def _parts(checkpoint: _Checkpoint) -> tuple[list[Sublayer], Tensors]:
        value, out = _head_inputs(checkpoint)[2], checkpoint.linear("head.attention.out_proj")
        both = Linear(out.weights @ value.weights, out.weights @ value.biases + out.biases)
        feed_forward = _siglip_feed_forward(checkpoint, "head.layernorm", "head.mlp")
        return [Sublayer.projection(both), feed_forward], {}

    def __call__(self, inputs: Tensors) -> dict[str, Floats]:
        pictures, *grid, width = inputs["tokens"].shape
        embedded = ops.transformer(inputs["tokens"].reshape(pictures, -1, width), self._sublayers)
        cosines = np.einsum("npc,ntc->npt", inputs["phrases"], unit_length(embedded))
        return {"cosines": cosines.reshape(pictures, -1, *grid)}


class SiglipText(Transformer):
    prefix = "text_model."

    @staticmethod
    def _parts(checkpoint: _Checkpoint) -> tuple[list[Sublayer], Tensors]:
        head = Sublayer.projection(checkpoint.linear("head"))
        return [*_siglip_encoder(checkpoint, "final_layer_norm"), head], {}

    def __call__(self, inputs: Tensors) -> dict[str, Floats]:
        tokens = self._checkpoint["embeddings.token_embedding.weight"][inputs["token_ids"]]
        tokens += self._checkpoint["embeddings.position_embedding.weight"]
        return {"embedding": _of_one_token(tokens, self._sublayers, -1, last_steps=3)}


# Nobody has measured what int8 would cost any other model.
IN_INT8: dict[str, dict[str, type[Transformer]]] = {
    "dinov2-base": {"image": Dinov2Image},
    "dinov2-small": {"image": Dinov2Image},
    "siglip2-base-patch16-256": {
        "image": SiglipImage,
        "localiser": SiglipLocaliser,
        "text": SiglipText,
    },
}


def _of_one_token(
    tokens: Floats, sublayers: Sequence[Sublayer], at: int, last_steps: int
) -> Floats:
    """After the last attention, no other token matters."""
    attended = ops.transformer(tokens, sublayers[:-last_steps])
    return ops.transformer(attended[:, [at]], sublayers[-last_steps:])[:, 0]


def _as_grid(tokens: Floats) -> Floats:
    pictures, length, width = tokens.shape
    return tokens.reshape(pictures, round(length**0.5), -1, width)


def _for_pixels(
    convolution: Linear, mean: Sequence[float], deviation: Sequence[float]
) -> tuple[Array, Floats]:
    """The patch embedding, for (pixel - 128) / 256 in the pixels' own order."""
    weights = convolution.weights.transpose(0, 2, 3, 1) / np.array(deviation)
    biases = convolution.biases + (weights * (128 / 255 - np.array(mean))).sum((1, 2, 3))
    table = (weights * 256 / 255).reshape(len(weights), -1)
    return table.astype(np.float16), biases.astype(np.float32)


def _bicubic(given: int, wanted: int) -> Array:
    """(wanted, given): PyTorch's interpolation, which is Keys' cubic with a = -0.75."""
    centres = (np.arange(wanted) + 0.5) * given / wanted - 0.5
    taps = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)
    x, a = abs(centres[:, None] - taps), -0.75
    weights = np.where(x < 1, ((a + 2) * x - (a + 3)) * x * x + 1, a * (((x - 5) * x + 8) * x - 4))
    return np.asarray((weights[..., None] * np.eye(given)[taps.clip(0, given - 1)]).sum(1))


def _siglip_encoder(checkpoint: _Checkpoint, last_norm: str) -> Iterator[Sublayer]:
    for block in checkpoint.blocks("encoder.layers"):
        linears = (block.linear(f"self_attn.{name}_proj") for name in ("q", "k", "v", "out"))
        yield Sublayer.attention(block.norm("layer_norm1"), *linears)
        yield _siglip_feed_forward(block, "layer_norm2", "mlp")
    yield Sublayer.layer_norm(checkpoint.norm(last_norm))


def _siglip_feed_forward(block: _Checkpoint, norm: str, mlp: str) -> Sublayer:
    up, down = block.linear(f"{mlp}.fc1"), block.linear(f"{mlp}.fc2")
    return Sublayer.feed_forward(block.norm(norm), up, down, tanh=True)


def _head_inputs(checkpoint: _Checkpoint) -> list[Linear]:
    """The pooling head's query, key and value."""
    packed = (checkpoint[f"head.attention.in_proj_{name}"] for name in ("weight", "bias"))
    return [Linear(*pair) for pair in zip(*(np.split(each, 3) for each in packed), strict=True)]
