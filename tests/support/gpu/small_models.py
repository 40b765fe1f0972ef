"""Two small networks and a recipe shaped like `default`, made with nothing but onnx."""

import zlib
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx

from tgir.describe.captions import CaptionGuide
from tgir.describe.parts import part_maker
from tgir.describe.pipeline import Pipeline
from tgir.localise.grids import Guidance
from tgir.models.graph import Graph
from tgir.runtimes import Network
from tgir_bench import random_models
from tgir_bench.random_models import part

WIDTH = 24
HEADER = '<ir_version: 10, opset_import: ["" : 20]>'
IMAGE = """
image (uint8[batch, {size}, {size}, 3] pixels)
    => (float[batch, 24] embedding, float[batch, {side}, {side}, 24] tokens) {{
    values = Cast <to = 1> (pixels)
    first = Transpose <perm = [0, 3, 1, 2]> (values)
    planes = Conv <strides = [8, 8]> (first, kernel)
    last = Transpose <perm = [0, 2, 3, 1]> (planes)
    tokens = LayerNormalization (last, scale, bias)
    cells = Constant <value = int64[2] {{1, 2}}> ()
    embedding = ReduceMean <keepdims = 0> (tokens, cells)
}}"""
LOCALISER = """
localiser (float[batch, {side}, {side}, 24] tokens, float[batch, count, 24] phrases)
    => (float[batch, count, {side}, {side}] cosines) {{
    as_rows = Constant <value = int64[3] {{0, -1, 24}}> ()
    as_grids = Constant <value = int64[4] {{0, 0, {side}, {side}}}> ()
    projected = MatMul (tokens, projection)
    rows = Reshape (projected, as_rows)
    columns = Transpose <perm = [0, 2, 1]> (rows)
    products = MatMul (phrases, columns)
    cosines = Reshape (products, as_grids)
}}"""
PARTS = (
    part("embedding", "small", "embedding"),
    part("gem", "large", "tokens", "gem", beta=0.5),
    part("resized", "small", "tokens", "sum", beta=2.0),
)


@dataclass(frozen=True)
class InlineGraph(Graph):
    model: onnx.ModelProto = field(repr=False)

    def weightless(self):
        return onnx.load_from_string(self.model.SerializeToString())


def graph(name="image", size=32, kernel=None):
    text = {"image": IMAGE, "localiser": LOCALISER}[name].format(size=size, side=size // 8)
    model, rng = onnx.parser.parse_model(HEADER + text), np.random.default_rng(size)
    weights = {
        "kernel": rng.normal(size=(WIDTH, 3, 8, 8)) / 100 if kernel is None else kernel,
        "scale": np.ones(WIDTH),
        "bias": rng.normal(size=WIDTH) / 10,
        "projection": rng.normal(size=(WIDTH, WIDTH)) / 5,
    }
    for key in (key for key in weights if key in text):
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(weights[key]), key))
    return InlineGraph(Path("small", f"{name}.onnx"), Path(__file__), "", model)


def overflowing_kernel(on):
    """One that passes float16's range on "any" picture, or only on a "chequered" one."""
    kernel = np.random.default_rng(0).normal(size=(WIDTH, 3, 8, 8))
    if on == "any":
        return kernel * 1000
    stripes = np.indices((8, 8)).sum(0) % 2 * 2 - 1
    kernel[0] = 0
    kernel[0, 0] = 10 * stripes
    return kernel


def chequered(size):
    """What overflows `overflowing_kernel`: a red chequerboard of single pixels."""
    picture = np.zeros((size, size, 3), np.uint8)
    picture[..., 0] = np.indices((size, size)).sum(0) % 2 * 255
    return picture


def encode(captions):
    rngs = (np.random.default_rng(zlib.crc32(caption.encode())) for caption in captions)
    return np.float32([rng.normal(size=WIDTH) / WIDTH**0.5 for rng in rngs])


def pipeline(runtime, kernel=None):
    def network(stage, size):
        model = SimpleNamespace(
            card=SimpleNamespace(size=size), graph=lambda name: graph(name, size, kernel)
        )
        return Network(model, runtime, stage=stage)

    networks = {"small": network("small", 24), "large": network("large", 32)}
    makers = [part_maker(part, [networks[part.network]]) for part in PARTS]
    guidance = Guidance(networks["large"], "tokens", networks["large"], 1.0, encode)
    return Pipeline(runtime.device, makers, CaptionGuide(guidance))


def pictures(count, device):
    return random_models.pictures(count, (24, 32), device)
