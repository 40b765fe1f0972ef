"""From a checkpoint to a model folder whose graphs are proven to match PyTorch."""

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
from tgir.models.graph import Graph
from tgir.progress import ProgressCallback, silent
from tgir.runtimes import select_runtime
from tgir.sources.source import sha256_of
from tgir_export.architectures import GraphSpec
from tgir_export.checkpoint import fetch_checkpoint
from tgir_export.graphs import index_weights, probe_inputs, trace

TOLERANCE = 1e-3


def export_model(
    source: str,
    out: Path,
    *,
    architecture: str | None = None,
    size: int | None = None,
    weights: bool = True,
    progress: ProgressCallback = silent,
) -> dict[str, float]:
    """Write the model folder `out`, and return each graph's relative error against PyTorch.

    With `weights=False`, the folder holds graphs only, as the built-in models do.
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
    """Each graph's relative error against PyTorch. They refer to the tensors in `weights`."""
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
    """The largest relative error of any output, at batch sizes other than the traced one."""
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
    """The first layers, as far as they still match PyTorch at an even and an odd other size."""
    for count in range(len(spec.outputs), 0, -1):
        layers = spec.outputs[:count]
        try:
            for side in (size + 64, size + 37):
                other = replace(graph, layers=frozenset(layers), size=side)
                other.signature()
                probed = replace(spec, inputs={"pixels": ("batch", side, side, 3)})
                compare_with_pytorch(other, probed, (1,))
        except Exception:  # a size that is built in fails anywhere in torch or ONNX Runtime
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
