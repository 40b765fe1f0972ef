"""Fits the linear probe that tells whether a query picture is sideways or a negative.

Run it as `python -m tgir_export.orientation FOLDER...`. Folders of upright, positive photographs go
in, and ridge regression on their descriptors gives tgir/search/orientation.json. The shipped
figures come from public-domain photographs of the Farm Security Administration.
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
    """Yield random views of a folder's pictures: whole or cropped, and unchanged, grey or sepia."""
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
    """Fit the probe on views of the folders' pictures, and overwrite tgir's own file of it."""
    rng, runtime = random.Random(0), select_runtime("cpu")
    layer_of = {Network(ModelLibrary().model(name), runtime): LAYERS[name] for name in LAYERS}

    def described(image: Image.Image) -> Floats:
        """Return a row each for the picture upright, sideways and as a negative."""
        sideways = image.rotate(rng.choice([90, 270]), expand=True)
        pictures = [tgir.read_picture(each) for each in (image, sideways, ImageOps.invert(image))]
        descriptors = []
        for network, layer in layer_of.items():
            pixels = np.stack([picture.on_canvas(network.canvas) for picture in pictures])
            descriptors.append(unit_length(network.run("image", pixels=pixels)[layer]))
        return np.hstack(descriptors)

    rows = np.vstack([described(view) for folder in folders for view in views(folder, rng)])
    labels, centred = np.tile(np.eye(3)[:, 1:], (len(rows) // 3, 1)), rows - rows.mean(0)
    gram = centred.T @ centred + RIDGE * np.eye(rows.shape[1])
    slopes = np.linalg.solve(gram, centred.T @ labels)
    names = [f"{network.model.card.revision} {layer}" for network, layer in layer_of.items()]
    pieces = np.split(slopes.round(3), len(names))
    content = {
        "offsets": (labels.mean(0) - rows.mean(0) @ slopes).round(3).tolist(),
        "slopes": {name: piece.tolist() for name, piece in zip(names, pieces, strict=True)},
    }
    CALIBRATION.write_text(json.dumps(content, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    calibrate(sys.argv[1:])
