"""Fits the linear probe that tells whether a picture is sideways, upside down or a negative.

Run it as `python -m tgir_export.orientation FOLDER...`. Folders of upright, positive photographs go
in, and ridge regression on their descriptors gives tgir/describe/orientation.json. The shipped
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
from tgir.describe.orientation import CALIBRATION
from tgir.models.library import ModelLibrary
from tgir.runtimes import Network, select_runtime

LAYERS = {"dinov2-base": "class_token", "siglip2-base-patch16-256": "embedding"}
VIEWS_PER_FOLDER = 200
# For each of the `Ratings`, the forms of a view that it must rate 1, those that it must rate 0, and
# the ridge penalty. Forms 0 to 3 are quarter turns, and 4 is the negative. Telling sideways from
# upside down is left out, as learning that costs accuracy in telling either from upright.
CONTRASTS = ([1, 3], [0, 4], 2.0), ([2], [0, 4], 2.0), ([4], [0, 1, 3], 0.5)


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
        """Return a row for each of the picture's four quarter turns, and one for its negative."""
        turned = [image.rotate(90 * quarters, expand=True) for quarters in range(4)]
        pictures = [tgir.read_picture(each) for each in (*turned, ImageOps.invert(image))]
        descriptors = []
        for network, layer in layer_of.items():
            pixels = np.stack([picture.on_canvas(network.canvas) for picture in pictures])
            descriptors.append(unit_length(network.run("image", pixels=pixels)[layer]))
        return np.hstack(descriptors)

    rows = np.stack([described(view) for folder in folders for view in views(folder, rng)])
    save(rows, [f"{network.model.card.revision} {layer}" for network, layer in layer_of.items()])


def fitted(yes: Floats, no: Floats, ridge: float) -> tuple[Floats, float]:
    """Fit slopes and an offset by ridge regression, scaled so that the two means rate 1 and 0."""
    rows = np.vstack([yes, no]).astype(np.float64)
    centred = rows - rows.mean(0)
    gram = centred.T @ centred + ridge * np.eye(rows.shape[1])
    slopes = np.linalg.solve(gram, centred[: len(yes)].sum(0))
    slopes /= (yes.mean(0) - no.mean(0)) @ slopes
    return slopes, float(-no.mean(0) @ slopes)


def save(rows: Floats, layers: Sequence[str]) -> None:
    """Fit each rating on descriptors shaped (views, 5, width), and write the probe's file."""
    width = rows.shape[-1]
    fits = [
        fitted(rows[:, yes].reshape(-1, width), rows[:, no].reshape(-1, width), ridge)
        for yes, no, ridge in CONTRASTS
    ]
    pieces = np.split(np.column_stack([slopes for slopes, _ in fits]).round(3), len(layers))
    content = {
        "offsets": [round(offset, 3) for _, offset in fits],
        "slopes": {layer: piece.tolist() for layer, piece in zip(layers, pieces, strict=True)},
    }
    CALIBRATION.write_text(json.dumps(content, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    calibrate(sys.argv[1:])
