import numpy as np
import pytest
from PIL import Image, ImageOps

import tgir
from support.pictures import photo

WAYS = {
    "smaller": (lambda image: image.reduce(2), lambda x, y: (x / 2, y / 2)),
    "mirrored": (ImageOps.mirror, lambda x, y: (600 - x, y)),
    "negative": (ImageOps.invert, lambda x, y: (x, y)),
    "turned": (lambda image: image.transpose(Image.Transpose.ROTATE_90), lambda x, y: (y, 600 - x)),
}


def test_a_copy_is_laid_on_its_source_and_a_stranger_is_not(empty):
    source = photo("coffee.png")
    empty.add([tgir.Record("source", source), tgir.Record("stranger", photo("brick.png"))])
    empty.add(tgir.Record(name, alter(source)) for name, (alter, _) in WAYS.items())
    for name, (_, moved) in WAYS.items():
        for point in ((100, 50), (500, 300)):
            forth, back = empty.align("source", name), empty.align(name, "source")
            assert np.reshape(forth, (2, 3)) @ [*point, 1] == pytest.approx(moved(*point), abs=6)
            assert np.reshape(back, (2, 3)) @ [*moved(*point), 1] == pytest.approx(point, abs=6)
    assert empty.align("source", "stranger") is None
    with pytest.raises(tgir.InputError, match="gone"):
        empty.align("source", "gone")
