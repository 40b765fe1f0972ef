import io
import shutil
import threading
from dataclasses import asdict

import fsspec
import numpy as np
import pytest
from PIL import Image

import tgir
from support.forms import LOSSLESS
from support.pictures import PHOTOS, encoded, noise, photo
from tgir.render import hits_csv
from tgir.server import thumbnails
from tgir.server.records import NO_SUCH_RECORD

ON_THE_CARD = "size", "date", "creator", "link"


def as_hits(response):
    assert response.status == 200, response.json
    return [
        {name: value for name, value in hit.items() if name not in ON_THE_CARD}
        | {"box": hit["box"] and tuple(hit["box"]), "alterations": tuple(hit["alterations"])}
        for hit in response.json["hits"]
    ]


@pytest.mark.parametrize(
    ("asked", "meant"),
    [
        ({"text": 'cat "NEAR(*', "k": 3}, {"k": 3}),
        ({"id": "coins.png", "rerank": "false"}, {"rerank": False}),
        ({"id": "coins.png", "box": "10, 20,100,90.5"}, {"box": (10, 20, 100, 90.5)}),
        ({"id": "coins.png", "text": "cup"}, {}),
        ({"text": "cup", "where": ["Year=1938", "year=2015"]}, {"where": {"year": [1938, 2015]}}),
        ({"where": ["year=1900..2011", "year!=1999"]}, {"where": {"year": [1938, 2011]}}),
        ({"text": "cup", "where": "year~01"}, {"where": {"year": tgir.Contains("01")}}),
        ({"like": ["coins.png", "brick.png"], "unlike": ["rocket.jpg"], "without": "cat"}, {}),
        ({"text": "a", "start": 2, "k": 3, "sort": "-year"}, {}),
        ({"text": "astronuat"}, {}),
        ({"text": "astronuat", "correct": "false"}, {"correct": False}),
    ],
)
def test_a_search_answers_as_the_library_does(api, index, asked, meant):
    assert as_hits(api("search", **asked)) == list(map(asdict, index.search(**asked | meant)))


@pytest.mark.parametrize("more", [{}, {"text": "cup"}])
def test_an_upload_is_searched_for(api, index, more):
    content = LOSSLESS["tiff 12 in 16"](np.asarray(photo("coffee.png")))
    expected = list(map(asdict, index.search(image=content, **more)))
    assert as_hits(api("search", content, **more)) == expected
    preview = api("preview", content)
    assert preview.headers["picture-size"] == "600,400"
    assert Image.open(io.BytesIO(preview.content)).format == "JPEG"


def test_locate_is_what_the_search_looks_at(api, index, archive, monkeypatch):
    content, box = (archive.images / "coffee.png").read_bytes(), (100, 50, 300, 150)
    found = api("locate", id="coffee.png", text="cup", box="100,50,300,150").json
    assert found == api("locate", content, text="cup", box="100,50,300,150").json
    heatmap = index._parts.indexer.describer().localiser.locate(
        Image.open(io.BytesIO(content)).crop(box), "cup"
    )
    assert (found["size"], found["area"]) == ([300, 200], list(box))
    assert found["peak"] == pytest.approx(np.add(heatmap.peak, box[:2]), abs=1)
    np.testing.assert_allclose(found["grid"], heatmap.grid, atol=1e-3)
    assert found["focus"] == pytest.approx(np.add(heatmap.region(0.5), box[:2] * 2))


def test_browsing(api, index):
    index.update("brick.png", metadata={"year": 1938, "Place": ["Old Town", "Ulm"]})
    page = api("records", where="year=1938", start=1, count=1).json
    assert (page["total"], [record["id"] for record in page["records"]]) == (3, ["camera.png"])
    assert [record["id"] for record in api("records").json["records"]] == sorted(PHOTOS)
    assert api("record", id="coins.png").json == {
        "id": "coins.png",
        "frame": [0, 0, 192, 152],
        "prints": [[0, 0, 192, 152]],
        "caption": "Coins",
        "metadata": {"year": "1938"},
        "date": "1938",
        "creator": "",
        "link": None,
        "links": [],
        "entries": [
            {"name": "year", "label": "year", "heading": "Year", "kind": "date"}
            | {"is_facet": True, "terms": ["1938"]}
        ],
        "lettering": [],
        "size": [192, 152],
    }
    assert api("collection").json["fields"] == ["place", "year"]
    assert api("values", field="year", count=2).json == [
        {"value": "1938", "count": 3},
        {"value": "2011", "count": 2},
    ]
    assert api("values", field="place", containing="TOWN").json == [
        {"value": "Old Town", "count": 1}
    ]


