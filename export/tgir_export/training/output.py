"""Writes a trained localiser as a model folder, which runs without PyTorch."""

import json
from pathlib import Path
from typing import Any

from safetensors.torch import save
from torch import nn

from tgir.models.card import (
    TAGGER,
    VOCABULARY,
    WEIGHTS,
    Backbone,
    DetectorCard,
    GraphName,
    ModelCard,
)
from tgir.models.download import sha256_of
from tgir.runtimes import Network
from tgir_export.architectures import GraphSpec
from tgir_export.exporter import write_graphs
from tgir_export.training.detectors import Detectors
from tgir_export.training.words import Words


def write_localiser(
    out: Path,
    detectors: Detectors,
    tuned: nn.Module | None,
    frozen: Network,
    words: Words,
    record: dict[str, Any],
) -> None:
    """Write a trained localiser's words, weights, graphs and card into the folder `out`.

    The card is written last, so that an interrupted folder is never taken for a model.

    Args:
        out: The folder, which must exist.
        detectors: The trained detectors.
        tuned: The fine-tuned backbone, which is exported too, or None if it stayed frozen.
        frozen: The original backbone, as it was set up for training.
        words: The vocabulary and the tagger.
        record: The settings and the outcome, to be kept on the card.
    """
    (layer,), side = frozen.layers, frozen.canvas.side
    weights, tags, classes = words.tagger.encode_json_obj()
    (out / TAGGER).write_text(json.dumps([weights, tags, sorted(classes)]), encoding="utf-8")
    (out / VOCABULARY).write_text(words.vocabulary.model_dump_json(indent=1), encoding="utf-8")
    checksums = {name: sha256_of(out / name) for name in (TAGGER, VOCABULARY)}

    shape = frozen.graph("image").signature().outputs[layer].axes
    inputs = {"tokens": shape, "phrases": ("batch", "count", detectors.nouns)}
    graphs: dict[GraphName, GraphSpec] = {"localiser": GraphSpec(detectors, inputs, ("heat",))}
    if tuned:
        graphs["image"] = GraphSpec(tuned, {"pixels": ("batch", side, side, 3)}, (layer,))
    tensors = {
        f"{graph}.{name}": tensor.contiguous()
        for graph, spec in graphs.items()
        for name, tensor in spec.module.state_dict().items()
    }
    # An index pins the weights' checksum, and the words decide its heatmaps too.
    content = save(tensors, {"words": " ".join(checksums.values())})
    (out / WEIGHTS).write_bytes(content)  # `save_file` would make it unreadable to other users.
    write_graphs(graphs, (out / WEIGHTS).resolve(), out)

    base = Backbone(model=frozen.model.name, revision=frozen.model.card.revision)
    ModelCard(
        sha256={WEIGHTS: sha256_of(out / WEIGHTS), **checksums},
        size=side,
        layers={layer: tuple(map(int, shape[1:]))} if tuned else {},
        detector=DetectorCard(layer=layer, backbone=None if tuned else base, training=record),
    ).write(out)
