"""Calibrates tgir/search/orientation.json: `python -m tgir_export.orientation FOLDER...`.

The shipped figures come from public-domain photographs of the Farm Security Administration.
"""

import json
import random
import sys
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image, ImageOps

import tgir
from tgir.arrays import Floats, unit_length
from tgir.models.library import ModelLibrary
from tgir.runtimes import Network, select_runtime
from tgir.search.orientation import CALIBRATION

LAYERS = {"dinov2-base": "class_token", "siglip2-base-patch16-256": "embedding"}
VIEWS_PER_FOLDER, RIDGE = 200, 0.5


def views(folder: str, rng: random.Random) -> Iterator[Image.Image]:
    """Whole or cropped, and as they are, grey or sepia."""
    records = list(tgir.read_collection(folder))
    rng.shuffle(records)
    for number in range(VIEWS_PER_FOLDER):
        scan = tgir.read_picture(records[number % len(records)].image)
        image = Image.fromarray(scan.within(tgir.ops.find_frame(scan.pixels))[0].squeeze())
        side = rng.choice([1, rng.uniform(0.35, 0.8)])
        (x, y), (width, height) = (rng.uniform(0, 1 - side) for _ in "xy"), image.size
        image = image.crop((x * width, y * height, (x + side) * width, (y + side) * height))
        grey = image.convert("L")
        yield rng.choice([image, image, grey, ImageOps.colorize(grey, "#28190a", "#faebc8")])


def calibrate(folders: Sequence[str]) -> None:
    """Ridge regression from the joined layers to "is sideways" and "is a negative"."""
    rng, runtime = random.Random(0), select_runtime("cpu")
    networks = {Network(ModelLibrary().model(name), runtime): at for name, at in LAYERS.items()}

    def described(image: Image.Image) -> Floats:
        ways = image, image.rotate(rng.choice([90, 270]), expand=True), ImageOps.invert(image)
        pictures = [tgir.read_picture(way) for way in ways]
        batches = {n: np.stack([p.on_canvas(n.canvas) for p in pictures]) for n in networks}
        layers = (n.run("image", pixels=batch)[networks[n]] for n, batch in batches.items())
        return np.hstack(list(map(unit_length, layers)))

    rows = np.vstack([described(view) for folder in folders for view in views(folder, rng)])
    labels, centred = np.tile(np.eye(3)[:, 1:], (len(rows) // 3, 1)), rows - rows.mean(0)
    gram = centred.T @ centred + RIDGE * np.eye(rows.shape[1])
    slopes = np.linalg.solve(gram, centred.T @ labels)
    pieces = zip(networks.items(), np.split(slopes.round(3), len(networks)), strict=True)
    content = {
        "offsets": (labels.mean(0) - rows.mean(0) @ slopes).round(3).tolist(),
        "slopes": {f"{n.model.card.revision} {at}": own.tolist() for (n, at), own in pieces},
    }
    CALIBRATION.write_text(json.dumps(content, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    calibrate(sys.argv[1:])