def test_a_record_is_read_once_and_kept_to_its_filter(api, monkeypatch):
    assert api("record", id="coins.png", where="year=1938").status == 200
    refused = [api("record", id="coins.png", where="year=2011"), api("record", id="nothing")]
    assert {(each.status, each.json["error"]) for each in refused} == {(404, NO_SUCH_RECORD)}
    monkeypatch.setattr("tgir.server.records.require_record", None)
    assert api("record", id="coins.png").json["frame"] == [0, 0, 192, 152]


def test_hits_as_csv(serve, index):
    api, content = serve(index, max_k=2), encoded(photo("coins.png"))
    answer = api("search.csv", text="cat", k=5)
    assert answer.content == hits_csv(index.search(text="cat", k=5))
    assert "attachment" in answer.headers["content-disposition"]
    assert api("search.csv", content).content == hits_csv(index.search(image=content, k=2))


def test_each_facet_is_counted_within_the_others_filters(api, index):
    for at, (name, (_, year)) in enumerate(PHOTOS.items()):
        sizes = "; ".join(["Klein", "Quer"][: 1 + at % 2])
        index.update(name, metadata={"year": year, "Maße": sizes.split("; "), "number": f"n{at}"})
    facets = {f["label"]: f for f in api("facets", where=["Maße=Quer", "year=..1950"]).json}
    assert set(facets) == {"Maße", "year"}
    counts = [(each["value"], each["count"]) for each in facets["Maße"]["values"]]
    assert counts == [("Klein", 3), ("Quer", 2)]
    assert [tuple(each.values()) for each in facets["year"]["histogram"]] == index.histogram(
        "year", where={"Maße": "Quer"}
    )
    assert api("facets", where="yaer=1").status == 400


def test_it_sees_what_another_writer_does(api, index, archive, eventually):
    def groups():
        found = eventually(lambda: (answer := api("duplicates").json)["ready"] and answer)
        return [{member["id"] for member in group} for group in found["groups"]]

    assert (api("health").json, groups()) == ({"status": "ok", "images": 7}, [])
    copy = shutil.copy(archive.images / "coins.png", archive.images / "copy.png")
    index.add([tgir.Record("a/b?#%&.png", copy, "Zebra")])
    assert api("health").json["images"] == 8
    assert api("search", text="Zebra", at_least="named").json["hits"][0]["id"] == "a/b?#%&.png"
    assert api("thumbnail", id="a/b?#%&.png").status == 200
    assert groups() == [{"coins.png", "a/b?#%&.png"}]
    index.remove("a/b?#%&.png")
    assert api("thumbnail", id="a/b?#%&.png").status == 404


def test_the_description_covers_every_route_and_none_writes(api):
    paths = api("/openapi.json").json["paths"]
    for route in ("search", "locate", "record", "thumbnail", "health"):
        assert "200" in paths[f"/api/{route}"]["get"]["responses"]
    posts = {path for path, methods in paths.items() if set(methods) != {"get"}}
    taking_a_body = "search", "search.csv", "matches", "locate", "preview", "decisions.csv"
    assert posts == {f"/api/{route}" for route in taking_a_body}
    assert api("record", method="DELETE", id="coins.png").status == 405


@pytest.fixture
def decodes(monkeypatch):
    """The ids whose originals have been read."""
    read, picture = [], tgir.Index.picture
    monkeypatch.setattr(
        tgir.Index, "picture", lambda s, i, **k: read.append(i) or picture(s, i, **k)
    )
    return read


