"""From IIIF documents to records."""

import copy
import itertools
import json
import random
import re
import sys
import time
from email.utils import formatdate

import pytest

import tgir
from support.iiif import canvas, collection, manifest

PICTURE = {"id": "https://example.org/a.jpg", "type": "Image"}


@pytest.fixture
def sample(site, shared):
    """Serves one, with every address in it moved to the test's own server."""

    def put(name):
        text = (shared / "iiif" / f"{name}.json").read_text("utf-8").replace("\\/", "/")
        moved = re.sub(r'("(?:@?id|first|next)"\s*:\s*")https?://', rf"\1{site.url}/", text)
        return site.put("/sample", moved.encode()), json.loads(moved)

    return put


def test_every_sample_is_read_or_has_its_reason(sample, shared):
    reasons, records = set(), 0
    for file in sorted((shared / "iiif").glob("*/*.json")):
        url, document = sample(f"{file.parent.name}/{file.stem}")
        kind = document.get("type", document.get("@type", "")).removeprefix("sc:")
        if kind not in ("Manifest", "Collection", "Canvas"):
            with pytest.raises(tgir.InputError, match="annotation" if kind else "no IIIF"):
                tgir.read_iiif(url)
            continue
        found = tgir.read_iiif(url)
        if kind == "Collection":  # none of whose members is there
            keys = ("items", "members", "collections", "manifests")
            members = {m.get("id", m.get("@id")) for key in keys for m in document.get(key, [])}
            members |= {document[key] for key in ("first", "next") if key in document}
            assert (len(found), set(found.unread)) == (0, members), file
            continue
        canvases = document.get("items") or document.get("sequences", [{}])[0].get("canvases")
        ids = [each.get("id", each.get("@id")) for each in canvases or [document]]
        assert sorted(each.id for each in (*found, *found.skipped)) == sorted(ids), file
        for record in found:
            assert record.caption, file
            assert not re.search(r"</\w|<br|&amp;|@value", f"{record.caption}{record.metadata}")
        reasons |= {each.reason for each in found.skipped}
        records += len(found)
    assert records > 800
    assert reasons == {"it is sound, not an image", "it is film, not an image", "it has no image"}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cookbook/0001-mvm-image", {"service": None, "image": "page1-full.png"}),
        ("cookbook/0033-choice", {"service": "dee-natural", "service_type": "ImageService3"}),
        ("cookbook/0036-composition-from-multiple-images", {"service": "bnf_chateauroux"}),
        (
            "cookbook/0299-region",
            {"service": None, "image": "1768,2423,1768,2080/max/0/default.jpg"},
        ),
        ("cookbook/0040-image-rotation-service-manifest-css", {"image": "max/90/default.jpg"}),
        ("cookbook/0040-image-rotation-service-manifest-service", {"image": "max/90/default.jpg"}),
        ("presentation-2/body-choice", {"service": "X.010r_VIS", "profile": "level1"}),
        ("presentation-2/stanford-manifest", {"service_type": "ImageService1"}),
        ("presentation-2/wikimedia-proxy", {"service_type": "ImageService2", "profile": "level0"}),
        ("presentation-3/ldmax", {"profile": "level2"}),
    ],
)
def test_the_right_picture_is_chosen(sample, name, expected):
    image = tgir.read_iiif(sample(name)[0])[0].image.iiif
    for key, ending in expected.items():
        assert getattr(image, key).endswith(ending) if ending else getattr(image, key) is None


def test_layers_that_are_passed_over_are_told_of(sample):
    assert "several images" in tgir.read_iiif(sample("cookbook/0033-choice")[0]).notes[0]


def test_labels_and_metadata(site):
    said = [
        {"label": {"de": ["Ort"], "en": ["Town"]}, "value": {"de": ["Köln"], "en": ["Cologne"]}},
        {"label": "Note:", "value": "<p>Dom &amp; <b>Rhein</b></p><script>x()</script>1 < 2<br>b"},
        {"label": [{"@value": "Donor", "@language": "en"}], "value": "A. Private"},
        {"label": "Shelf", "value": "R&D <uncatalogued>"},
    ]
    album = manifest(
        canvas("a", PICTURE, navDate="1880-10-15T00:00:00Z") | {"label": {"ja": ["大聖堂"]}},
        canvas("b", PICTURE, "p. 2", metadata=[{"label": "town", "value": "Deutz"}]),
        label="<i>Views</i> of the Rhine",
        metadata=said,
        navDate="1875-01-01T00:00:00Z",
        rights="http://creativecommons.org/publicdomain/zero/1.0/",
        requiredStatement={"label": "Credit", "value": {"none": ["<a href='x'>The archive</a>"]}},
    )
    first, second = tgir.read_iiif(site.put("/m", album), prefix="x/", skip_columns="donor")
    assert (first.id, first.caption) == ("x/urn:canvas:a", "大聖堂\nViews of the Rhine")
    assert first.metadata == {
        "Town": ["Cologne", "Köln"],
        "Note": "Dom & Rhein\n1 < 2\nb",
        "Shelf": "R&D <uncatalogued>",
        "navDate": "1880-10-15",
        "rights": "http://creativecommons.org/publicdomain/zero/1.0/",
        "attribution": "The archive",
    }
    assert second.caption == "Views of the Rhine\np. 2"
    assert second.metadata["town"] == ["Deutz", "Cologne", "Köln"]
    assert second.metadata["navDate"] == "1875-01-01"
    with pytest.raises(tgir.InputError, match=r"'doner'.*Donor"):
        tgir.read_iiif(f"{site.url}/m", skip_columns="doner")


