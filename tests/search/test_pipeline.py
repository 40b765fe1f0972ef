"""The one pipeline, and the settings that it runs under."""

import dataclasses

import numpy as np
import pytest

import tgir
from support.pictures import noise, photo
from tgir.search import pipeline
from tgir.search.gallery.derivations import RowTable
from tgir.search.stages import Reranker


class FavourWide(Reranker):
    columns = ("_aspect",)
    derivations = (RowTable("width", lambda rows, _, at: rows.read("_aspect", at)[:, 0]),)

    @classmethod
    def of(cls, recipe):
        return cls()

    def rerank(self, gallery, query, found):
        return found.with_evidence(gallery.scan("width", np.float32), 100)


def test_a_new_reranker_needs_only_a_place_in_the_list(index, monkeypatch):
    monkeypatch.setattr(pipeline, "RERANKERS", (*pipeline.RERANKERS, FavourWide))
    other = tgir.Index.open(index.path)
    found = [hit.id for hit in other.search(id="camera.png")]
    assert set(found[:3]) == {"chelsea.png", "coffee.png", "rocket.jpg"}
    assert next(other.compare([other.recipe], [("camera.png", None)])).rankings == [found]
    assert other.search(id="camera.png", rerank=False) == index.search(
        id="camera.png", rerank=False
    )


@pytest.mark.parametrize("rerank", [True, False])
def test_compare_ranks_as_search_does(index, rerank):
    index.add([tgir.Record("blank", np.full((99, 99), 200, np.uint8)), tgir.Record("n", noise(0))])
    box, file = (9, 9, 99, 99), index.get("coins.png").source.file
    (compared,) = index.compare([index.recipe], [("brick.png", None), ("coins.png", box)], rerank)
    hits = index.search_many([{"id": "brick.png"}, {"image": file, "box": box}], rerank=rerank)
    assert compared.rankings == [[hit.id for hit in each] for each in hits]
    assert compared.rankings[0][-1] == "blank"


def test_two_indexes_in_one_process_keep_their_own_settings(index, archive):
    strict = tgir.Index.open(index.path, settings=tgir.Settings(max_megapixels=0.1, threads=1))
    record = tgir.Record("large", photo("coffee.png"))
    assert "0.1 megapixels" in strict.add([record]).failed[0].reason
    with pytest.raises(tgir.TooLargeError):
        strict.search(image=record.image)
    assert index.add([record]).added == 1


@pytest.mark.parametrize("name", [each.name for each in dataclasses.fields(tgir.Settings)])
def test_a_bad_setting_is_named(name, monkeypatch):
    with pytest.raises(tgir.InputError, match=name):
        tgir.Settings(**{name: -1})
    if name not in ("engines", "simd", "private_hosts", "remote_cache"):  # any text will do
        monkeypatch.setenv(f"TGIR_{name.upper()}", "many")
        with pytest.raises(tgir.InputError, match=f"TGIR_{name.upper()}"):
            tgir.Settings()
