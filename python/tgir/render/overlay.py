"""Draws a heatmap over its picture."""

import numpy as np
from PIL import Image, ImageDraw

from tgir.localise.heatmap import Heatmap, resized
from tgir.pictures.images import ImageSource, read_picture

LONGEST_SIDE = 1600
GLOW = (255, 150, 0)


def overlay(image: ImageSource, heatmap: Heatmap) -> Image.Image:
    """Draw a picture dimmed where its heatmap is cold, and glowing where it is hot.

    Args:
        image: The picture, as a path, bytes, an array or a PIL image.
        heatmap: A heatmap that covers the whole picture. A ring marks its peak.

    Returns:
        An RGB image of at most 1,600 pixels on its longer side.

    Raises:
        ImageError: The picture cannot be read.
    """
    picture = read_picture(image, enough=LONGEST_SIDE // 2).image.copy()
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    heat = resized(heatmap.grid, picture.size)[..., None]
    lit = np.asarray(picture) * (0.45 + 0.55 * heat)
    tint = 0.5 * heat**3
    result = Image.fromarray((lit * (1 - tint) + np.array(GLOW) * tint).astype(np.uint8))

    scale = picture.width / heatmap.size[0]
    peak = (heatmap.peak[0] * scale, heatmap.peak[1] * scale)
    radius = max(6, max(picture.size) // 50)
    draw = ImageDraw.Draw(result)
    draw.circle(peak, radius + 1, outline="black", width=radius // 4 + 2)
    draw.circle(peak, radius, outline="white", width=radius // 4)
    return result
