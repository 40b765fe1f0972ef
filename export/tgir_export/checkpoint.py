"""Getting a checkpoint, from Hugging Face or a folder."""

import json
from dataclasses import dataclass
from pathlib import Path

from tgir.errors import ModelError, explain
from tgir.models.card import TOKENIZER, WEIGHTS, ModelCard
from tgir.models.download import download
from tgir.models.library import BUILT_IN, built_in_names
from tgir.progress import ProgressCallback
from tgir_export.architectures import BY_MODEL_TYPE

CONFIG = "config.json"


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    model_type: str
    files: tuple[str, ...]
    """What the exported graphs need at run time."""
    repository: str | None
    commit: str | None


def fetch_checkpoint(source: str, progress: ProgressCallback) -> Checkpoint:
    """`source` is a folder, a built-in model's name, or a Hugging Face repository."""
    folder, repository, commit = Path(source), None, None
    if not folder.is_dir():
        repository = source
        if source in built_in_names():
            card = ModelCard.read(BUILT_IN / source)
            repository, commit = card.repository or source, card.commit
        folder = download(repository, commit, CONFIG, progress).parent
        commit = folder.name

    try:
        model_type = json.loads((folder / CONFIG).read_bytes()).get("model_type")
    except (OSError, ValueError) as error:
        raise ModelError(
            f"Cannot read {folder / CONFIG}: {explain(error)}. Name a transformers checkpoint."
        ) from error
    if model_type not in BY_MODEL_TYPE:
        raise ModelError(
            f"{source} is of type {model_type!r}. tgir exports: {', '.join(BY_MODEL_TYPE)}."
        )

    files = (WEIGHTS, TOKENIZER) if model_type == "siglip" else (WEIGHTS,)
    for name in files:
        if repository:
            download(repository, commit, name, progress)
        elif not (folder / name).is_file():
            raise ModelError(f"{folder} has no {name}. Save the checkpoint with one.")
    return Checkpoint(folder, model_type, files, repository, commit)
