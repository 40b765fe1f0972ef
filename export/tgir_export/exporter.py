"""From a checkpoint to a model folder whose graphs are proven to match PyTorch."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer

from tgir.errors import ModelError
from tgir.models.card import CARD, TOKENIZER, WEIGHTS, ModelCard, TextTower
from tgir.models.download import sha256_of
from tgir.models.graph import Graph
from tgir.progress import ProgressCallback, silent
from tgir.runtimes import select_runtime
from tgir_export.architectures import BY_MODEL_TYPE, GraphSpec
from tgir_export.checkpoint import fetch_checkpoint
from tgir_export.graphs import index_weights, probe_inputs, trace

TOLERANCE = 1e-3


def export_model(
    source: str,
    out: Path,
    *,
    size: int | None = None,
    weights: bool = True,
    progress: ProgressCallback = silent,
) -> dict[str, float]:
    """Write the model folder `out`, and return each graph's relative error against PyTorch.

    With `weights=False`, the folder holds graphs only, as the built-in models do.
    """
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise ModelError(f"{out} already exists. Name a new or empty folder.")
    checkpoint = fetch_checkpoint(source, progress)
    architecture = BY_MODEL_TYPE[checkpoint.model_type](checkpoint.folder, size)
    weights_file = (checkpoint.folder / WEIGHTS).resolve()
    weight_names = index_weights(weights_file)
    checksums = {name: sha256_of(checkpoint.folder / name) for name in checkpoint.files}

    out.absolute().parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.absolute().parent) as scratch:
        draft = Path(scratch) / "model"
        draft.mkdir()
        errors = {}
        for name, spec in architecture.graphs.items():
            graph = Graph(draft / f"{name}.onnx", weights_file, checksums[WEIGHTS])
            graph.path.write_bytes(trace(spec, weight_names).SerializeToString())
            errors[str(name)] = compare_with_pytorch(graph, spec)

        image = architecture.graphs["image"]
        card = ModelCard(
            repository=checkpoint.repository,
            commit=checkpoint.commit,
            sha256=checksums,
            size=architecture.size,
            layers={name: value.shape[1:] for name, value in _run_pytorch(image, 1).items()},
            text=_text_tower(checkpoint.folder, architecture.context),
        )
        (draft / CARD).write_text(card.model_dump_json(indent=2, exclude_none=True) + "\n")
        for file in checkpoint.files if weights else ():
            shutil.copyfile(checkpoint.folder / file, draft / file)
        draft.replace(out)
    return errors


def compare_with_pytorch(graph: Graph, spec: GraphSpec) -> float:
    """The largest relative error of any output, at batch sizes other than the traced one."""
    runner = select_runtime("cpu").load(graph)
    worst = 0.0
    for batch in (1, 3):
        got = runner.run(**{k: v.numpy() for k, v in probe_inputs(spec, batch).items()})
        for name, expected in _run_pytorch(spec, batch).items():
            error = float(np.linalg.norm(got[name] - expected) / np.linalg.norm(expected))
            if not error <= TOLERANCE:
                raise ModelError(
                    f"{graph.path.name} differs from PyTorch by {error:.1e} in {name!r}, so it "
                    "cannot be used. Export with other versions of torch and transformers."
                )
            worst = max(worst, error)
    return worst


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
