"""Album pages that are composed from real photographs, with the true box of each print."""

import numpy as np
from PIL import Image, ImageDraw, ImageOps

CARDS = [(24, 22, 22), (70, 66, 62), (128, 128, 128), (236, 230, 214), (250, 250, 250)]
CARDS += [(104, 134, 98), (170, 138, 100)]


def card(size, rng):
    """Make a plain or textured card that is unevenly lit."""
    width, height = size
    coarse = rng.normal(size=(height // 4, width // 4)).astype(np.float32)
    grain = np.asarray(Image.fromarray(coarse).resize(size)) + rng.normal(size=(height, width))
    down, across = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    light = 1 + rng.uniform(-0.05, 0.05) * across - rng.uniform(0, 0.05) * (down**2 + across**2)
    colour = np.array(CARDS[rng.integers(len(CARDS))])
    pixels = colour * light[..., None] + rng.choice([0.5, 2, 5]) * grain[..., None]
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def compose(photographs, rng, style=None):
    """Paste pictures on a card, in a style that is "plain", "askew", "oval" or "touching".

    Returns the page, and a box for each picture. By default the style is drawn at random.
    """
    style = style or rng.choice(["plain", "askew", "oval", "touching"])
    columns = min(len(photographs), 2 if len(photographs) <= 4 else 3)
    rows, (across, down), margin = -(-len(photographs) // columns), (520, 470), 40
    page = card((columns * across + 2 * margin, rows * down + 2 * margin), rng)
    pen, boxes, has_borders = ImageDraw.Draw(page), [], rng.random() < 0.3
    ink = "white" if page.convert("L").getpixel((9, 9)) < 110 else "black"
    for at, photograph in enumerate(photographs):
        side = int(rng.uniform(330, 400))
        picture = ImageOps.contain(photograph.convert("RGB"), (side + 40, side))
        if has_borders and style != "oval":
            picture = ImageOps.expand(picture, 8, (240, 238, 230))
        shape = Image.new("L", picture.size, 255)
        if style == "oval" and at % 2 == 0:
            shape = Image.new("L", picture.size)
            ImageDraw.Draw(shape).ellipse((0, 0, *picture.size), 255)
        angle = rng.uniform(-10, 10) if style == "askew" else 0
        picture, shape = (
            each.rotate(angle, Image.Resampling.BICUBIC, expand=True) for each in (picture, shape)
        )
        left = margin + at % columns * across + rng.integers(max(1, across - picture.width))
        top = margin + at // columns * down + rng.integers(max(1, down - 25 - picture.height))
        if style == "touching" and at % columns:
            left = boxes[-1][2]
        page.paste(picture, (int(left), int(top)), shape)
        boxes.append(tuple(map(int, (left, top, left + picture.width, top + picture.height))))
        pen.text((left + 30, boxes[-1][3] + 4), "Summer 1931", ink, font_size=18)
    return page, boxes
