import numpy as np
import pytest
from PIL import Image

import tgir
from support.albums import compose
from support.pictures import PHOTOS, photo
from tgir.pictures.boxes import overlap

FOUR = ["chelsea.png", "coffee.png", "rocket.jpg", "camera.png"]


def assert_found(page, boxes, least=0.8):
    found = tgir.find_prints(page)
    assert len(found) == len(boxes)
    assert all(overlap(ours, true) >= least for ours, true in zip(found, boxes, strict=True))


@pytest.mark.parametrize("style", ["plain", "askew", "oval", "touching"])
def test_nearly_all_prints_are_found(style):
    rng, found = np.random.default_rng(0), []
    for _ in range(8):
        page, boxes = compose([photo(name) for name in FOUR], rng, style)
        ours = tgir.find_prints(page)
        found += [any(overlap(box, true) >= 0.6 for box in ours) for true in boxes]
    assert np.mean(found) >= 0.85


@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("scale", [0.3, 1, 3])
def test_boxes_are_in_the_scans_pixels_and_in_reading_order(mode, scale, tmp_path):
    page, boxes = compose([photo(name) for name in FOUR], np.random.default_rng(3), "plain")
    size = [round(scale * side) for side in page.size]
    page.convert(mode).resize(size).save(tmp_path / "page.jpg")
    assert_found(tmp_path / "page.jpg", [tuple(scale * edge for edge in box) for box in boxes])


def test_a_page_on_a_scanners_bed():
    page, boxes = compose([photo(name) for name in FOUR], np.random.default_rng(3), "plain")
    bed = Image.new("RGB", (page.width + 400, page.height + 400), (10, 30, 90))
    bed.paste(page, (200, 200))
    assert_found(bed, [tuple(edge + 200 for edge in box) for box in boxes])


def test_a_contact_sheet():
    sheet, boxes = Image.new("L", (1280, 900), 12), []
    for at in range(16):
        left, top = 30 + 310 * (at % 4), 30 + 215 * (at // 4)
        frame = photo(FOUR[at * 3 % 4]).convert("L").rotate(90 * (at // 4)).resize((290, 195))
        sheet.paste(frame.point(lambda tone: 50 + 0.8 * tone), (left, top))
        boxes.append((left, top, left + 290, top + 195))
    assert_found(sheet, boxes)


def test_the_halves_of_a_stereo_card():
    card, view = Image.new("RGB", (900, 440), "#d9a441"), photo("astronaut.png").resize((400, 400))
    card.paste(view.crop((0, 0, 390, 400)), (60, 20))
    card.paste(view.crop((8, 0, 398, 400)), (450, 20))
    assert_found(card, [(60, 20, 450, 420), (450, 20, 840, 420)], least=0.7)


@pytest.mark.parametrize("name", PHOTOS)
def test_one_photograph_gives_one_box_even_on_a_mount(name):
    assert len(tgir.find_prints(photo(name))) == 1
    for seed in range(4):
        assert len(tgir.find_prints(compose([photo(name)], np.random.default_rng(seed))[0])) == 1