@pytest.mark.parametrize("form", ["tiff 12 in 16", "jp2 16"])
def test_a_master_is_decoded_once_until_it_changes(serve, empty, tmp_path, decodes, form):
    master, pixels = tmp_path / "master", np.asarray(photo("coffee.png").resize((1200, 800)))
    master.write_bytes(LOSSLESS[form](pixels))
    empty.add([tgir.Record("m", master)])
    first = (api := serve(empty))("thumbnail", id="m")
    shown = Image.open(io.BytesIO(first.content))
    assert (shown.format, shown.size) == ("JPEG", (480, 320))
    assert abs(np.asarray(shown, float) - photo("coffee.png").resize(shown.size)).mean() < 6
    assert serve(empty)("thumbnail", id="m").content == first.content
    known = {"If-None-Match": first.headers["etag"]}
    assert (api("thumbnail", None, known, id="m").status, decodes) == (304, ["m"])

    master.write_bytes(encoded(photo("coins.png")))
    assert api("thumbnail", None, known, id="m").status == 200
    master.unlink()
    assert api("thumbnail", id="m").status == 404


def test_large_masters_are_made_ahead(serve, index, decodes, eventually, monkeypatch, tmp_path):
    monkeypatch.setattr(thumbnails, "SLOW_PIXELS", 65_000)
    monkeypatch.setattr(thumbnails, "AHEAD_SECONDS", 0.02)
    seen, is_made_ahead = [], thumbnails._is_made_ahead
    monkeypatch.setattr(
        thumbnails, "_is_made_ahead", lambda each: seen.append(each.id) or is_made_ahead(each)
    )
    api = serve(index)
    eventually(lambda: len(list(tmp_path.rglob("*.thumbnail"))) >= 4 and "rocket.jpg" in decodes)
    assert api("thumbnail", id="astronaut.png").status == 200
    assert sorted(decodes) == ["astronaut.png", "brick.png", "camera.png", "rocket.jpg"]
    photo("coffee.png").save(tmp_path / "new.png")
    index.add([tgir.Record("new", tmp_path / "new.png")])
    eventually(lambda: "new" in decodes)
    assert sorted(seen) == sorted([*PHOTOS, "new"])  # none was looked at again


def test_an_object_is_downloaded_only_when_a_reader_asks(
    serve, empty, archive, decodes, eventually, monkeypatch
):
    monkeypatch.setattr(thumbnails, "SLOW_PIXELS", 1)
    objects = fsspec.filesystem("memory")
    monkeypatch.setattr(type(objects), "store", {})
    objects.pipe("/bucket/remote.png", encoded(photo("coins.png")))
    assert empty.add(tgir.read_collection("memory://bucket")).added == 1
    empty.add([tgir.Record("local", archive.images / "brick.png")])
    api = serve(empty)
    eventually(lambda: "local" in decodes)  # It was indexed last, so its turn comes last.
    assert decodes == ["local"]
    assert (api("thumbnail", id="remote.png").status, decodes) == (200, ["local", "remote.png"])


def test_a_slow_master_holds_up_nothing_else(api, monkeypatch, eventually):
    finish, picture = threading.Event(), tgir.Index.picture
    assert api("thumbnail", id="brick.png").status == 200
    monkeypatch.setattr(tgir.Index, "picture", lambda *a, **k: finish.wait() and picture(*a, **k))
    try:
        assert api("thumbnail", id="coins.png", wait="false").status == 202
        assert api("thumbnail", id="brick.png").status == api("search", text="cat").status == 200
    finally:
        finish.set()
    eventually(lambda: api("thumbnail", id="coins.png", wait="false").status == 200)


def test_the_cache_keeps_to_its_size(serve, index, tmp_path):
    api = serve(index, cache_mb=0.04)
    served = sum(len(api("thumbnail", id=name).content) for name in PHOTOS)
    assert 0 < sum(path.stat().st_size for path in tmp_path.rglob("*.thumbnail")) <= 40_000 < served


def test_no_answer_names_a_path(api, index, archive, tmp_path):
    index.add([tgir.Record("in memory", noise(0))])
    (archive.images / "coins.png").unlink()
    (archive.images / "brick.png").write_bytes(b"junk")
    answers = [
        api(route, id=name, **words)
        for name in ("coins.png", "brick.png", "in memory")
        for route, words in (
            ("thumbnail", {}),
            ("search", {"text": "cat"}),
            ("locate", {"text": "cat"}),
        )
    ]
    assert {answer.status for answer in answers} == {404}
    answers += [api("records"), api("collection"), api("search", id="coins.png")]
    (index.path / "index.sqlite").write_bytes(b"junk" * 1000)
    answers.append(api("health"))
    assert [answer.status for answer in answers[-4:]] == [200, 200, 200, 500]
    assert not any(tmp_path.name.encode() in answer.content for answer in answers)
