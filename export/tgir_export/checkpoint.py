"""Getting a checkpoint, from Hugging Face, a folder or a file.

`classifiers` is imported where it is used: timm is slow to load, and only they need it.
"""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from safetensors.torch import save_model

from tgir.errors import ModelError, explain
from tgir.models.card import TOKENIZER, WEIGHTS, Classifier, ModelCard
from tgir.models.download import download
from tgir.models.library import BUILT_IN, built_in_names
from tgir.progress import ProgressCallback
from tgir_export.architectures import BY_MODEL_TYPE, Architecture

CONFIG = "config.json"


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    kind: str | Classifier
    """A transformers model type, or a classifier."""
    repository: str | None = None
    commit: str | None = None

    @property
    def files(self) -> tuple[str, ...]:
        """What the exported graphs need at run time."""
        return (WEIGHTS, TOKENIZER) if self.kind == "siglip" else (WEIGHTS,)

    def architecture(self, size: int | None) -> Architecture:
        if isinstance(self.kind, str):
            return BY_MODEL_TYPE[self.kind](self.folder, size)
        from tgir_export.classifiers import classifier_architecture, load_classifier

        model = load_classifier(self.kind, self.folder / WEIGHTS)
        return classifier_architecture(model, self.kind, size)


def fetch_checkpoint(
    source: str, scratch: Path, progress: ProgressCallback, architecture: str | None = None
) -> Checkpoint:
    """`source` is a file, a folder, a built-in or timm model's name, or a repository."""
    if architecture:
        return _converted(Path(source), architecture, scratch)
    if Path(source).is_file():
        raise ModelError(f"{source} holds only weights. Name their model with --architecture.")
    if Path(source).is_dir():
        checkpoint = _described(Path(source), source)
        if missing := [name for name in checkpoint.files if not Path(source, name).is_file()]:
            raise ModelError(f"{source} has no {missing[0]}. Save the checkpoint with one.")
        return checkpoint
    if source == "alexnet":
        from tgir_export.classifiers import download_alexnet

        return _converted(download_alexnet(scratch), source, scratch)

    repository, commit = _repository(source)
    folder = download(repository, commit, CONFIG, progress).parent
    checkpoint = replace(_described(folder, source), repository=repository, commit=folder.name)
    for name in checkpoint.files:
        download(repository, checkpoint.commit, name, progress)
    return checkpoint


def _repository(source: str) -> tuple[str, str | None]:
    if source in built_in_names():
        card = ModelCard.read(BUILT_IN / source)
        return card.repository or source, card.commit
    if "/" in source:
        return source, None
    from tgir_export.classifiers import known_classifier

    if (known := known_classifier(source)) is None:
        raise ModelError(
            f"There is no file, folder or timm model {source!r}. "
            "A Hugging Face repository is named as OWNER/NAME."
        )
    if known[1] is None:
        raise ModelError(f"timm publishes no {source}. Export a file with --architecture.")
    return known[1], None


def _described(folder: Path, source: str) -> Checkpoint:
    try:
        config = json.loads((folder / CONFIG).read_bytes())
        if "architecture" in config:
            from tgir_export.classifiers import described_classifier

            return Checkpoint(folder, described_classifier(config))
        model_type = config.get("model_type")
    except (OSError, ValueError) as error:
        raise ModelError(
            f"Cannot read {folder / CONFIG}: {explain(error)}. "
            "Name a transformers or timm checkpoint."
        ) from error
    if model_type not in BY_MODEL_TYPE:
        raise ModelError(
            f"{source} is of type {model_type!r}. tgir exports: {', '.join(BY_MODEL_TYPE)}, "
            "and timm's models."
        )
    return Checkpoint(folder, model_type)


def _converted(file: Path, architecture: str, scratch: Path) -> Checkpoint:
    from tgir_export.classifiers import known_classifier, load_classifier

    if not file.is_file():
        raise ModelError(f"{file} is not a file. --architecture goes with a file of weights.")
    if (known := known_classifier(architecture)) is None:
        raise ModelError(f"There is no architecture {architecture!r}. Use alexnet or a timm name.")
    save_model(load_classifier(known[0], file).float(), str(scratch / WEIGHTS))
    return Checkpoint(scratch, known[0])
