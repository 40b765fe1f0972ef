"""The papers' presets as shipped, on real photographs."""

import json

import numpy as np
import pytest
from PIL import Image

import tgir
from support.pictures import PHOTOS, photo
from tgir.pictures.boxes import overlap


def test_spatial_search_finds_a_small_thing_and_says_where(command, tmp_path):
    (tmp_path / "scans").mkdir()
    wall = photo("brick.png").resize((1000, 750))
    wall.paste(photo("chelsea.png").resize((400, 300)), (600, 225))
    pictures = {name: photo(name) for name in PHOTOS if name != "chelsea.png"} | {"wall.png": wall}
    for name, picture in pictures.items():
        picture.save(tmp_path / "scans" / name)
    photo("chelsea.png").convert("L").save(tmp_path / "cat.png")
    path = tmp_path / "x.tgir"
    assert command("index", tmp_path / "scans", path, "--preset", "vgg16-medium").status == 0

    first, *_ = json.loads(command("search", path, "--image", tmp_path / "cat.png", "--json").out)
    assert first["id"] == "wall.png"
    assert overlap(first["box"], (600, 225, 1000, 525)) > 0.6
    table = command("search", path, "--id", "coins.png", "--sheet", tmp_path / "sheet.png").out
    assert table.split()[:5] == ["#", "score", "match", "id", "box"]
    assert Image.open(tmp_path / "sheet.png").width > 500


@pytest.mark.parametrize(("preset", "size"), [("vgg16-small", 128), ("vgg16-tiny", 32)])
def test_codes_have_their_size_and_find_an_altered_copy(command, archive, tmp_path, preset, size):
    path = tmp_path / "x.tgir"
    assert command("index", archive.images, path, "--preset", preset).status == 0
    assert json.loads(command("info", path, "--json").out)["bytes_per_image"] == size
    codes = np.load(next(path.glob("derived/tiers/*/codes.npy")))
    assert (codes.shape, codes.dtype) == ((len(PHOTOS), size), np.uint8)
    copy = photo("coffee.png").crop((50, 20, 560, 380)).convert("L")
    assert tgir.Index.open(path).search(image=copy)[0].id == "coffee.png"