def test_parts_that_are_only_linked(site):
    page = site.put("/page", canvas("a", PICTURE)["items"][0])
    linked = [canvas(name, None, items=[{"id": url}]) for name, url in (("a", page), ("b", "/no"))]
    sequences = [{"canvases": linked}, {"@id": "/another-order"}]
    found = tgir.read_iiif(site.put("/m", {"@type": "sc:Manifest", "sequences": sequences}))
    assert [each.id[-1] for each in (*found, *found.skipped)] == ["a", "b"]
    assert found[0].image.iiif.image == PICTURE["id"]


def test_nested_and_paged_collections_are_read_once_and_in_order(site):
    a, b, c, d = (site.put(f"/{n}", manifest(canvas(n, PICTURE))) for n in "abcd")
    top = f"{site.url}/top"
    site.put("/2", {"@type": "sc:Collection", "manifests": [{"@id": c}], "next": "/1"})
    site.put("/1", {"@type": "sc:Collection", "members": [{"@id": b}, {"@id": a}], "next": "2"})
    paged = site.put("/paged", {"@type": "sc:Collection", "first": "1"})
    site.put("/top", collection(a, site.put("/inner", collection(paged, top)), d))
    found = tgir.read_iiif(top)
    assert [record.id[-1] for record in found] == list("abcd")
    assert (len(site.requests), found.unread) == (9, {})


def test_a_parameter_called_key_still_tells_canvases_apart(site):
    names = [f"https://example.org/view?key={n}" for n in range(2)]
    album = manifest(*(canvas(name, {"id": f"{name}&as=jpeg"}) for name in names))
    assert [record.id for record in tgir.read_iiif(site.put("/m", album))] == names


def test_a_change_within_one_second_is_seen(site):
    site.has_tags, site.headers = (
        False,
        {"Last-Modified": formatdate(time.time() + 60, usegmt=True)},
    )
    for _ in range(2):
        tgir.read_iiif(site.put("/m", manifest(canvas("a", PICTURE))))
    assert "If-Modified-Since" not in site.requests[-1].headers
    site.headers = {"Last-Modified": formatdate(time.time() - 60, usegmt=True)}
    for _ in range(2):
        tgir.read_iiif(f"{site.url}/m")
    assert "If-Modified-Since" in site.requests[-1].headers


def test_canvases_that_share_an_id(site):
    other = {"id": "https://example.org/b.jpg", "type": "Image"}
    canvases = [canvas("a", PICTURE), canvas("a", other), canvas("a", PICTURE)]
    found = tgir.read_iiif(site.put("/m", manifest(*canvases)))
    assert [record.image.iiif.image for record in found] == [PICTURE["id"], other["id"]]
    assert len({record.id for record in found}) == 2
    assert "listed again" in found.skipped[0].reason


@pytest.mark.parametrize(
    ("document", "reason"),
    [
        (lambda n: collection(f"/endless/{n + 1}"), "nested over"),
        (lambda n: collection(next=f"/endless/{n + 1}"), "nothing new"),
        (lambda n: collection(f"/endless/{2 * n}", f"/endless/{2 * n + 1}"), "TGIR_MAX_DOCUMENTS"),
    ],
)
def test_an_endless_collection_is_stopped(site, document, reason):
    site.answer = lambda path: (200, {}, json.dumps(document(int(path[9:]))).encode())
    with tgir.Settings(max_documents=50).applied():
        (said,) = tgir.read_iiif(f"{site.url}/endless/1").unread.values()
    assert reason in said
    assert len(site.requests) <= 50


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"<html>Log in</html>", "web page"),
        (b'{"type": "Manif', "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b"[]", "no IIIF"),
        (b'{"error": "maintenance"}', "no IIIF"),
    ],
    ids=range(5),
)
def test_what_is_no_manifest(site, content, reason):
    with pytest.raises(tgir.InputError, match=reason):
        tgir.read_iiif(site.put("/m", content))
    assert reason in tgir.read_iiif(site.put("/c", collection("/m"))).unread[f"{site.url}/m"]


def test_no_misshapen_manifest_raises_another_error(site, sample):
    def places(node):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key]) if isinstance(node[key], dict | list) else ()

    junk = [None, 7, 1e999, True, "", "\ud800\0", "http://[", "<![x", [], [[]], {}, [{"id": 3}]]
    names = ["cookbook/0299-region", "cookbook/0029-metadata-anywhere", "presentation-2/ghent"]
    documents, chance = [sample(name)[1] for name in names], random.Random(0)
    for document in map(copy.deepcopy, itertools.islice(itertools.cycle(documents), 240)):
        for node, key in chance.sample(list(places(document)), 6):
            node[key] = chance.choice(junk)
        try:
            found = tgir.read_iiif(site.put("/m", document))
        except tgir.InputError:
            continue
        assert len(found) + len(found.skipped) + len(found.unread)


def test_the_extras_are_named(monkeypatch):
    for name in ("httpx", "fsspec"):
        monkeypatch.setitem(sys.modules, name, None)
    for name in ("remote.web", "iiif.walking", "iiif.documents"):
        monkeypatch.delitem(sys.modules, f"tgir.sources.{name}", raising=False)
    monkeypatch.delattr("tgir.sources.remote.web")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "so that no client is at hand")
    with pytest.raises(tgir.InputError, match=r"\[iiif\]"):
        tgir.read_iiif("http://127.0.0.1/m")
    with pytest.raises(tgir.InputError, match=r"\[s3\]"):
        tgir.read_collection("s3://bucket/scans")
