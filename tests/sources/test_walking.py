"""What a walk could not see for sure is never pruned, and pages that nest are read to the end."""

import itertools
import json

import pytest

import tgir
from support import pictures
from support.iiif import canvas, collection, manifest

PICTURE = {"id": "https://example.org/a.jpg", "type": "Image"}


def album(site, name):
    """Serve a manifest of one canvas, and return its entry in a collection."""
    return {"id": site.put(f"/m/{name}", manifest(canvas(name, PICTURE))), "type": "Manifest"}


def page(site, names, **more):
    """Return a page of Presentation 2, with a manifest for each name."""
    return {"@type": "sc:Collection", "manifests": [album(site, name) for name in names]} | more


def nesting(site, names, following=None, label="Weiter"):
    """Return a page of Presentation 3, whose last member is the next page."""
    onward = [{"id": following, "type": "Collection", "label": label}] if following else []
    return {"type": "Collection", "items": [*(album(site, name) for name in names), *onward]}


def prunable(before, after):
    """Return the names of the canvases that pruning would take to be gone."""
    gone = (record for record in before if record.id not in {each.id for each in after})
    return "".join(record.id[-1] for record in gone if not after.may_hide(record.image))


def reported(found):
    return " ".join([*found.unread.values(), *(each.reason for each in found.skipped)])


def test_a_canvas_whose_linked_page_is_lost_keeps_its_record(site, empty):
    photo = pictures.photo("coins.png").reduce(8)
    canvases = [canvas(f"{n}", site.plain(n, photo)) for n in range(4)]
    link = site.put("/page", canvases[0]["items"][0])
    url = site.put("/m", manifest(canvases[0] | {"items": [{"id": link}]}, *canvases[1:]))
    empty.add(tgir.read_iiif(url))
    del site.files["/page"]
    for report in (empty.add(tgir.read_iiif(url), prune=True), empty.sync(tgir.read_iiif(url))):
        assert (report.removed, report.missing) == (0, ["urn:canvas:0"])
        assert [(each.id, "404" in each.reason) for each in report.failed] == [(link, True)]


@pytest.mark.parametrize(
    "broken",
    [
        canvas("a", None, items=[{"id": "/lost"}]),
        canvas("a", None, items=[{"id": "/empty"}]),
        canvas("a", None, items=[{"id": "/error"}]),
        canvas("a", None, items=[{"type": "AnnotationPage"}]),
        canvas("a", None, items=[{"items": [], "next": "/more"}]),
        canvas("a", None, items=[{"items": ["/annotation"]}]),
        canvas("a", None, items=[{"items": [None]}]),
        canvas("a", None, items=[None]),
        canvas("a", None),
        canvas("a", {"type": "Image"}),
        {"id": "urn:canvas:a", "type": "Canvas"},
        None,
    ],
)
def test_a_canvas_that_is_not_seen_whole_is_kept(site, broken):
    site.put("/empty", {"type": "AnnotationPage", "items": []})
    site.put("/error", {"error": "maintenance"})
    first = site.put("/1", manifest(canvas("a", PICTURE), canvas("b", PICTURE)))
    second = site.put("/2", manifest(canvas("c", PICTURE), canvas("d", PICTURE)))
    before = tgir.read_iiif(url := site.put("/c", collection(first, second)))
    site.put("/1", manifest(broken, canvas("b", PICTURE)))
    site.put("/2", manifest(canvas("d", PICTURE)))
    after = tgir.read_iiif(url)
    assert (prunable(before, after), bool(reported(after))) == ("c", True)


@pytest.mark.parametrize("now", [{"items": []}, canvas("a", {"id": "/a.mp3", "type": "Sound"})])
def test_a_canvas_whose_picture_is_plainly_withdrawn_is_pruned(site, now):
    first, second = canvas("a", PICTURE), canvas("b", PICTURE)
    before = tgir.read_iiif(site.put("/m", manifest(first, second)))
    assert prunable(before, tgir.read_iiif(site.put("/m", manifest(first | now, second)))) == "a"


@pytest.mark.parametrize(
    ("path", "names", "more", "reason"),
    [
        ("/1", "", {"next": "/2"}, "empty page"),
        ("/2", "", {"next": "/3"}, "empty page"),
        ("/2", "", {}, "empty page"),
        ("/3", "", {}, "empty page"),
        ("/2", "ab", {"next": "/3"}, "nothing new"),
        ("/2", "cd", {"next": "/1"}, "read before"),
        ("/2", "cd", {"next": "/lost"}, "404"),
        ("/2", "cd", {"next": {"label": "More"}}, "no address"),
        ("/2", "cd", {"next": True}, "no address"),
        ("/2", "cd", {"total": 6}, "only 4 of its 6"),
        ("/2", "bc", {"next": "/3", "total": "6"}, "only 5 of its 6"),
        ("/2", "cd", {"last": "/3"}, "end before"),
        ("/2", "c", {"next": "/3", "members": [{"label": "d"}]}, "no address"),
        ("/2", "c", {"next": "/3", "members": [None]}, "no address"),
    ],
)
def test_a_paged_collection_that_is_not_seen_whole_is_kept(site, path, names, more, reason):
    site.put("/1", page(site, "ab", next="/2"))
    site.put("/2", page(site, "cd", next="/3"))
    site.put("/3", page(site, "ef"))
    paged, other = site.put("/paged", page(site, "", first="/1")), site.put("/o", page(site, "xy"))
    before = tgir.read_iiif(url := site.put("/c", collection(paged, other)))
    assert (len(before), reported(before)) == (8, "")
    site.put(path, page(site, names, **more))
    site.put("/o", page(site, "x"))
    after = tgir.read_iiif(url)
    assert len(after) < 7
    assert (prunable(before, after), reason in reported(after)) == ("y", True)


