"""The built-in transformers (DINOv2 and SigLIP 2), written in terms of tgir's int8 kernels.

Each class stands in for one ONNX graph on the CPU, and has the same inputs and outputs. It has two
halves. `prepare` quantises the publisher's checkpoint, once, into tensors that can be cached. An
instance then runs those tensors, with the activations quantised dynamically, token by token.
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
    """A view of those of a checkpoint's tensors whose names start with `prefix`."""

    def __init__(self, tensors: Tensors, prefix: str = "") -> None:
        self._tensors, self._prefix = tensors, prefix

    def __getitem__(self, name: str) -> Floats:
        return self._tensors[self._prefix + name]

    def linear(self, name: str, gains: Floats | None = None) -> Linear:
        """Return a linear layer, with each output multiplied by its entry in `gains` if given."""
        weights, biases = self[f"{name}.weight"], self[f"{name}.bias"]
        if gains is None:
            return Linear(weights, biases)
        return Linear(gains[:, None] * weights, gains * biases)

    def norm(self, name: str) -> Norm:
        return Norm(*self.linear(name), EPSILON)

    def blocks(self, name: str) -> Iterator["_Checkpoint"]:
        """Yield a view of each numbered transformer block under `name`, in order."""
        prefixes = (f"{self._prefix}{name}.{number}." for number in count())
        there = takewhile(lambda prefix: f"{prefix}mlp.fc1.bias" in self._tensors, prefixes)
        return (_Checkpoint(self._tensors, prefix) for prefix in there)


class Transformer(ABC):
    """One graph on the int8 kernels. Calling it with the graph's inputs gives its outputs.

    Args:
        prepared: The tensors that `prepare` made.
        checkpoint: The publisher's tensors, for those that are used unchanged.
        wanted: The names of the outputs that are needed, or none to ask for all of them.
    """

    prefix: ClassVar[str] = ""
    """What the names of this graph's tensors start with in the checkpoint."""

    def __init__(self, prepared: Tensors, checkpoint: Tensors, wanted: Collection[str]) -> None:
        self._prepared, self._checkpoint = prepared, _Checkpoint(checkpoint, self.prefix)
        self._wanted = wanted
        self._sublayers: list[Sublayer] = []
        for at, kind in enumerate(prepared["kinds"].tolist()):
            tensors = (prepared[f"{at}.{field}"] for field in Sublayer._fields[1:])
            self._sublayers.append(Sublayer._make([SublayerKind(kind), *tensors]))

    @classmethod
    def prepare(cls, checkpoint: Tensors) -> dict[str, Array]:
        """Quantise and rearrange a checkpoint into the tensors that an instance runs on.

        This is slow, so the caller caches the result.
        """
        sublayers, others = cls._parts(_Checkpoint(checkpoint, cls.prefix))
        prepared = {"kinds": np.array([each.kind for each in sublayers], np.int32), **others}
        for at, sublayer in enumerate(sublayers):
            for field in Sublayer._fields[1:]:
                dtype = np.float32 if field == "epsilon" else None
                prepared[f"{at}.{field}"] = np.asarray(getattr(sublayer, field), dtype)
        return prepared

    @staticmethod
    @abstractmethod
    def _parts(checkpoint: _Checkpoint) -> tuple[list[Sublayer], Tensors]:
        """Return the graph's quantised sublayers in order, and its other tensors by name."""

    @abstractmethod
    def __call__(self, inputs: Tensors) -> dict[str, Floats]:
        """Run the graph on a batch, and return its outputs by name."""

    def _embed_patches(self, pixels: Array) -> Floats:
        """Turn uint8 pixels (pictures, side, side, 3) into tokens (pictures, tokens, width).

        The weights are float16, not int8: most of a patch's signal is its mean, and the detail
        would be lost in the rounding.
        """
        table, positions = self._prepared["patches"], self._prepared["positions"]
        patch = round((table.shape[1] / 3) ** 0.5)
        side = pixels.shape[1] // patch
        cut = pixels.reshape(-1, side, patch, side, 3 * patch).transpose(0, 1, 3, 2, 4)
        centred = np.subtract(cut, np.float32(128), order="C").reshape(-1, table.shape[1])
        tokens = np.tile(positions, (len(pixels), 1, 1))
        embedded = ops.products(centred / 256, table)
        # A class token, if the model has one, comes before the patches.
        tokens[:, -(side**2) :] += embedded.reshape(len(pixels), side**2, -1)
        return tokens


