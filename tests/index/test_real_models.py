"""The default preset as shipped, on real photographs."""

import numpy as np
import pytest
from PIL import ImageOps

import tgir
from support.forms import GREY, LOSSLESS, LOSSY
from support.pictures import PHOTOS, photo, side_by_side
from tgir import Record
from tgir.evaluate.alterations import ALTERATIONS
from tgir.pictures.boxes import overlap

pytestmark = pytest.mark.usefixtures("remembered_networks")


@pytest.fixture(scope="module")
def gallery(tmp_path_factory):
    """Without captions, so that only the pictures can answer."""
    with tgir.Index.create(tmp_path_factory.mktemp("real")) as index:
        index.add(Record(name, photo(name)) for name in [*PHOTOS, "grass.png", "text.png"])
        yield index


@pytest.mark.parametrize(
    ("text", "name"),
    [("a cat", "chelsea.png"), ("old money", "coins.png"), ("eine Tasse Kaffee", "coffee.png")],
)
def test_words_find_uncaptioned_pictures(gallery, text, name):
    assert gallery.search(text=text)[0].id == name


def test_a_grey_bordered_crop_finds_its_original(gallery):
    copy = ImageOps.expand(photo("rocket.jpg").crop((90, 20, 560, 400)).convert("L"), 30)
    assert gallery.search(image=copy)[0].id == "rocket.jpg"


@pytest.mark.parametrize(("name", "penalty"), [("negative", 0.05), ("sideways", 0)])
def test_an_altered_copy_is_nearly_as_like_as_a_plain_one(gallery, name, penalty):
    original = photo("camera.png")
    (hit,) = gallery.search(image=ALTERATIONS[name](original), k=1, rerank=False)
    assert (hit.id, hit.score) == ("camera.png", pytest.approx(1 - penalty, abs=0.01))


def test_a_small_thing_is_found_and_placed_in_a_mounted_scan(tmp_path):
    helmet = (280, 340, 500, 510)
    scans = {name: ImageOps.expand(photo(name), 120, "white") for name in PHOTOS}
    with tgir.Index.create(tmp_path) as index:
        index.add(
            Record(name, scans[name]) for name in ("camera.png", "astronaut.png", "coins.png")
        )
        for query in (
            {"image": photo("astronaut.png"), "box": helmet},
            {"image": photo("astronaut.png").crop(helmet).rotate(90, expand=True)},
        ):
            hit = index.search(**query)[0]
            assert hit.id == "astronaut.png"
            assert overlap(hit.box, [edge + 120 for edge in helmet]) > 0.6


@pytest.mark.parametrize(
    "subjects",
    [
        {"the cat": "chelsea.png", "a cup of coffee": "coffee.png"},
        {"a rocket": "rocket.jpg", "a man with a camera": "camera.png"},
    ],
)
def test_two_phrases_each_bring_their_own_subject_forward(gallery, subjects):
    both = side_by_side(*map(photo, subjects.values()))
    found = {phrase: gallery.search(image=both, text=phrase)[0].id for phrase in subjects}
    assert found == subjects


def test_the_picture_still_counts_beside_the_phrase(gallery):
    for name in ("astronaut.png", "camera.png"):
        both = side_by_side(photo("brick.png"), photo(name))
        assert gallery.search(image=both, text="a person")[0].id == name


def test_a_caption_moves_the_descriptor_towards_its_subject(gallery, tmp_path):
    both = side_by_side(photo("chelsea.png"), photo("coffee.png"))
    long = "Photographic negative, acetate, from the deposit of 1961. " * 8 + "A tabby cat."
    captions = {
        "none": None,
        "cat": "A cat",
        "cup": "A cup of coffee",
        "long": long,
        "cut": long[:-12],
        "wrong": "A steam locomotive crossing a viaduct",
        "number": "LC-USF33-016137, 1938",
    }
    with tgir.Index.create(tmp_path) as index:
        index.add(Record(name, both, caption) for name, caption in captions.items())
        towards_cat = gallery.descriptor("chelsea.png") - gallery.descriptor("coffee.png")
        lean = {name: index.descriptor(name) @ towards_cat for name in captions}
    assert lean["cat"] > lean["none"] > lean["cup"]
    assert lean["long"] > lean["none"]
    for ungrounded in ("cut", "wrong", "number"):
        assert lean[ungrounded] == pytest.approx(lean["none"], abs=1e-4)


