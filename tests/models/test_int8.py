"""The built-in networks in int8, with their real weights."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tgir
from support import pictures
from support.reference import l2
from tgir.localise.text import TextEncoder
from tgir.localise.tokenising import Tokeniser
from tgir.models.library import ModelLibrary
from tgir.models.transformers import IN_INT8, Dinov2Image
from tgir.runtimes import Network, select_runtime

SIGLIP = "siglip2-base-patch16-256"


@pytest.fixture
def network(monkeypatch):
    def network(name, precision="", threads=""):
        monkeypatch.setenv("TGIR_CPU_PRECISION", precision)
        monkeypatch.setenv("TGIR_THREADS", threads)
        return Network(ModelLibrary().model(name), select_runtime("cpu"))

    return network


@pytest.mark.parametrize("name", IN_INT8)
def test_int8_is_close_to_float32_and_the_same_in_any_batch(network, name):
    size = (ModelLibrary().model(name).card.size,) * 2
    photos = [
        np.array(pictures.photo(n).convert("RGB").resize(size))
        for n in ("camera.png", "coffee.png")
    ]
    pixels = np.stack([*photos, np.full_like(photos[0], 255)])
    exact = network(name, "float32").run("image", pixels=pixels)
    together = network(name).run("image", pixels=pixels)
    alone = network(name, threads="3").run("image", pixels=pixels[1:2])
    for layer, values in together.items():
        cosines = (l2(values) * l2(exact[layer])).sum(-1).reshape(3, -1).mean(1)
        assert (0.99 if layer == "tokens" else 0.997) < cosines[:2].min() < 0.99999
        assert cosines[2] > (0.95 if layer == "tokens" else 0.99)  # the blank page
        assert_array_equal(alone[layer][0], values[1])


def test_so_is_text(network):
    texts = ["Kirche", "Migrant family camped near the road, Tulare County, California"]
    exact, together = (TextEncoder(network(SIGLIP, p)).encode(texts) for p in ("float32", "int8"))
    assert (exact * together).sum(1).min() > 0.999
    assert_array_equal(TextEncoder(network(SIGLIP)).encode(texts[1:])[0], together[1])


def test_so_is_the_localiser(network):
    pixels = np.array(pictures.photo("coffee.png").resize((256, 256)))[None]
    inputs = {
        "tokens": network(SIGLIP).run("image", pixels=pixels)["tokens"],
        "phrases": TextEncoder(network(SIGLIP)).encode(["a cup", "a spoon"])[None],
    }
    exact, ours = (network(SIGLIP, p).run("localiser", **inputs) for p in ("float32", "int8"))
    assert abs(ours["cosines"] - exact["cosines"]).max() < 0.1 * exact["cosines"].std()


def test_so_is_the_head(network):
    pixels = np.array(pictures.photo("coffee.png").resize((256, 256)))[None]
    pooled = network(SIGLIP).run("image", pixels=pixels)["tokens"].mean(2)
    exact, ours = (network(SIGLIP, p).run("head", pooled=pooled) for p in ("float32", "int8"))
    exact, ours = exact["embeddings"], ours["embeddings"]
    assert np.linalg.norm(ours - exact) < 0.03 * np.linalg.norm(exact)


def test_the_class_token_is_the_same_without_the_other_tokens(network):
    pixels, alone = np.array(pictures.photo("coffee.png").resize((224, 224)))[None], "class_token"
    whole, short = network("dinov2-small"), network("dinov2-small")
    short.layers.add(alone)
    assert_array_equal(*(each.run("image", pixels=pixels)[alone] for each in (whole, short)))


def test_weights_are_prepared_once_and_again_after_damage(network, tmp_path, monkeypatch, caplog):
    made, prepare = [], Dinov2Image.prepare
    monkeypatch.setattr(Dinov2Image, "prepare", lambda given: (made.append(1), prepare(given))[1])

    def run(folder):
        monkeypatch.setenv("TGIR_ENGINES", str(folder))
        black = np.zeros((1, 224, 224, 3), np.uint8)
        return network("dinov2-small").run("image", pixels=black)["tokens"]

    assert_array_equal(right := run(tmp_path), run(tmp_path))
    assert (len(made), caplog.text) == (1, "")
    (file,) = tmp_path.glob("*.tensors")
    np.memmap(file, np.uint8)[-5000] ^= 1
    assert_array_equal(run(tmp_path), right)
    assert (len(made), "damaged" in caplog.text) == (2, True)
    assert_array_equal(run(file / "cannot be made"), right)


def test_a_first_text_gets_the_whole_vocabularys_tokens():
    whole = Tokeniser(model := ModelLibrary().model(SIGLIP))
    texts = [
        "",
        "Roßmarkt um 1865",
        "東京駅の写真 🚂 \U00010900",
        "<eos> <table>  a\n\nb",
        "a" * 99,
    ]
    texts += [caption for caption, _ in pictures.PHOTOS.values()]
    whole.load()
    assert [Tokeniser(model).ids([text])[0] for text in texts] == whole.ids(texts)


def test_the_texts_of_a_first_search_need_no_whole_vocabulary(monkeypatch):
    quick, whole = (Tokeniser(ModelLibrary().model(SIGLIP)) for _ in range(2))
    parts = ["köln", "pferde köln", "autos"]
    whole.load()
    expected = whole.ids(parts)
    monkeypatch.setattr(Tokeniser, "_whole", None)
    quick.ids(["pferde in (köln), am römerberg"])
    assert quick.ids(parts) == expected


def test_other_models_stay_in_float32(presets):
    assert not ModelLibrary().model("tiny-dinov2").graph("image").in_int8


@pytest.mark.parametrize(("precision", "threads"), [("int4", ""), ("", "0"), ("", "many")])
def test_a_wrong_setting_is_named(network, precision, threads):
    with pytest.raises(tgir.Error, match=r"TGIR_\w+ is"):
        network("dinov2-small", precision, threads).run(
            "image", pixels=np.ones((1, 224, 224, 3), "u1")
        )
