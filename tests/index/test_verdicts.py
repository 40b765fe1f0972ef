"""Verdicts, captions and frames, with the real networks on real photographs."""

import json
import random
from dataclasses import replace

import pytest
from PIL import Image, ImageOps

import tgir
from support.pictures import PHOTOS, photo
from tgir.evaluate.alterations import on_a_wall, resaved
from tgir.search import parameters
from tgir.search.verdicts import MATCHES

pytestmark = pytest.mark.usefixtures("remembered_networks")

ASTRONAUT = "astronaut.png"


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    for name in PHOTOS:
        photo(name).save(folder / name)
    ImageOps.mirror(photo("coffee.png")).convert("L").save(folder / "reprint.png")
    with tgir.Index.create(folder / "x.tgir", device="cpu") as index:
        index.add(tgir.Record(n, folder / n, c, {"year": y}) for n, (c, y) in PHOTOS.items())
        index.add([tgir.Record("reprint.png", folder / "reprint.png", "", {"year": 1999})])
        yield index


@pytest.mark.parametrize(
    ("alter", "matches"),
    [
        (lambda image: image.rotate(90, expand=True), {"copy"}),
        (lambda image: ImageOps.invert(image.convert("L")), {"copy"}),
        (lambda image: image.crop((100, 20, 400, 300)), {"copy"}),
        (lambda image: on_a_wall(image, random.Random(0)), {"copy", "same"}),
    ],
)
def test_only_the_source_of_a_copy_is_sure(real, alter, matches):
    first, *others = real.search(image=resaved(alter(photo(ASTRONAUT))))
    assert (first.id, first.match in matches, first.why[-1]) == (ASTRONAUT, True, ".")
    assert {hit.match for hit in others} <= {"likely", "weak"}
    assert not any(hit.box for hit in others)


def test_an_upright_scene_takes_one_pass_of_each_network(tmp_path, runs):
    real = tgir.Index.create(tmp_path / "x")
    real.add([tgir.Record("a", photo("camera.png"))])
    runs.clear()
    real.search(image=photo("camera.png"))
    assert runs["image"] == 2
    real.search(image=photo("camera.png").rotate(90))
    assert runs["image"] == 2 + 4 * 2


def test_a_reprint_is_a_copy_by_id(real):
    assert [(h.id, h.match) for h in real.search(id="coffee.png", at_least="same")] == [
        ("reprint.png", "copy")
    ]


@pytest.mark.parametrize(
    "query",
    [{"id": "coffee.png"}, {"id": ASTRONAUT, "box": (100, 20, 400, 300)}, {"text": "a cup"}],
)
@pytest.mark.parametrize("short_list", [100, 3])
def test_no_filter_or_k_changes_a_hit(real, query, short_list):
    real = tgir.Index.open(real.path, ranking={"cells.short_list": short_list})
    hits = real.search(**query, k=100)
    hits = [replace(hit, score=pytest.approx(hit.score, abs=1e-5)) for hit in hits]
    assert real.search(**query, k=2) == hits[:2]
    for year in {hit.metadata["year"] for hit in hits}:
        passing = [hit for hit in hits if hit.metadata["year"] == year]
        assert real.search(**query, where={"year": year}) == passing
    for at, least in enumerate(MATCHES):
        sure = [hit for hit in hits if hit.match in MATCHES[: at + 1]]
        assert real.search(**query, at_least=least, k=100) == sure


def test_words_are_named_likely_or_weak(real):
    def first(text, **options):
        return next(((hit.id, hit.match) for hit in real.search(text=text, **options)), None)

    assert first("coins") == first("coins", using="catalogue") == ("coins.png", "named")
    assert first("coins", using="picture") == ("coins.png", "likely")
    assert first("a kitten") == ("chelsea.png", "likely")
    assert first("a kitten", using="catalogue", at_least="likely") is None
    for absent in ("a herd of elephants", "asdfgh"):
        assert first(absent, at_least="likely") is None


def test_locate_says_when_the_thing_is_not_there(real):
    assert real.locate("a cup", id="coffee.png").found
    assert not real.locate("an elephant", id="coffee.png").found


def test_do_we_hold_this_print(real, tmp_path, command):
    photo(ASTRONAUT).convert("L").resize((300, 300)).save(tmp_path / "held.jpg")
    photo("hubble_deep_field.jpg").save(tmp_path / "new.jpg")
    (tmp_path / "torn.jpg").write_bytes(b"\xff\xd8\xff")
    held = real.holds(tmp_path / "held.jpg")
    assert (held.answer, [hit.id for hit in held.hits]) == ("held", [ASTRONAUT])
    result = command("duplicates", real.path, "--image", tmp_path, "--json")
    answers = {row["image"]: row["answer"] for row in json.loads(result.out)}
    assert answers == {"held.jpg": "held", "new.jpg": "no", "torn.jpg": "unreadable"}
    assert result.status == 3
    assert ASTRONAUT in command("duplicates", real.path, "--image", tmp_path / "held.jpg").out


