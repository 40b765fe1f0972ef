"""One training run, from captioned pictures to a model folder."""

import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock, Timeout
from torch import nn

from tgir.errors import DeviceError, InputError
from tgir.index import Failure
from tgir.models.card import CARD, WEIGHTS
from tgir.models.library import Model, ModelLibrary
from tgir.pictures.canvas import Canvas
from tgir.progress import ProgressCallback, silent
from tgir.runtimes import Network, Networks, select_runtime
from tgir.runtimes.cuda_device import CudaDevice
from tgir.sources.record import Record
from tgir_export.training.detectors import Detectors
from tgir_export.training.features import FeatureCache
from tgir_export.training.loop import DivergedError, Example, Trainer
from tgir_export.training.output import write_localiser
from tgir_export.training.settings import Training
from tgir_export.training.words import load_english, read_words

UNFINISHED = "unfinished"
SAMPLE_PICTURES, SAMPLE_CELLS = 512, 64


@dataclass(frozen=True)
class Trained:
    """The outcome of a training run.

    Attributes:
        images: How many pictures were used, with those that were held out.
        nouns: How many nouns the localiser knows.
        best_epoch: The epoch whose weights were kept, as its held-out loss was the lowest.
        held_out_loss: The loss on the held-out pictures, for each epoch in which it was measured.
        failed: The pictures that could not be read, each with the reason.
    """

    images: int
    nouns: int
    best_epoch: int
    held_out_loss: dict[int, float]
    failed: list[Failure]


def train_localiser(
    records: Iterable[Record],
    out: Path,
    settings: Training | None = None,
    *,
    word_vectors: Path | None = None,
    cache: Path | None = None,
    device: str = "auto",
    models: Path | None = None,
    progress: ProgressCallback = silent,
) -> Trained:
    """Train a localiser on pictures and their English captions, and write it as a model folder.

    If a run with the same data and settings stopped in `out`, this resumes it.

    Args:
        records: The pictures, each given as a file's path. Those whose captions have no noun of the
            vocabulary are passed over.
        out: The folder to write. It must be new or empty, or hold an unfinished run.
        settings: The backbone, the detectors and the schedule. By default, `Training()`.
        word_vectors: A GloVe or word2vec file, by which other words find their nearest noun. By
            default, vectors are learnt on the captions.
        cache: A folder that keeps the feature maps for other runs. By default, they are kept in
            `out` until the end.
        device: Where to train: "auto", "cpu", "cuda" or "cuda:N".
        models: A folder of models. With one, nothing is downloaded.
        progress: A function that is told how each stage is going.

    Returns:
        The counts of pictures and nouns, the held-out losses, and the unreadable pictures.

    Raises:
        InputError: `out` is in use, the settings do not fit the backbone, there are too few nouns
            or pictures, or training diverged.
        ModelError: The backbone or NLTK's data cannot be found.
        DeviceError: The device cannot be used, by tgir or by PyTorch.
    """
    settings, out = settings or Training(), Path(out)
    _require_unfinished(out)
    library = ModelLibrary(models, progress)
    network = _frozen_backbone(library, settings, device)
    (layer,), processor = network.layers, _torch_device(network)
    captioned = [record for record in records if (record.caption or "").strip()]
    if other := next((r for r in captioned if not isinstance(r.image, str | os.PathLike)), None):
        raise InputError(f"Training reads pictures from files. Give {other.id!r} as a path.")
    captions = [record.caption or "" for record in captioned]
    english = load_english(may_download=library.folder is None)
    words = read_words(captions, english, settings, word_vectors, progress)
    usable = [(r, nouns) for r, nouns in zip(captioned, words.nouns_of, strict=True) if nouns]

    with _working_in(out) as work:
        is_tuning = settings.fine_tune_from is not None
        folder, checkpoint = Path(cache or work / "features"), work / "checkpoint.pt"
        features = FeatureCache(folder, network, layer, with_pixels=is_tuning)
        keys = features.fill([record for record, _ in usable], progress)
        failed = [key for key in keys if isinstance(key, Failure)]
        pairs = zip(keys, usable, strict=True)
        examples = [Example(key, nouns) for key, (_, nouns) in pairs if isinstance(key, str)]
        if len(examples) < 2:
            cause = f" {failed[0].reason}" if failed else ""
            raise InputError(f"Fewer than two pictures can be trained on.{cause} Add more.")

        detectors = _new_detectors(features, examples, len(words.vocabulary.nouns), settings)
        tuned = _tunable(network.model, layer) if is_tuning else None
        run = hashlib.sha256(repr((settings, examples)).encode()).hexdigest()
        trainer = Trainer(detectors, tuned, features, settings, processor)
        try:
            losses = trainer.fit(examples, checkpoint, run, progress)
        except DivergedError:
            # Without the checkpoint, a run at another rate can reuse this folder's feature maps.
            checkpoint.unlink(missing_ok=True)
            raise

        best = min(reversed(losses), key=losses.__getitem__)
        outcome = {"images": len(examples), "best_epoch": best, "held_out_loss": losses}
        write_localiser(out, detectors, tuned, network, words, settings.model_dump() | outcome)
    return Trained(
        len(examples), nouns=detectors.nouns, best_epoch=best, held_out_loss=losses, failed=failed
    )


