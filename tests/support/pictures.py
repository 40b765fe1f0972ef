"""Pictures for tests that must also run without the shared data."""

import io
from importlib import resources

import numpy as np
from PIL import Image

PHOTOS = {
    "astronaut.png": ("An astronaut", 1999),
    "brick.png": ("", 1938),
    "camera.png": ("A man at the camera", 1938),
    "chelsea.png": ("The cat", 2011),
    "coffee.png": ("A cup of coffee", 2011),
    "coins.png": ("Coins", 1938),
    "rocket.jpg": ("Rocket launch", 2015),
}


def photo(name):
    """One of scikit-image's CC0 or public-domain photographs."""
    return Image.open(resources.files("skimage") / "data" / name).convert("RGB")


def noise(seed):
    return np.random.default_rng(seed).integers(0, 256, (6, 6, 3), np.uint8)


def encoded(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def side_by_side(left, right, side=320):
    both = Image.new("RGB", (2 * side, side))
    both.paste(left.resize((side, side)), (0, 0))
    both.paste(right.resize((side, side)), (side, 0))
    return both
