"""The default preset's real graphs with random weights, for machines that have no others."""

import json
import zlib
from collections.abc import Callable, Collection, Sequence
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx

import tgir
from tgir.arrays import Floats, Pixels, unit_length
from tgir.describe.local_descriptors import LocalDescriptorMaker
from tgir.describe.parts import part_maker
from tgir.describe.pipeline import NetworkInputs, Pipeline
from tgir.describe.region_guidance import RegionGuide
from tgir.describe.regions import RegionMaker
from tgir.models.graph import Graph
from tgir.pictures.canvas import Canvas
from tgir.runtimes import Network, Runtime
from tgir.runtimes.device import Device

if TYPE_CHECKING:
    from tgir.describe.describer import Describer

BUILT_IN = Path(tgir.__file__).parent / "models" / "builtin"
VOCABULARY = 4096
MODELS = {"dinov2": "dinov2-base", "siglip": "siglip2-base-patch16-256"}


def part(name: str, network: str, layer: str, pooling: str | None = None, beta: float = 0) -> Any:
    """Return a stand-in for a recipe's part, with only the attributes that a pipeline reads."""
    return SimpleNamespace(
        name=name,
        network=network,
        layer=layer,
        pooling=pooling,
        p=3.0,
        sigma=None,
        beta=beta,
        levels=1,
        grid=1,
        patches="rectangular",
    )


class RandomGraph(Graph):
    """A built-in graph that needs no weights file, because its weights are random."""

    def weightless(self) -> onnx.ModelProto:
        """Return the graph with random weights already in it, so that none are left to fill in."""
        return onnx.load_from_string(_with_random_weights(self.path))


@cache
def _with_random_weights(path: Path) -> bytes:
    """Serialise the graph with random weights, each cut to at most `VOCABULARY` rows."""
    model, rng = onnx.load(path, load_external_data=False), np.random.default_rng(0)
    for tensor in model.graph.initializer:
        if tensor.external_data:
            tensor.dims[0] = min(tensor.dims[0], VOCABULARY)
            values = rng.standard_normal(tuple(tensor.dims), np.float32) / 50
            is_scale = values.ndim == 1 and not tensor.name.endswith("bias")
            tensor.CopyFrom(onnx.numpy_helper.from_array(values + is_scale, tensor.name))
    content: bytes = model.SerializeToString()
    return content


def networks(runtime: Runtime) -> dict[str, Network]:
    """Return the default preset's two networks with random weights, as "dinov2" and "siglip"."""

    def network(stage: str, folder: Path) -> Network:
        card = json.loads((folder / "model.json").read_bytes())
        model: Any = SimpleNamespace(
            card=SimpleNamespace(**card | {"text": SimpleNamespace(**card.get("text", {}))}),
            graph=lambda name: RandomGraph(folder / f"{name}.onnx", folder / "none", "random"),
        )
        return Network(model, runtime, stage=stage)

    return {name: network(name, BUILT_IN / model) for name, model in MODELS.items()}


def _token_ids(texts: Sequence[str]) -> list[list[int]]:
    return [[zlib.crc32(word.encode()) % VOCABULARY for word in text.split()] for text in texts]


def describer(runtime: Runtime) -> "Describer":
    """Return a describer like the default preset's, with random weights and a stand-in recipe.

    Its tokeniser hashes words, so the text network really runs on every new caption.
    """
    from tgir.describe.describer import Describer
    from tgir.localise.text import TextEncoder

    loaded, made = networks(runtime), Describer.__new__(Describer)
    recipe: Any = SimpleNamespace(versions=SimpleNamespace(frame_finder=2))
    recipe.find_frame = recipe.cells = recipe.uses_captions = recipe.grounds_captions = True
    recipe.recaptions_from_regions = recipe.find_prints = True
    tokeniser: Any = SimpleNamespace(ids=_token_ids)
    made.text = TextEncoder(loaded["siglip"], tokeniser)
    made.recipe, made.device, made.largest_side = recipe, runtime.device, 256
    made.pipeline = made.recaptioning = pipeline(runtime, loaded, made.text.encode)
    made.probe = None
    return made


def pipeline(
    runtime: Runtime,
    loaded: dict[str, Network],
    encode: Callable[[Sequence[str]], Floats] | None = None,
) -> Pipeline:
    """Return a pipeline like the default preset's, on the `loaded` result of `networks`.

    `encode` maps texts to embeddings. Without it, every caption has the same embedding.
    """
    parts = [
        part("dinov2_class", "dinov2", "class_token"),
        part("siglip_embedding", "siglip", "embedding", beta=1.5),
        part("siglip_gem", "siglip", "tokens", "gem"),
    ]
    phrase = unit_length(np.random.default_rng(0).standard_normal((1, 768)))

    encode = encode or (lambda texts: phrase.repeat(len(texts), 0))
    dinov2, siglip = loaded["dinov2"], loaded["siglip"]
    regions, guide = RegionMaker(siglip, 32), RegionGuide(parts[1], encode, is_grounded=True)
    makers = [part_maker(p, [loaded[p.network]]) for p in parts]
    return Pipeline(runtime.device, makers, None, LocalDescriptorMaker(dinov2), regions, guide)


def pictures(count: int, sides: Collection[int], device: Device) -> list[NetworkInputs]:
    """Make network inputs of random noise, staged for `device`, at each of the `sides`."""
    rng = np.random.default_rng(count)

    def noise(side: int) -> Pixels:
        return device.staged(rng.integers(256, size=(side, side, 3), dtype=np.uint8))

    return [NetworkInputs({Canvas(s): noise(s) for s in sides}, (1, 1)) for _ in range(count)]