def test_a_name_in_a_caption_and_the_picture_both_count(tmp_path):
    records = [
        Record("named", photo("brick.png"), "Gloucester, Massachusetts"),
        Record("says cat", photo("grass.png"), "Lawn where the cat was last seen"),
        Record("shows cat", photo("chelsea.png")),
        Record("both", photo("chelsea.png"), "The cat"),
        Record("neither", photo("rocket.jpg"), "The launch"),
    ]
    with tgir.Index.create(tmp_path) as index:
        index.add(records)
        assert index.search(text="gloucester")[0].id == "named"
        first, *next_two = (hit.id for hit in index.search(text="cat", k=3))
    assert (first, set(next_two)) == ("both", {"says cat", "shows cat"})


def test_the_default_stores_under_8_kb_an_image_beside_its_patches_and_regions(gallery):
    patches = 16 * 16 * 48 + 60 * 60
    regions = 32 * (768 // 4 + 2) + 768 * 2 + 16 * 16
    assert 0 < gallery.info().vector_bytes_per_image - patches - regions <= 8000
    assert np.linalg.norm(gallery.descriptor("coins.png")) == pytest.approx(1)


def test_the_localiser_finds_the_nurse_and_her_patient(shared):
    image = shared / "fsa_negatives" / "images" / "LC-USE6-D-009289.jpg"
    nurse, arm = tgir.Localiser.load().locate_many(image, ["nurse", "a bandaged arm"])
    for heatmap, (x0, y0, x1, y1) in ((nurse, (150, 80, 420, 490)), (arm, (120, 470, 500, 570))):
        assert x0 < heatmap.peak[0] < x1
        assert y0 < heatmap.peak[1] < y1


def test_the_form_of_a_file_does_not_matter(gallery, tmp_path, capsys):
    image = photo("astronaut.png").resize((1301, 1201))  # large enough to be decoded small
    colour, grey = np.asarray(image), np.asarray(image.convert("L"))
    forms = ["tiff", "tiff 12 in 16", "png 16", "jp2", "jp2 12 in 16", "webp"]
    with tgir.Index.create(tmp_path / "forms") as index:
        index.add(Record(form, LOSSLESS[form](colour)) for form in forms)
        index.add(Record(form, GREY[form](grey)) for form in ("grey tiff", "grey jp2 12"))
        pairs = [*(("tiff", form) for form in forms[1:]), ("grey tiff", "grey jp2 12")]
        cosines = {b: float(index.descriptor(a) @ index.descriptor(b)) for a, b in pairs}
    with capsys.disabled():
        print("\n", cosines)
    assert min(cosines.values()) >= 0.98
    small = np.asarray(photo("astronaut.png"))
    for form in ("jpeg cmyk", "tiff lab", "png palette", "jp2 lossy", "webp lossy"):
        assert gallery.search(image=LOSSY[form](small), k=1)[0].id == "astronaut.png"


def test_blank_pages_and_slivers_are_nobodys_neighbours(gallery, tmp_path):
    rng, shading = np.random.default_rng(0), np.linspace(-8, 8, 640)[:, None]
    paper, other = (rng.normal((235, 225, 200), 4, (2, 480, 640, 3)) + shading).astype(np.uint8)
    blanks = {
        "white": np.full((480, 640), 255, np.uint8),
        "black": np.zeros((480, 640), np.uint8),
        "paper": paper,
        "mounted": np.pad(other, ((30, 30), (30, 30), (0, 0))),
        "dot": np.zeros((1, 1), np.uint8),
        "sliver": rng.integers(0, 256, (1, 3000), np.uint8),
    }
    gallery.backup(tmp_path / "blanks")
    index, real = tgir.Index.open(tmp_path / "blanks"), len(gallery)
    index.add(Record(name, pixels, "Verso" * (name == "paper")) for name, pixels in blanks.items())
    for query in ({"text": "an elephant"}, {"text": "snow"}, {"image": photo("moon.png")}):
        hits = index.search(**query, k=99)
        assert {hit.id for hit in hits[real:]} == blanks.keys()
        assert sorted(scores := [hit.score for hit in hits], reverse=True) == scores
    assert index.search(text="verso")[0].id == "paper"
    for name, pixels in blanks.items():
        hits = index.search(id=name) + index.search(image=pixels, text="a cat")
        assert np.isfinite([hit.score for hit in hits]).all()
    assert index.search(id="white")[0].id in blanks
    assert index.duplicates() == []


def test_no_query_waits_for_the_tokeniser_after_load(gallery, monkeypatch):
    with tgir.Index.open(gallery.path) as index:
        index.load()
        monkeypatch.setattr("tgir.localise.tokenising._loaded", lambda _: pytest.fail("it loaded"))
        assert index.search(text="a sleepy cat")[0].id == "chelsea.png"
