import numpy as np
import pytest
from PIL import Image

import tgir
from support.pictures import encoded, photo
from tgir.pictures.canvas import Canvas
from tgir.pictures.images import read_picture


def difference(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()


def test_every_kind_of_source_gives_the_same_pixels(tmp_path):
    image = photo("coffee.png")
    image.save(tmp_path / "a.png")
    array = np.asarray(image)
    paths = [tmp_path / "a.png", str(tmp_path / "a.png")]
    for source in (*paths, encoded(image), image, array, array / 255, array * np.uint16(257)):
        picture = read_picture(source)
        assert picture.size == image.size
        assert difference(picture.image, image) == 0


@pytest.mark.parametrize("format", ["TIFF", "PNG"])
@pytest.mark.parametrize("white", [4095, 65535])
def test_deep_grey_is_scaled_not_clipped(format, white):
    grey = photo("camera.png").convert("L")
    deep = Image.fromarray((np.asarray(grey) / 255 * white).round().astype(np.uint16))
    assert difference(read_picture(encoded(deep, format)).image, grey.convert("RGB")) == 0


def test_transparency_lies_on_white():
    clear = Image.new("RGBA", (2, 2), (0, 0, 0, 0))
    assert read_picture(encoded(clear)).image.getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize("format", ["JPEG", "TIFF", "PNG", "WEBP"])
@pytest.mark.parametrize(("tag", "undo"), [(2, 0), (3, 3), (4, 1), (5, 5), (6, 2), (7, 6), (8, 4)])
def test_orientation_is_applied_once(format, tag, undo):
    upright = photo("coffee.png")
    exif = Image.Exif()
    exif[274] = tag
    stored = encoded(upright.transpose(Image.Transpose(undo)), format, exif=exif)
    picture = read_picture(stored, enough=32)
    assert picture.size == upright.size
    assert (
        difference(picture.on_canvas(Canvas(32)), read_picture(upright).on_canvas(Canvas(32))) < 4
    )


def test_a_box_is_in_full_size_pixels_though_decoded_small():
    image = photo("astronaut.png")
    small = read_picture(encoded(image, "JPEG"), enough=64)
    assert small.image.size == (128, 128)
    box = (128, 32, 320, 224)
    assert (
        difference(
            small.crop(box).on_canvas(Canvas(16)),
            read_picture(image.crop(box)).on_canvas(Canvas(16)),
        )
        < 4
    )


@pytest.mark.parametrize(
    "box", [(0, 0, 11, 5), (-1, 0, 5, 5), (5, 5, 5, 6), (0, 0, np.nan, 5), (1, 2, 3), 7]
)
def test_bad_boxes_are_refused(box):
    with pytest.raises(tgir.InputError, match="box"):
        read_picture(np.zeros((10, 10), np.uint8)).crop(box)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (b"", "empty"),
        (b"<html>404</html>", "not a readable"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not a readable"),
        (encoded(photo("coffee.png"), "JPEG")[:4000], "truncated"),
        ("nowhere.jpg", "No such file"),
        (np.zeros((3, 8, 8)), "shaped"),
        (np.full((8, 8), np.nan), "NaN"),
        (42, "not int"),
    ],
    ids=range(8),
)
def test_bad_pictures_give_their_reason(source, reason):
    with pytest.raises(tgir.ImageError, match=reason):
        read_picture(source)


def test_real_files_of_every_format(shared):
    kinds = shared / "formats" / "kinds"
    pictures = {r.id: read_picture(r.image, page=r.page) for r in tgir.read_collection(kinds)}
    hopper = pictures["hopper.png"].on_canvas(Canvas(32))
    for name in ("hopper.Lab.tif", "hopper.gif", "hopper_bigtiff.tif", "hopper_orientation_6.webp"):
        assert difference(pictures[name].on_canvas(Canvas(32)), hopper) < 8, name
    assert pictures["12bit.cropped.tif"].image == pictures["12in16bit.tif"].image
    assert {"multipage.tiff", "multipage.tiff#2", "multipage.tiff#3"} <= pictures.keys()
    assert "tiff_strip_planar_raw_with_overviews.tif#2" not in pictures
