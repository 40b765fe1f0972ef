"""Indexing as one would write it in PyTorch: a DataLoader, batches, and fused attention."""

import io
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn.functional import normalize
from torch.utils.data import DataLoader, Dataset

import tgir
from tgir.models.card import TOKENIZER
from tgir.pictures.boxes import WHOLE, Box, inside
from tgir.progress import silent
from tgir.settings import usable_cores
from tgir_export.checkpoint import fetch_checkpoint

CONTEXT, VGG16_SIDE = 64, 224


class _Pictures(Dataset[Any]):
    """A data set that gives each record's cropped pixels at all of `sides`, and its caption."""

    def __init__(
        self, records: Sequence[tgir.Record], frames: Mapping[str, Box], sides: Sequence[int]
    ) -> None:
        self._records, self._frames, self._sides = records, frames, sides

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, at: int) -> tuple[list[Tensor], str]:
        record = self._records[at]
        source = io.BytesIO(record.image) if isinstance(record.image, bytes) else str(record.image)
        image = Image.open(source).convert("RGB")
        image = image.crop(inside(self._frames.get(record.id, WHOLE), (0, 0, *image.size)))
        pixels = [torch.from_numpy(np.array(image.resize((side, side)))) for side in self._sides]
        return pixels, record.caption or ""


class TorchIndexer:
    """The baseline that runs tgir's built-in models in PyTorch.

    It does less than tgir: it is given each picture's frame, by record id, makes no regions and
    stores nothing.
    """

    def __init__(
        self,
        models: Sequence[str],
        records: Sequence[tgir.Record],
        frames: Mapping[str, Box],
        device: str,
    ) -> None:
        torch.set_num_threads(usable_cores())
        self._device, self._networks, sides = device, list[dict[str, nn.Module]](), []
        for name in models:
            with tempfile.TemporaryDirectory() as scratch:
                checkpoint = fetch_checkpoint(name, Path(scratch), silent)
            architecture = checkpoint.architecture(None)
            modules = {str(kind): spec.module for kind, spec in architecture.graphs.items()}
            for module in modules.values():
                module.eval().to(device)
                for part in module.modules():
                    if hasattr(part, "config"):
                        part.config._attn_implementation = "sdpa"  # type: ignore[union-attr]
            if "text" in modules:
                self._tokenizer = Tokenizer.from_file(str(checkpoint.folder / TOKENIZER))
                self._tokenizer.enable_truncation(CONTEXT)
                self._tokenizer.enable_padding(length=CONTEXT)
            self._networks.append(modules)
            sides.append(architecture.size)
        self._loader = _loader(_Pictures(records, frames, sides), device)

    @torch.inference_mode()
    def descriptors(self) -> Tensor:
        """Return each record's whole-picture embeddings side by side, shaped (records, dimensions).

        The pooled tokens and the captions' embeddings are timed too, but are not returned.
        """
        rows = []
        for batches, captions in self._loader:
            parts = []
            for modules, pixels in zip(self._networks, batches, strict=True):
                whole, tokens = modules["image"](pixels.to(self._device))
                parts.append(normalize(whole))
                if "text" in modules:
                    tokens.relu().pow(3).mean((1, 2)).pow(1 / 3).cpu()
                    self._embed(modules["text"], captions)
            rows.append(torch.cat(parts, 1).cpu())
        return torch.cat(rows)

    def _embed(self, text: nn.Module, captions: Sequence[str]) -> None:
        """Put the captions that are not empty through the text network."""
        if worded := [caption.lower() for caption in captions if caption]:
            ids = [each.ids for each in self._tokenizer.encode_batch(worded)]
            text(torch.tensor(ids, device=self._device)).cpu()


class Vgg16Indexer:
    """The classic baseline, which sum-pools the last feature map of VGG16.

    The weights are random, which changes no timing.
    """

    def __init__(self, records: Sequence[tgir.Record], device: str) -> None:
        from torchvision import models

        torch.set_num_threads(usable_cores())
        features = models.vgg16().features.eval()
        self._features = features.to(device, memory_format=torch.channels_last)
        self._device, self._loader = device, _loader(_Pictures(records, {}, [VGG16_SIDE]), device)

    @torch.inference_mode()
    def descriptors(self) -> Tensor:
        """Return each record's unit-length descriptor, shaped (records, 512)."""
        batches = (pixels.to(self._device).permute(0, 3, 1, 2) for (pixels,), _ in self._loader)
        return torch.cat([normalize(self._features(x / 255).sum((2, 3))).cpu() for x in batches])


def _loader(pictures: _Pictures, device: str) -> DataLoader[Any]:
    on_cpu = device == "cpu"
    workers = max(1, usable_cores() // 4) if on_cpu else usable_cores()
    # Workers are spawned, since forking is unsafe beside tgir's threads. They start in the warm-up.
    return DataLoader(
        pictures,
        8 if on_cpu else 64,
        num_workers=workers,
        persistent_workers=True,
        pin_memory=not on_cpu,
        multiprocessing_context="spawn",
    )