def test_stained_and_doubtful_reprints(shared, tmp_path):
    names = (
        "tulsa/images/42",
        "tulsa/images/69",
        "mylius/images/C02763_001",
        "mylius/images/C27048_001",
    )
    with tgir.Index.create(tmp_path / "x") as index:
        index.add(tgir.Record(name, shared / f"{name}.jpg") for name in names)
        sure, doubtful = index.duplicates(possible=True)
        assert index.duplicates() == [sure]
    assert ({member.id for member in sure}, sure[1].kind) == (set(names[:2]), "copy")
    assert ({member.id for member in doubtful}, doubtful[1].kind) == (set(names[2:]), "possible")


@pytest.mark.parametrize(
    "query", [{"using": "words"}, {"at_least": "sure"}, {"using": "catalogue", "box": (0, 0, 9, 9)}]
)
def test_a_wrong_argument_is_named(index, query):
    with pytest.raises(tgir.InputError, match=r"using|at_least|catalogue"):
        index.search(id="coins.png", **query)


def scenes(captions):
    """Three crops of each of many scenes."""
    for at, caption in enumerate(captions):
        scene = Image.frombytes("RGB", (5, 4), random.Random(at // 3).randbytes(60)).resize(
            (90, 70)
        )
        yield tgir.Record(str(at), scene.crop((at % 3, 0, 85 + at % 3, 70)), caption)


@pytest.mark.parametrize("kind", ["true", "shuffled"])
def test_a_few_good_captions_count_among_many_pictures_without(empty, monkeypatch, kind):
    monkeypatch.setattr(parameters, "RELIABILITY_SAMPLE", 40)
    monkeypatch.setattr(parameters, "PRIOR_RELIABILITY", 0)
    captions = [f"View of place{at // 3}" for at in range(45)]
    random.Random(0).shuffle(captions if kind == "shuffled" else [])
    empty.add(scenes(captions + [""] * 255))
    both, alone = (
        {h.id: h.score for h in empty.search(id="0", k=300, using=u)} for u in (None, "picture")
    )
    gain = max(both[name] - alone[name] for name in both)
    assert gain > 1.5 if kind == "true" else gain < 0.05


@pytest.mark.parametrize("kind", ["true", "shuffled", "boilerplate"])
def test_captions_count_as_far_as_the_collection_bears_them_out(empty, kind):
    captions = [f"View of place{at // 3}" for at in range(300)]
    random.Random(0).shuffle(captions if kind == "shuffled" else [])
    empty.add(scenes(["Town archive, negative"] * 300 if kind == "boilerplate" else captions))
    both, alone = (
        {h.id: h.score for h in empty.search(id="0", k=300, using=u)} for u in (None, "picture")
    )
    gain = max(both[name] - alone[name] for name in both)
    assert gain > 1.5 if kind == "true" else gain < 0.05
    if kind == "true":
        named = empty.search(id="0", using="catalogue", at_least="named")
        assert {hit.id for hit in named} == {"1", "2"}


def test_a_hidden_caption_guides_nobody(empty):
    empty.add(
        tgir.Record(r.id, r.image, r.caption, {"access": "closed" if r.id == "1" else "open"})
        for r in scenes(["Secret mill", "Secret mill", "Barn", "Church", "Quay", "Dock"])
    )
    assert [hit.id for hit in empty.search(id="0", using="catalogue")] == ["1"]
    view = empty.restricted({"access": "open"})
    assert view.search(id="0", using="catalogue") == []
    assert view.search(id="0") == view.search(id="0", using="picture")


def test_a_record_may_state_its_frame(empty, tmp_path):
    ImageOps.expand(photo("chelsea.png"), 60, "black").save(scan := tmp_path / "scan.png")
    stated = (100, 80, 300, 240)
    empty.add([tgir.Record("found", scan), tgir.Record("stated", scan, frame=stated)])
    empty.add([tgir.Record("cut", Image.open(scan).crop(stated), frame=(0, 0, 200, 160))])
    assert empty.get("found").frame == pytest.approx((60, 60, 511, 360), abs=5)
    ours, cut, whole = map(empty.descriptor, ("stated", "cut", "found"))
    assert ours @ cut > max(0.95, whole @ cut)

    assert empty.add([tgir.Record("stated", scan)]).unchanged == 1
    empty.update("stated", caption="A cat")
    assert empty.get("stated").frame == pytest.approx(stated, abs=0.02)
    with pytest.raises(tgir.ImageError, match="frame"):
        empty.update("stated", frame=(0, 0, 5000, 10))
    empty.update("stated", frame=())
    assert empty.get("stated").frame == empty.get("found").frame
