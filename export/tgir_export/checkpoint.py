"""Gets a checkpoint from Hugging Face, a folder or a file.

The module `classifiers` is imported only where it is used, as it loads timm, which is slow.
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
    """A folder that holds a model's weights as one safetensors file.

    Attributes:
        folder: Where the files are.
        kind: The model's type in transformers, such as "dinov2", or else how to build a classifier.
        repository: The Hugging Face repository that the files came from, if they did.
        commit: The commit of that repository.
    """

    folder: Path
    kind: str | Classifier
    repository: str | None = None
    commit: str | None = None

    @property
    def files(self) -> tuple[str, ...]:
        """The names of the files that the exported graphs need at run time."""
        return (WEIGHTS, TOKENIZER) if self.kind == "siglip" else (WEIGHTS,)

    def architecture(self, size: int | None) -> Architecture:
        """Load the model into PyTorch, for inputs of `size` pixels or of its usual size."""
        if isinstance(self.kind, str):
            return BY_MODEL_TYPE[self.kind](self.folder, size)
        from tgir_export.classifiers import classifier_architecture, load_classifier

        model = load_classifier(self.kind, self.folder / WEIGHTS)
        return classifier_architecture(model, self.kind, size)


def fetch_checkpoint(
    source: str, scratch: Path, progress: ProgressCallback, architecture: str | None = None
) -> Checkpoint:
    """Find, download or convert the checkpoint that `source` names.

    Args:
        source: A file, a folder, the name of a built-in or timm model, "alexnet", or a Hugging Face
            repository.
        scratch: A folder for weights that have to be converted to safetensors.
        progress: A function that is told how downloads are going.
        architecture: The name of the model whose weights the file `source` holds.

    Raises:
        ModelError: The checkpoint cannot be found or read, or is of a kind that is not exported.
    """
    if architecture:
        return _convert_weights(Path(source), architecture, scratch)
    if Path(source).is_file():
        raise ModelError(f"{source} holds only weights. Name their model with --architecture.")
    if Path(source).is_dir():
        checkpoint = _read_config(Path(source), source)
        if missing := [name for name in checkpoint.files if not Path(source, name).is_file()]:
            raise ModelError(f"{source} has no {missing[0]}. Save the checkpoint with one.")
        return checkpoint
    if source == "alexnet":
        from tgir_export.classifiers import download_alexnet

        return _convert_weights(download_alexnet(scratch), source, scratch)

    repository, commit = _repository(source)
    folder = download(repository, commit, CONFIG, progress).parent
    checkpoint = replace(_read_config(folder, source), repository=repository, commit=folder.name)
    for name in checkpoint.files:
        download(repository, checkpoint.commit, name, progress)
    return checkpoint


def _repository(source: str) -> tuple[str, str | None]:
    """Return the Hugging Face repository of a model's name, and its commit if tgir pins one."""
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
    _, repository = known
    if repository is None:
        raise ModelError(f"timm publishes no {source}. Export a file with --architecture.")
    return repository, None


def _read_config(folder: Path, source: str) -> Checkpoint:
    """Tell from a folder's config.json what kind of checkpoint it holds."""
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


def _convert_weights(file: Path, architecture: str, scratch: Path) -> Checkpoint:
    """Load a classifier's file of weights, and save it in `scratch` as float32 safetensors."""
    from tgir_export.classifiers import known_classifier, load_classifier

    if not file.is_file():
        raise ModelError(f"{file} is not a file. --architecture goes with a file of weights.")
    if (known := known_classifier(architecture)) is None:
        raise ModelError(f"There is no architecture {architecture!r}. Use alexnet or a timm name.")
    classifier, _ = known
    save_model(load_classifier(classifier, file).float(), str(scratch / WEIGHTS))
    return Checkpoint(scratch, classifier)
