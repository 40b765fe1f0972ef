import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from support.pictures import PHOTOS, photo
from tgir import ops
from tgir.pictures.boxes import WHOLE, overlap


def find_frame(image):
    return ops.find_frame(np.atleast_3d(image))


def mounted(picture, colour, angle=0):
    """On a board with a ruler, a colour chart and a label. Also gives the picture's box."""
    width, height = picture.width + 230, picture.height + 250
    board = Image.new("RGB", (width, height), colour)
    draw = ImageDraw.Draw(board)
    draw.rectangle((width - 70, 20, width - 30, height - 20), "#d8c040")
    for at, patch in enumerate(["red", "green", "blue", "white", "black"] * 2):
        draw.rectangle((100 + at * 40, 25, 140 + at * 40, 70), patch)
    draw.text((120, height - 80), "Plate 1200/5", "#b02020", font_size=40)
    askew = picture.convert("RGBA").rotate(angle, Image.Resampling.BICUBIC, expand=True)
    corner = 100 - (askew.width - picture.width) // 2, 110 - (askew.height - picture.height) // 2
    board.paste(askew, corner, askew)
    return board, np.divide((100, 110, width - 130, height - 140), (width, height) * 2)


@pytest.mark.parametrize("name", ["chelsea.png", "coffee.png", "coins.png", "brick.png"])
@pytest.mark.parametrize(("colour", "angle"), [("black", 0), ("#f2ead8", 2), ("#305070", -3)])
def test_the_picture_is_found_among_rulers_and_charts(name, colour, angle):
    scan, box = mounted(photo(name), colour, angle)
    assert overlap(find_frame(scan), box) > 0.95 - abs(angle) / 25  # less the wedges


def test_a_film_border_inside_a_mount():
    picture = photo("chelsea.png")
    scan = ImageOps.expand(ImageOps.expand(picture, 30, "black"), 50, "white")
    box = np.divide((80, 80, scan.width - 80, scan.height - 80), scan.size * 2)
    assert overlap(find_frame(scan), box) > 0.94


def test_a_turned_negative_has_the_same_frame():
    scan, _ = mounted(photo("coffee.png"), "black", 1)
    x0, y0, x1, y1 = find_frame(scan)
    other = find_frame(ImageOps.invert(scan.transpose(Image.Transpose.ROTATE_90)))
    assert other == pytest.approx((y0, 1 - x1, y1, 1 - x0), abs=0.01)


def under_a_blank_sky():
    scene = Image.new("RGB", (451, 420), "white")
    scene.paste(photo("chelsea.png"), (0, 120))
    return scene


def on_a_dark_background():
    scene, cup = Image.new("RGB", (600, 400)), Image.new("L", (600, 400))
    ImageDraw.Draw(cup).ellipse((120, 60, 470, 350), 255)
    scene.paste(photo("coffee.png"), mask=cup)
    return scene


@pytest.mark.parametrize(
    "picture",
    [
        *map(photo, [*PHOTOS, "hubble_deep_field.jpg", "moon.png"]),
        under_a_blank_sky(),
        on_a_dark_background(),
        Image.new("RGB", (300, 200), "grey"),
        Image.new("RGB", (1, 1)),
        photo("brick.png").resize((4000, 40)),
    ],
)
def test_a_borderless_picture_is_left_alone(picture):
    assert find_frame(picture) == WHOLE


@pytest.mark.parametrize(
    ("name", "step", "least", "most"),
    [
        ("fsa_negatives", 1, 0.9, 1),
        ("fsa_colour", 10, 0.85, 1),
        ("mylius", 1, 0.6, 1),
        ("holidays", 4, 0, 0.02),
    ],
)
def test_real_borders_are_cut_and_real_pictures_kept(shared, name, step, least, most):
    paths = sorted((shared / name / "images").glob("*.jpg"))[::step]
    areas = np.array([overlap(find_frame(Image.open(p).convert("RGB")), WHOLE) for p in paths])
    assert least <= np.mean(areas < 1) <= most
    assert np.mean(areas < 0.5) <= 0.02


def test_an_oval_print_is_cut_to_its_box():
    mount, oval = Image.new("RGB", (600, 400), "#e8d8c0"), Image.new("L", (600, 400))
    ImageDraw.Draw(oval).ellipse((50, 30, 550, 370), 255)
    mount.paste(photo("coffee.png"), mask=oval)
    assert overlap(find_frame(mount), np.divide((50, 30, 550, 370), (600, 400) * 2)) > 0.95
    assert ops.find_frame(np.asarray(mount), version=1) == WHOLE


@pytest.mark.parametrize(
    ("name", "box"),
    [
        ("C11974", (0.08, 0.05, 0.92, 0.92)),  # oval
        ("Ph22383", (0.1, 0.08, 0.92, 0.93)),
        ("C22599", (0.04, 0.02, 0.97, 0.93)),  # of its mount's colour
        ("Ph19741,14", (0.03, 0.02, 0.97, 0.98)),  # a doorway in a pale wall
    ],
)
def test_hard_mounts(shared, name, box):
    assert overlap(find_frame(Image.open(shared / f"mylius/images/{name}_001.jpg")), box) > 0.93
