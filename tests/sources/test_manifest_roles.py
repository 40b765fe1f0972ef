"""A manifest's metadata and navDate fill roles."""

import pytest

import tgir
from support import pictures
from support.iiif import canvas, manifest


@pytest.fixture
def url(site):
    def described(name, **more):
        return canvas(name, site.plain(name, pictures.photo("coins.png").reduce(4)), **more)

    fields = {"Datierung": "um 1870", "Abzug": "1905", "Fotograf": "Mylius", "Ort": "Frankfurt"}
    metadata = [{"label": name, "value": value} for name, value in fields.items()]
    canvases = described("a", metadata=metadata), described("b", navDate="1932-06-12T00:00:00Z")
    return site.put("/m", manifest(*canvases))


def found(index, **where):
    return [record.id.removeprefix("urn:canvas:") for record in index.records(where)]


def test_metadata_and_navdate_fill_roles(url, empty):
    empty.add(tgir.read_iiif(url))
    assert found(empty, date=tgir.Between(1860, 1875)) == ["a"]
    assert found(empty, date=tgir.Between(1930, 1939)) == ["b"]
    assert found(empty, creator="Mylius", place="Frankfurt") == ["a"]


def test_a_named_field_is_remembered(url, empty, command):
    assert command("index", url, empty.path, "--column", "date=Abzug").status == 0
    empty.add(tgir.read_iiif(url))
    assert found(empty, date=tgir.Between(1860, 1939)) == ["a"]
    assert found(empty, date=tgir.Between(1860, 1875)) == []


@pytest.mark.parametrize(
    ("columns", "words"), [({"date": "Datum"}, "fields are: Datierung"), ({"file": "Ort"}, "only")]
)
def test_a_field_that_cannot_have_the_role_is_refused(url, columns, words):
    with pytest.raises(tgir.InputError, match=words):
        tgir.read_iiif(url, columns=columns)
