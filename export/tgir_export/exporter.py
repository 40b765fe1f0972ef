"""Exports a checkpoint as a model folder, and checks each of its graphs against PyTorch."""

import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer

from tgir.errors import ModelError, explain
from tgir.models.card import TOKENIZER, WEIGHTS, Classifier, GraphName, ModelCard, TextTower
from tgir.models.download import sha256_of
from tgir.models.graph import Graph
from tgir.progress import ProgressCallback, silent
from tgir.runtimes import select_runtime
from tgir_export.architectures import GraphSpec
from tgir_export.checkpoint import fetch_checkpoint
from tgir_export.graphs import index_weights, probe_inputs, trace

TOLERANCE = 1e-3
"""The largest relative L2 error against PyTorch that an output may have."""


def export_model(
    source: str,
    out: Path,
    *,
    architecture: str | None = None,
    size: int | None = None,
    weights: bool = True,
    progress: ProgressCallback = silent,
) -> dict[str, float]:
    """Export a PyTorch model as a folder of ONNX graphs that a recipe can use.

    Args:
        source: A Hugging Face repository, a checkpoint's folder, the name of a built-in or timm
            model, "alexnet", or a file of weights.
        out: The folder to write, which must be new or empty. It is filled only if all goes well.
        architecture: For a file of weights, "alexnet" or the model's name in timm.
        size: The side of the square input, in pixels. By default, the model's usual size.
        weights: Whether to copy the weights into `out`. Without them, the folder holds only graphs,
            as the built-in models do.
        progress: A function that is told how downloads are going.

    Returns:
        Each graph's largest relative error against PyTorch, by the graph's name.

    Raises:
        ModelError: `out` is not empty, the model cannot be fetched or exported, or an output
            differs from PyTorch's by more than 0.1%.
    """
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise ModelError(f"{out} already exists. Name a new or empty folder.")
    out.absolute().parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.absolute().parent) as scratch:
        checkpoint = fetch_checkpoint(source, Path(scratch), progress, architecture)
        if not weights and checkpoint.folder == Path(scratch):
            raise ModelError(f"The weights of {source} get converted. Leave out --no-weights.")
        loaded = checkpoint.architecture(size)
        weights_file = (checkpoint.folder / WEIGHTS).resolve()
        (draft := Path(scratch) / "model").mkdir()
        errors = write_graphs(loaded.graphs, weights_file, draft)

        image = loaded.graphs["image"]
        classifier = checkpoint.kind if isinstance(checkpoint.kind, Classifier) else None
        graph = Graph(draft / "image.onnx", weights_file, "")
        ModelCard(
            repository=checkpoint.repository,
            commit=checkpoint.commit,
            sha256={name: sha256_of(checkpoint.folder / name) for name in checkpoint.files},
            size=loaded.size,
            layers={name: value.shape[1:] for name, value in _run_pytorch(image, 1).items()},
            any_size=_layers_of_any_size(graph, image, loaded.size) if classifier else (),
            text=_text_tower(checkpoint.folder, loaded.context),
            classifier=classifier,
        ).write(draft)
        for file in checkpoint.files if weights else ():
            shutil.copyfile(checkpoint.folder / file, draft / file)
        draft.replace(out)
    return errors


def write_graphs(
    specs: Mapping[GraphName, GraphSpec], weights: Path, folder: Path
) -> dict[str, float]:
    """Write each graph into `folder`, and return its relative error against PyTorch.

    The graphs hold no weights. They refer to the tensors in the safetensors file `weights`.
    """
    errors, weight_names = {}, index_weights(weights)
    for name, spec in specs.items():
        graph = Graph(folder / f"{name}.onnx", weights, "")
        try:
            graph.path.write_bytes(trace(spec, weight_names).SerializeToString())
        except torch.onnx.OnnxExporterError as error:
            raise ModelError(
                f"PyTorch cannot write this model as ONNX: {explain(error)} Use another model."
            ) from error
        errors[str(name)] = compare_with_pytorch(graph, spec)
    return errors


def compare_with_pytorch(graph: Graph, spec: GraphSpec, batches: tuple[int, ...] = (1, 3)) -> float:
    """Run a graph and its module on random inputs, and return the largest relative L2 error.

    The default batch sizes differ from the traced one, to show that the batch axis is dynamic.

    Raises:
        ModelError: An output has the wrong shape, or its error is over `TOLERANCE`.
    """
    runner = select_runtime("cpu").load(replace(graph, in_int8=None))
    worst = 0.0
    for batch in batches:
        outputs = runner.run(**{k: v.numpy() for k, v in probe_inputs(spec, batch).items()})
        expected = _run_pytorch(spec, batch)
        for name, got in outputs.items():
            right = expected[name]
            scale = np.linalg.norm(right) or 1
            error = float(np.linalg.norm(got - right) / scale) if got.shape == right.shape else 1
            if not error <= TOLERANCE:
                raise ModelError(
                    f"{graph.path.name} differs from PyTorch by {error:.1e} in {name!r}, so it "
                    "cannot be used. Export with other versions of torch, timm and transformers."
                )
            worst = max(worst, error)
    return worst


def _layers_of_any_size(graph: Graph, spec: GraphSpec, size: int) -> tuple[str, ...]:
    """Return as many of the first layers as match PyTorch at an even and an odd other size."""
    for count in range(len(spec.outputs), 0, -1):
        layers = spec.outputs[:count]
        try:
            for side in (size + 64, size + 37):
                other = replace(graph, layers=frozenset(layers), size=side)
                other.signature()
                probed = replace(spec, inputs={"pixels": ("batch", side, side, 3)})
                compare_with_pytorch(other, probed, (1,))
        except Exception:  # A model with a fixed size may fail anywhere in torch or ONNX Runtime.
            continue
        return layers
    return ()


def _run_pytorch(spec: GraphSpec, batch: int) -> dict[str, np.ndarray]:
    with torch.no_grad():
        result = spec.module.eval()(*probe_inputs(spec, batch).values())
    outputs = result if isinstance(result, tuple) else (result,)
    return {name: output.numpy() for name, output in zip(spec.outputs, outputs, strict=True)}


def _text_tower(folder: Path, context: int | None) -> TextTower | None:
    if context is None:
        return None
    tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
    pad_id, end_id = tokenizer.token_to_id("<pad>"), tokenizer.token_to_id("<eos>")
    if pad_id is None or end_id is None:
        raise ModelError(f"{folder / TOKENIZER} has no <pad> or <eos>. Use a SigLIP 2 checkpoint.")
    return TextTower(context=context, pad_id=pad_id, end_id=end_id)
