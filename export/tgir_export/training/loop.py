"""Trains the detectors by stochastic gradient descent with momentum, and can resume exactly.

Cached feature maps and their captions' nouns go in. The detectors come out with the weights that
had the lowest loss on a held-out share of the pictures.
"""

import copy
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tgir.errors import InputError, explain
from tgir.progress import Progress, ProgressCallback
from tgir_export.training.detectors import Detectors
from tgir_export.training.features import FeatureCache
from tgir_export.training.settings import Training

MOMENTUM = 0.9
EPOCHS_PER_EVALUATION = 10
HELD_OUT_SHARE, MOST_HELD_OUT = 0.05, 2000
FROZEN_CONVOLUTIONS = 4
# A batch goes through in pieces. A VGG16 that learns keeps over 100 MB for each picture, and
# frozen maps are quickest while they stay in the CPU's cache.
TUNED_PICTURES_PER_PASS = 16
FEATURES_PER_PASS = 1 << 20


class DivergedError(InputError):
    """A training run whose loss has become NaN or infinite."""


@dataclass(frozen=True)
class Example:
    """A training picture: its key in the feature cache, and the numbers of its caption's nouns."""

    key: str
    nouns: Sequence[int]


class Trainer:
    """Fits detectors to cached feature maps, and fine-tunes their backbone if it is given one.

    The backbone stays in evaluation mode, so that batch normalisation keeps its statistics.
    """

    def __init__(
        self,
        detectors: Detectors,
        backbone: nn.Module | None,
        cache: FeatureCache,
        settings: Training,
        device: torch.device,
    ) -> None:
        self._detectors, self._backbone, self._cache = detectors, backbone, cache
        self._settings, self._device = settings, device
        modules = [detectors, backbone] if backbone else [detectors]
        self._model = nn.ModuleList(modules).to(device).eval()
        if backbone:
            _freeze_first_convolutions(backbone)
        learning = [weight for weight in self._model.parameters() if weight.requires_grad]
        self._optimiser = torch.optim.SGD(learning, settings.rate, MOMENTUM)

    def fit(
        self, examples: Sequence[Example], checkpoint: Path, run: str, progress: ProgressCallback
    ) -> dict[int, float]:
        """Train for all remaining epochs, and leave the best weights in the modules, on the CPU.

        Args:
            examples: All the pictures. A share of them is held out.
            checkpoint: The file that is saved after each epoch, and resumed from if it exists.
            run: A hash of the settings and the data. The checkpoint of another run is refused.
            progress: A function that is told of each batch.

        Returns:
            The held-out loss, for each epoch in which it was measured.
        """
        settings = self._settings
        order = np.random.default_rng(settings.seed).permutation(len(examples))
        held = min(MOST_HELD_OUT, math.ceil(HELD_OUT_SHARE * len(examples)))
        held_out, seen = ([examples[at] for at in part] for part in np.split(order, [held]))
        state = self._resume(checkpoint, run)
        batches = math.ceil(len(seen) / settings.batch)
        for epoch in range(state["epoch"] + 1, settings.epochs + 1):
            rng = np.random.default_rng([settings.seed, epoch])
            shuffled = [seen[at] for at in rng.permutation(len(seen))]
            for at in range(batches):
                batch = shuffled[at * settings.batch :][: settings.batch]
                self._step(batch, [e.nouns[rng.integers(len(e.nouns))] for e in batch], epoch)
                done = (epoch - 1) * batches + at + 1
                progress(Progress("Training", done, settings.epochs * batches, "batches"))
            if epoch % EPOCHS_PER_EVALUATION == 0 or epoch == settings.epochs:
                loss = state["losses"][epoch] = self._held_out_loss(held_out, epoch)
                if loss <= min(state["losses"].values()):
                    state["best"] = copy.deepcopy(self._model.state_dict())
            self._save(checkpoint, state | {"epoch": epoch})
        self._model.load_state_dict(state["best"])
        self._model.cpu()
        return dict(state["losses"])

    def _step(self, batch: Sequence[Example], nouns: Sequence[int], epoch: int) -> None:
        """Take one step of gradient descent, towards one target noun for each picture."""
        self._optimiser.zero_grad()
        step = self._pictures_per_pass(batch[0], epoch)
        for start in range(0, len(batch), step):
            piece, wanted = batch[start : start + step], torch.tensor(nouns[start : start + step])
            loss = self._loss(piece, wanted, epoch) * (len(piece) / len(batch))
            torch.autograd.backward(loss)
        self._optimiser.step()

    def _held_out_loss(self, examples: Sequence[Example], epoch: int) -> float:
        """Return the mean loss over all of each picture's nouns, so that no draw sways it."""
        total, nouns, step = 0.0, self._detectors.nouns, self._pictures_per_pass(examples[0], epoch)
        with torch.no_grad():
            for start in range(0, len(examples), step):
                piece = examples[start : start + step]
                shares = [np.bincount(e.nouns, minlength=nouns) / len(e.nouns) for e in piece]
                wanted = torch.tensor(np.array(shares), dtype=torch.float32)
                total += len(piece) * float(self._loss(piece, wanted, epoch))
        return total / len(examples)

    def _loss(self, examples: Sequence[Example], nouns: Tensor, epoch: int) -> Tensor:
        keys = [example.key for example in examples]
        if self._backbone and self._is_tuning(epoch):
            pixels = torch.from_numpy(self._cache.pixels(keys)).to(self._device)
            (features,) = self._backbone(pixels)
        else:
            features = torch.from_numpy(self._cache.maps(keys)).to(self._device).float()
        loss = self._detectors.loss(features, nouns.to(self._device))
        if not loss.isfinite():
            raise DivergedError(
                f"Training diverged in epoch {epoch}. Use a --rate under {self._settings.rate}."
            )
        return loss

    def _pictures_per_pass(self, example: Example, epoch: int) -> int:
        """Return how many of a batch's pictures go through the model at once."""
        if self._is_tuning(epoch):
            return TUNED_PICTURES_PER_PASS
        if self._device.type == "cuda":
            return self._settings.batch
        return max(1, FEATURES_PER_PASS // self._cache.maps([example.key]).size)

    def _is_tuning(self, epoch: int) -> bool:
        return epoch >= (self._settings.fine_tune_from or math.inf)

    def _resume(self, checkpoint: Path, run: str) -> dict[str, Any]:
        """Restore the model and optimiser from any checkpoint, and return the run's progress."""
        if not checkpoint.exists():
            return {"run": run, "epoch": 0, "losses": {}, "best": None}
        try:
            state: dict[str, Any] = torch.load(checkpoint, "cpu", weights_only=True)
        except Exception as error:  # The errors of zip, pickle and torch share no other base.
            raise InputError(
                f"Cannot read {checkpoint}: {explain(error)} Delete it to start again."
            ) from error
        if state["run"] != run:
            raise InputError(
                f"{checkpoint} is from other settings, pictures or captions. Repeat those to "
                "resume, or delete it to start again."
            )
        self._model.load_state_dict(state.pop("model"))
        self._optimiser.load_state_dict(state.pop("optimiser"))
        return state

    def _save(self, checkpoint: Path, state: dict[str, Any]) -> None:
        """Replace the checkpoint atomically, with the run's progress, model and optimiser."""
        now = {"model": self._model.state_dict(), "optimiser": self._optimiser.state_dict()}
        with (draft := checkpoint.with_suffix(".draft")).open("wb") as file:
            torch.save(state | now, file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(checkpoint)


def _freeze_first_convolutions(backbone: nn.Module) -> None:
    """Freeze the first `FROZEN_CONVOLUTIONS` convolutions, with their batch normalisations."""
    convolutions = 0
    for module in backbone.modules():
        convolutions += isinstance(module, nn.Conv2d)
        if convolutions > FROZEN_CONVOLUTIONS:
            return
        if isinstance(module, nn.Conv2d | nn.BatchNorm2d):
            module.requires_grad_(False)