def _require_unfinished(out: Path) -> None:
    """Raise InputError unless `out` is new or empty, or holds a run that can be resumed."""
    is_resumable = (out / UNFINISHED).is_dir()
    if not is_resumable and out.exists() and (not out.is_dir() or any(out.iterdir())):
        held = "a finished model" if (out / CARD).is_file() else "other files"
        raise InputError(f"{out} already holds {held}. Name a new or empty folder.")


@contextmanager
def _working_in(out: Path) -> Iterator[Path]:
    """Lock and yield the run's working folder in `out`, and delete it if the block succeeds."""
    (work := out / UNFINISHED).mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(work / "lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another run is training into {out}. Name another folder.") from None
    with lock:
        yield work
        shutil.rmtree(work)


def _frozen_backbone(library: ModelLibrary, settings: Training, device: str) -> Network:
    """Check the settings against the backbone, and set it up to compute the one chosen layer."""
    name = settings.backbone
    model = library.model(str(Path(name).absolute()) if "/" in name else name)
    maps = [layer for layer, shape in model.card.layers.items() if len(shape) == 3]
    layer, size = settings.layer or next(reversed(maps), None), settings.size or model.card.size
    if layer not in maps:
        raise InputError(f"The feature maps of {name} are: {', '.join(maps) or 'none'}. Use one.")
    if fault := model.unfit_for(layer, size):
        raise InputError(f"Cannot train at {size} px: {fault}.")
    if settings.fine_tune_from and not model.card.classifier:
        raise InputError(f"Only timm's models and AlexNet can be fine-tuned. Leave {name} frozen.")
    network = Networks(select_runtime(device)).get(model, name, layer, Canvas(size))
    side = int(network.graph("image").signature().outputs[layer].axes[1])
    if max(settings.kernels) >= side:
        raise InputError(
            f"{layer} is {side} cells across, so a kernel of {max(settings.kernels)} could point "
            "nowhere. Use smaller --kernels, an earlier --layer or a larger --size."
        )
    return network


def _torch_device(network: Network) -> torch.device:
    """Return the PyTorch device that is the same processor as the network's."""
    if not isinstance(network.device, CudaDevice):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise DeviceError("This PyTorch cannot use the GPU. Install its CUDA build, or use 'cpu'.")
    return torch.device("cuda", network.device.gpu.index)


def _new_detectors(
    features: FeatureCache, examples: Sequence[Example], nouns: int, settings: Training
) -> Detectors:
    """Make untrained detectors, whose scaling is fitted to a random sample of cached cells."""
    rng, cells = np.random.default_rng(settings.seed), []
    for at in rng.permutation(len(examples))[:SAMPLE_PICTURES]:
        one = features.maps([examples[at].key])
        cells.append(rng.permutation(one.reshape(-1, one.shape[-1]))[:SAMPLE_CELLS])
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        return Detectors(torch.from_numpy(np.concatenate(cells)).float(), nouns, settings)


def _tunable(model: Model, layer: str) -> nn.Module:
    """Load the backbone into PyTorch, as a module that gives `layer` and has no head."""
    from tgir_export.classifiers import ClassifierImage, load_classifier  # It loads timm, slowly.

    classifier = model.card.classifier
    assert classifier
    tunable = ClassifierImage(load_classifier(classifier, model.file(WEIGHTS)), classifier, [layer])
    tunable.drop_head()
    return tunable