def test_sound_collections_can_still_be_pruned(site):
    before = tgir.read_iiif(site.put("/c", page(site, "abc")))
    site.put("/1", page(site, "ab"))
    site.put("/past-the-end", page(site, ""))
    for document in (
        page(site, "ab", total=2, next="/past-the-end"),
        page(site, "ab", first="/c", last="/c"),
        page(site, "a", first="/1", last="/1", total=2),
        page(site, "ab", total=99, prev="/earlier"),
        page(site, "", collections=["/1"], total=2),
        page(site, "", collections=["/1"], total=1),
        nesting(site, "", "/1", label="Page 1"),
    ):
        after = tgir.read_iiif(site.put("/c", document))
        assert (prunable(before, after), reported(after)) == ("c", ""), document


def test_pages_of_manifests_that_were_met_elsewhere_are_read_on(site):
    names = [f"{n}" for n in range(30)]
    for n in range(30):
        site.put(f"/{n}", page(site, [names[n]], next=f"/{n + 1}"))
    site.put("/30", page(site, "z"))
    found = tgir.read_iiif(site.put("/c", page(site, names, collections=["/0"])))
    assert (len(found), reported(found)) == (31, "")


@pytest.mark.parametrize("is_typed", [True, False])
def test_nested_pages_are_read_to_the_end_with_short_trails(site, is_typed):
    def answer(path):
        number = int(path[3:])
        entries = [manifest(canvas(f"{number}", PICTURE), id=f"/m/{number}")]
        if number < 1200:  # That is deeper than Python can recurse.
            entries.append({"id": f"/c/{number + 1}", "type": "Collection" if is_typed else None})
        return 200, {}, json.dumps({"type": "Collection", "items": entries}).encode()

    site.answer, site.has_tags = answer, False
    found = tgir.read_iiif(f"{site.url}/c/1")
    assert [record.id for record in found] == [f"urn:canvas:{n}" for n in range(1, 1201)]
    assert max(len(record.image.iiif.trail) for record in found) == 4
    assert (len(site.requests), reported(found)) == (1200, "")


@pytest.mark.parametrize("fault", ["lost", "empty", "only a link"])
@pytest.mark.parametrize("number", [1, 2, 3, 40])
def test_a_nested_page_that_fails_keeps_what_has_moved_onto_it(site, number, fault):
    def publish(names):
        for n, name in enumerate(names, 1):
            following = f"/c/{n + 1}" if n < len(names) else None
            site.put(f"/c/{n}", nesting(site, [name], following, "Next" if n == 1 else "Weiter"))
        return site.put("/top", collection("/c/1", site.put("/o", page(site, "x"))))

    names = [f"{n}" for n in range(45)]
    url = publish(names)
    site.put("/o", page(site, "xy"))
    before = tgir.read_iiif(url)
    publish(["new", *names])
    if fault == "lost":
        site.faults[f"/c/{number}"] = itertools.repeat((404, {}))
    else:
        following = f"/c/{number + 1}" if fault == "only a link" else None
        site.put(f"/c/{number}", nesting(site, [], following, "Next" if number == 1 else "Weiter"))
    after = tgir.read_iiif(url)
    assert (prunable(before, after), bool(reported(after))) == ("y", True)


def test_a_collection_that_is_too_deep_for_trails_is_kept_when_it_fails(site):
    for level in range(8):
        site.put(f"/{level}", page(site, f"{level}", collections=[f"/{level + 1}"] * (level < 7)))
    before = tgir.read_iiif(f"{site.url}/0")
    del site.files["/6"]
    site.put("/1", page(site, "", collections=["/2"]))
    assert prunable(before, tgir.read_iiif(f"{site.url}/0")) == "1"


@pytest.mark.parametrize(("step", "reason"), [(0, "nothing new"), (1, "TGIR_MAX_DOCUMENTS")])
def test_endless_nested_pages_are_stopped(site, step, reason):
    def answer(path):
        number = int(path[3:])
        entry = manifest(canvas("a", PICTURE), id=f"/m/{number * step}")
        items = [entry, {"id": f"/c/{number + 1}", "type": "Collection"}]
        return 200, {}, json.dumps({"type": "Collection", "items": items}).encode()

    site.answer = answer
    with tgir.Settings(max_documents=100).applied():
        (said,) = tgir.read_iiif(f"{site.url}/c/1").unread.values()
    assert reason in said
    assert len(site.requests) <= 51
