"""A search, `holds`, `duplicates` and `align` judge a pair alike, with the real networks."""

import csv
import io
import json

import numpy as np
import pytest
from fastapi.testclient import TestClient
from PIL import Image, ImageOps

import tgir
from support.pictures import photo
from tgir.evaluate.alterations import ALTERATIONS
from tgir.server import create_app

pytestmark = pytest.mark.usefixtures("remembered_networks")

SOURCES = "coffee.png", "astronaut.png", "chelsea.png", "camera.png", "rocket.jpg", "coins.png"
# The source, its turn in degrees, whether it is mirrored, its zoom, its tone, and what is reported.
COPIES = {
    "askew on the glass": ("coffee.png", 6, False, 0.8, "sepia", ()),
    "askew and trimmed": ("astronaut.png", -8, False, 1.2, "faded", ()),
    "askew negative": ("chelsea.png", 3, False, 1, "negative", ("negative",)),
    "upside down": ("camera.png", 180, False, 1, "grey", ("turned",)),
    "mirrored detail": ("rocket.jpg", 0, True, 1.8, "grey", ("mirrored",)),
    "all three": ("coins.png", 90, True, 1, "negative", ("mirrored", "turned", "negative")),
}


def copy_of(name):
    """Return the copy, and the true map from its pixels to its source's."""
    source, degrees, is_mirrored, zoom, tone, _ = COPIES[name]
    image, angle = photo(source).convert("RGB"), np.radians(degrees)
    size = np.array(image.size[::-1] if degrees == 90 else image.size) * 4 // 5
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = turn @ [[-1 if is_mirrored else 1, 0.02], [0, 1]] * 1.25 / zoom
    affine = np.column_stack([linear, (image.size - linear @ size) / 2])
    way = Image.Transform.AFFINE, affine.ravel().tolist(), Image.Resampling.BICUBIC
    return ALTERATIONS[tone](image.transform(size.tolist(), *way, fillcolor="white")), affine


@pytest.fixture(scope="module")
def held(tmp_path_factory):
    folder = tmp_path_factory.mktemp("copies")
    with tgir.Index.create(folder / "x.tgir", device="cpu") as index:
        index.add(tgir.Record(name, photo(name)) for name in SOURCES)
        index.add(tgir.Record(name, copy_of(name)[0]) for name in COPIES)
        yield index


@pytest.mark.parametrize("name", COPIES)
def test_every_call_knows_a_copy_and_how_it_was_altered(held, name):
    (source, *_, alterations), (image, true_map) = COPIES[name], copy_of(name)
    for query, other in (name, source), (source, name):
        hit = held.search(id=query)[0]
        assert (hit.id, hit.match, hit.alterations) == (other, "copy", alterations)
        assert [w for w in ("mirrored", "turned", "negative") if w in hit.why] == [*alterations]
    found = {hit.id: hit.alterations for hit in held.holds(image).hits if hit.match == "copy"}
    assert found == {name: (), source: alterations}
    (group,) = [group for group in held.duplicates() if name in {each.id for each in group}]
    assert {each.id for each in group} == {name, source}
    assert [each.alterations for each in group] == [(), alterations]

    forth, back = (np.reshape(held.align(*p), (2, 3)) for p in [(name, source), (source, name)])
    corners = np.array([[x, y, 1] for x in (0, image.width) for y in (0, image.height)]).T
    assert forth @ corners == pytest.approx(true_map @ corners, abs=2)
    assert back @ np.vstack([forth @ corners, np.ones(4)]) == pytest.approx(corners[:2], abs=0.01)


def test_a_small_piece_that_agrees_by_chance_is_no_copy(shared, tmp_path):
    """A dozen pixels of one correlate to over 0.91 with the other, which shows something else."""
    with tgir.Index.create(tmp_path / "x", device="cpu") as index:
        for names in ("100900", "127900"), ("102300", "102302"):
            index.add(tgir.Record(n, shared / f"holidays/images/{n}.jpg") for n in names)
        assert index.duplicates() == []
        assert index.holds(shared / "holidays/images/127900.jpg").hits[1:] == []


def test_a_bare_edge_is_no_copy_of_another_edge(shared, tmp_path):
    scans = shared / "fsa_negatives/images"
    edge = Image.open(scans / "LC-USF34-029514.jpg").crop((333, 41, 489, 243))  # wall and border
    with tgir.Index.create(tmp_path / "x", device="cpu") as index:
        index.add([tgir.Record("family", scans / "LC-USF34-005141.jpg")])
        assert index.search(image=edge, box=(0, 0, *edge.size), at_least="same") == []


def test_the_command_line_reports_alterations(held, command, tmp_path):
    def column(*arguments):
        command(*arguments, "--csv", table := tmp_path / f"{len(arguments)}.csv")
        with table.open(encoding="utf-8-sig") as file:
            return [row["alterations"] for row in csv.DictReader(file)]

    search = "search", held.path, "--id", "coins.png", "--at-least", "copy"
    assert column(*search) == ["mirrored turned negative"]
    assert json.loads(command(*search, "--json").out)[0]["alterations"] == [*COPIES["all three"][5]]
    assert set(column("duplicates", held.path)) == {" ".join(c[5]) for c in COPIES.values()}
    ImageOps.mirror(photo("camera.png")).save(offered := tmp_path / "offered.png")
    (ways,) = column("duplicates", held.path, "--image", offered)
    assert sorted(ways.split("; ")) == ["mirrored", "mirrored turned"]


def test_the_server_reports_alterations(held):
    with TestClient(create_app(held), base_url="http://localhost") as client:
        asked = {"id": "camera.png", "at_least": "copy"}
        (hit,) = client.get("/api/search", params=asked).json()["hits"]
        (row,) = csv.DictReader(io.StringIO(client.get("/api/search.csv", params=asked).text))
        while not (found := client.get("/api/duplicates").json())["ready"]:
            pass
    assert (hit["alterations"], row["alterations"]) == (["turned"], "turned")
    assert {tuple(copy["alterations"]) for _, copy in found["groups"]} == {
        each[5] for each in COPIES.values()
    }