class Dinov2Image(Transformer):
    """DINOv2's `image` graph, at 224 pixels."""

    @staticmethod
    def _parts(checkpoint: _Checkpoint) -> tuple[list[Sublayer], Tensors]:
        sublayers = []
        for block in checkpoint.blocks("encoder.layer"):
            q, k, v = (block.linear(f"attention.attention.{n}") for n in ("query", "key", "value"))
            out = block.linear("attention.output.dense", block["layer_scale1.lambda1"])
            up = block.linear("mlp.fc1")
            down = block.linear("mlp.fc2", block["layer_scale2.lambda1"])
            sublayers.append(Sublayer.attention(block.norm("norm1"), q, k, v, out))
            sublayers.append(Sublayer.feed_forward(block.norm("norm2"), up, down))
        sublayers.append(Sublayer.layer_norm(checkpoint.norm("layernorm")))
        convolution = checkpoint.linear("embeddings.patch_embeddings.projection")
        patches, biases = _fold_in_normalisation(
            convolution, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
        )
        (trained,) = checkpoint["embeddings.position_embeddings"]
        (class_token,) = checkpoint["embeddings.cls_token"]
        # The positions were learnt on a larger grid than the 16 × 16 patches of a 224 px input.
        along = _bicubic(round(len(trained) ** 0.5), 16)
        resized = np.kron(along, along) @ trained[1:]
        positions = np.vstack([class_token + trained[:1], resized + biases])
        return sublayers, {"patches": patches, "positions": positions.astype(np.float32)}

    def __call__(self, inputs: Tensors) -> dict[str, Floats]:
        """Turn `pixels` into each picture's `class_token` and, if wanted, its patch `tokens`."""
        tokens = self._embed_patches(inputs["pixels"])
        if self._wanted and "tokens" not in self._wanted:
            return {"class_token": _output_of_token(tokens, self._sublayers, 0, last_steps=2)}
        tokens = ops.transformer(tokens, self._sublayers)
        return {"class_token": tokens[:, 0], "tokens": _as_grid(tokens[:, 1:])}


