"""What may rest on a mere likeness, judged by the real networks."""

import pytest

import tgir
from support.pictures import photo
from tgir.cataloguing.people import People

pytestmark = pytest.mark.usefixtures("remembered_networks")


@pytest.fixture(scope="module")
def people(remembered_networks, tmp_path_factory):
    with tgir.Index.create(tmp_path_factory.mktemp("people"), device="cpu") as index:
        return People(index._parts.indexer.describer().text)


def test_names_are_told_from_places_and_things(people):
    names = ["Smith, John, 1890-1960", "Quill, Ada", "Harold Whitcombe outside the Mayo Hotel"]
    names += ["Grab von Arthur Schopenhauer", "Frau Bauer am Fenster", "Portrait de Jeanne Leclerc"]
    others = ["Tulsa (Okla.) -- History", "11th & Lewis", "5th & Main: Mayo Building", "Churches"]
    others += ["Römerberg in Frankfurt", "Bronx: 135th Street (East) - Brown Place", "horses"]
    assert [text for text in names + others if people.may_be_named_in(text)] == names
    assert People(None).may_be_named_in("horses")


@pytest.mark.parametrize(
    ("title", "suggested"),
    [("The old bridge, 1932", ["The old bridge"]), ("Harold Whitcombe on the bridge", [])],
)
def test_another_view_gives_its_place_but_no_date_or_name(shared, tmp_path, title, suggested):
    first, second = (shared / f"holidays/images/1000{n:02}.jpg" for n in (0, 1))
    with tgir.Index.create(tmp_path / "views") as index:
        fields = {"place": "Arles", "date": "1932", "subject": "Bridges"}
        index.add(
            [tgir.Record("view", first, title, fields), tgir.Record("other", photo("coins.png"))]
        )
        found = index.suggest(image=second)
    assert [each.value for each in found] == [*suggested, "Arles"]
    assert not any(each.sure for each in found)


def test_a_portrait_is_told_from_a_scene(people, tmp_path):
    with tgir.Index.create(tmp_path / "portraits") as index:
        index.add(tgir.Record(name, photo(name)) for name in ("astronaut.png", "rocket.jpg"))
        gallery = index._parts.searcher.galleries.latest()
    embeddings = gallery.snapshot.read("siglip_embedding").astype(float)
    assert [people.is_portrait(each / (each @ each) ** 0.5) for each in embeddings] == [True, False]
