import numpy as np
import pytest
from PIL import Image, ImageDraw

from support.pictures import PHOTOS, photo
from tgir import ops
from tgir.pictures import blanks
from tgir.pictures.images import read_picture


def is_blank(picture):
    (means,) = ops.resize(picture.pixels, [(blanks.SIDE, blanks.SIDE, ops.Filter.BOX)])
    return blanks.is_blank(means, picture.size)


@pytest.mark.parametrize("name", PHOTOS)
def test_a_faded_photograph_is_not_blank(name):
    assert not is_blank(read_picture(np.asarray(photo(name)) // 12 + np.uint8(220)))


def test_dust_is_no_mark_but_a_note_is():
    draw = ImageDraw.Draw(page := Image.new("L", (640, 480), 230))
    draw.circle((200, 300), 2, fill=0)
    assert is_blank(read_picture(page))
    draw.text((300, 100), "Harbour, 1938", fill=120, font_size=16)
    assert not is_blank(read_picture(page))