class SiglipImage(Transformer):
    """SigLIP 2's `image` graph: its vision tower, with the attention-pooling head."""

    prefix = "vision_model."

    @staticmethod
    def _parts(checkpoint: _Checkpoint) -> tuple[list[Sublayer], Tensors]:
        convolution = checkpoint.linear("embeddings.patch_embedding")
        patches, biases = _fold_in_normalisation(convolution, (0.5, 0.5, 0.5), (0.5, 0.5, 0.5))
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
        """Turn `pixels` into each picture's pooled `embedding` and its patch `tokens`."""
        *encoder, value, out, feed_forward = self._sublayers
        tokens = ops.transformer(self._embed_patches(inputs["pixels"]), encoder)
        pictures, length, width = tokens.shape
        scores = ops.products(tokens.reshape(-1, width), self._prepared["probes"])
        scores = scores.reshape(pictures, length, -1)
        shares = np.exp(scores - scores.max(1, keepdims=True))
        shares /= shares.sum(1, keepdims=True)
        mixed = np.stack([np.einsum("th,tc->hc", *one) for one in zip(shares, tokens, strict=True)])
        values = ops.transformer(mixed, [value]).reshape(pictures, width // HEAD, -1, HEAD)
        attended = np.einsum("nhhc->nhc", values).reshape(pictures, 1, width)
        embedding = ops.transformer(attended, [out, feed_forward])[:, 0]
        return {"embedding": embedding, "tokens": _as_grid(tokens)}


class SiglipHead(Transformer):
    """SigLIP 2's `head` graph, which puts each token through the pooling head alone."""

    prefix = SiglipImage.prefix

    @staticmethod
    def _parts(checkpoint: _Checkpoint) -> tuple[list[Sublayer], Tensors]:
        # Attention over one token returns its value, so the two projections fold into one.
        value, out = _head_inputs(checkpoint)[2], checkpoint.linear("head.attention.out_proj")
        both = Linear(out.weights @ value.weights, out.weights @ value.biases + out.biases)
        feed_forward = _siglip_feed_forward(checkpoint, "head.layernorm", "head.mlp")
        return [Sublayer.projection(both), feed_forward], {}

    def __call__(self, inputs: Tensors) -> dict[str, Floats]:
        """Turn `pooled` tokens, shaped (pictures, regions, width), into `embeddings`."""
        return {"embeddings": ops.transformer(inputs["pooled"], self._sublayers)}


class SiglipLocaliser(SiglipHead):
    """SigLIP 2's `localiser` graph, which compares phrases with each token's embedding."""

    def __call__(self, inputs: Tensors) -> dict[str, Floats]:
        """Score `tokens` against `phrases`, as `cosines` shaped (pictures, phrases, H, W)."""
        pictures, *grid, width = inputs["tokens"].shape
        embedded = ops.transformer(inputs["tokens"].reshape(pictures, -1, width), self._sublayers)
        cosines = np.einsum("npc,ntc->npt", inputs["phrases"], unit_length(embedded))
        return {"cosines": cosines.reshape(pictures, -1, *grid)}


class SiglipText(Transformer):
    """SigLIP 2's `text` graph."""

    prefix = "text_model."

    @staticmethod
    def _parts(checkpoint: _Checkpoint) -> tuple[list[Sublayer], Tensors]:
        head = Sublayer.projection(checkpoint.linear("head"))
        return [*_siglip_encoder(checkpoint, "final_layer_norm"), head], {}

    def __call__(self, inputs: Tensors) -> dict[str, Floats]:
        """Turn `token_ids`, shaped (texts, context), into each text's `embedding`."""
        tokens = self._checkpoint["embeddings.token_embedding.weight"][inputs["token_ids"]]
        tokens += self._checkpoint["embeddings.position_embedding.weight"]
        return {"embedding": _output_of_token(tokens, self._sublayers, -1, last_steps=3)}


# Only these models run in int8, as its cost in accuracy has not been measured for any other.
IN_INT8: dict[str, dict[str, type[Transformer]]] = {
    "dinov2-base": {"image": Dinov2Image},
    "dinov2-small": {"image": Dinov2Image},
    "siglip2-base-patch16-256": {
        "image": SiglipImage,
        "localiser": SiglipLocaliser,
        "head": SiglipHead,
        "text": SiglipText,
    },
}


def _output_of_token(
    tokens: Floats, sublayers: Sequence[Sublayer], at: int, last_steps: int
) -> Floats:
    """Run the sublayers, and return the output at position `at` only, shaped (batch, width).

    The `last_steps` sublayers come after the last attention, so they can skip every other token.
    """
    attended = ops.transformer(tokens, sublayers[:-last_steps])
    return ops.transformer(attended[:, [at]], sublayers[-last_steps:])[:, 0]


def _as_grid(tokens: Floats) -> Floats:
    """Reshape (pictures, side * side, width) tokens to (pictures, side, side, width)."""
    pictures, length, width = tokens.shape
    return tokens.reshape(pictures, round(length**0.5), -1, width)


def _fold_in_normalisation(
    convolution: Linear, mean: Sequence[float], deviation: Sequence[float]
) -> tuple[Array, Floats]:
    """Rewrite a patch embedding to take (pixel - 128) / 256, with the colours last.

    Returns:
        The float16 weights, shaped (width, patch * patch * 3), and the biases. They give what
        `convolution` gives for pixels that were normalised by `mean` and `deviation`.
    """
    weights = convolution.weights.transpose(0, 2, 3, 1) / np.array(deviation)
    biases = convolution.biases + (weights * (128 / 255 - np.array(mean))).sum((1, 2, 3))
    table = (weights * 256 / 255).reshape(len(weights), -1)
    return table.astype(np.float16), biases.astype(np.float32)


def _bicubic(given: int, wanted: int) -> Array:
    """Return the (wanted, given) matrix that resamples an axis as PyTorch's bicubic mode does.

    That is Keys' cubic convolution, with a = -0.75.
    """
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
    """Return the query, key and value projections of SigLIP's pooling head."""
    packed = (checkpoint[f"head.attention.in_proj_{name}"] for name in ("weight", "bias"))
    return [Linear(*pair) for pair in zip(*(np.split(each, 3) for each in packed), strict=True)]
