"""The frozen backbone's feature maps, computed once and kept on disk."""

import hashlib
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from tgir.arrays import Array, Pixels, mapped
from tgir.errors import ImageError, explain
from tgir.index import Failure
from tgir.models.download import sha256_of
from tgir.pictures.images import read_picture
from tgir.progress import Progress, ProgressCallback
from tgir.runtimes import Network
from tgir.settings import usable_cores
from tgir.sources.record import Record

LARGEST_HALF = np.finfo(np.float16).max


class FeatureCache:
    """A folder with one layer's feature map for each picture, and its pixels if they are wanted.

    A file's key is a hash of all that decides its content, so any runs can share a folder. The
    pixels are needed only for fine-tuning.
    """

    def __init__(self, folder: Path, network: Network, layer: str, with_pixels: bool) -> None:
        self._folder, self._network, self._layer = folder, network, layer
        self._kinds = ("map", "pixels") if with_pixels else ("map",)

    def fill(self, records: Sequence[Record], progress: ProgressCallback) -> list[str | Failure]:
        """Run the backbone on each picture that is not cached yet, and store its feature map.

        Returns:
            For each record, its key in the cache, or a failure that says why it cannot be read.
        """
        self._folder.mkdir(parents=True, exist_ok=True)
        step = self._network.device.batch_of(self._network.canvas.side)
        outcomes: list[str | Failure] = []
        with ThreadPoolExecutor(usable_cores(), "tgir-decode") as decoders:
            # The next batch is decoded while the network runs on this one.
            running = decoders.map(self._read, records[:step])
            for start in range(step, len(records) + step, step):
                read = list(running)
                running = decoders.map(self._read, records[start : start + step])
                self._describe({str(key): pixels for key, pixels in read if pixels is not None})
                outcomes += [outcome for outcome, _ in read]
                progress(Progress("Caching feature maps", len(outcomes), len(records)))
        return outcomes

    def maps(self, keys: Sequence[str]) -> Array:
        """Load the feature maps with these keys, as float16 (pictures, H, W, channels)."""
        return np.stack([np.load(self._path(key, "map")) for key in keys])

    def pixels(self, keys: Sequence[str]) -> Pixels:
        """Load the network's inputs with these keys, as uint8 (pictures, side, side, 3)."""
        return np.stack([np.load(self._path(key, "pixels")) for key in keys])

    def _read(self, record: Record) -> tuple[str | Failure, Pixels | None]:
        """Return a record's key or failure, and its pixels if the cache still needs them."""
        canvas, card = self._network.canvas, self._network.model.card
        try:
            content = sha256_of(Path(str(record.image)))
            facts = content, record.page, card.revision, card.classifier, self._layer, canvas.side
            key = hashlib.sha256(repr(facts).encode()).hexdigest()
            if all(self._is_whole(self._path(key, kind)) for kind in self._kinds):
                return key, None
            picture = read_picture(record.image, page=record.page, enough=canvas.side)
        except OSError as error:
            return Failure(record.id, f"Cannot read {record.image!s}: {explain(error)}."), None
        except ImageError as error:
            return Failure(record.id, str(error)), None
        return key, picture.on_canvas(canvas)

    def _describe(self, pictures: dict[str, Pixels]) -> None:
        """Run the backbone on pictures, and save each result under its picture's key."""
        if not pictures:
            return
        maps = self._network.run("image", pixels=np.stack([*pictures.values()]))[self._layer]
        for (key, pixels), one in zip(pictures.items(), maps, strict=True):
            # The detectors begin with a ReLU, so nothing below 0 is lost.
            arrays = {"map": one.clip(0, LARGEST_HALF).astype(np.float16), "pixels": pixels}
            for kind in self._kinds:
                np.save(draft := self._folder / f"{uuid.uuid4().hex}.draft.npy", arrays[kind])
                draft.replace(self._path(key, kind))

    def _path(self, key: str, kind: str) -> Path:
        return self._folder / f"{key}.{kind}.npy"

    @staticmethod
    def _is_whole(path: Path) -> bool:
        try:
            mapped(path)
        except (OSError, ValueError, EOFError):  # A power cut may leave a short file.
            return False
        return True
