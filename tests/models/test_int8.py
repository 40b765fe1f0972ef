"""The built-in networks in int8, with their real weights."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tgir
from support import pictures
from support.reference import l2
from tgir.localise.text import TextEncoder
from tgir.models.library import MEASURED_IN_INT8, ModelLibrary
from tgir.models.quantising import quantised_weights
from tgir.runtimes import Network, select_runtime

SIGLIP = "siglip2-base-patch16-256"


@pytest.fixture
def network(monkeypatch):
    def network(name, precision="", threads=""):
        monkeypatch.setenv("TGIR_CPU_PRECISION", precision)
        monkeypatch.setenv("TGIR_THREADS", threads)
        return Network(ModelLibrary().model(name), select_runtime("cpu"))

    return network


@pytest.mark.parametrize("name", MEASURED_IN_INT8)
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


def test_no_pair_of_products_can_saturate_16_bits():
    weights = np.random.default_rng(0).standard_t(2, (500, 64)).astype(np.float32)
    weights[0] = 0
    values = quantised_weights(weights)[0].astype(int)
    assert 255 * abs(values[:, ::2] + values[:, 1::2]).max() < 2**15
    assert not values[0].any()


def test_other_models_stay_in_float32(presets):
    assert not ModelLibrary().model("tiny-dinov2").graph("image").tolerates_int8


@pytest.mark.parametrize(("precision", "threads"), [("int4", ""), ("", "0"), ("", "many")])
def test_a_wrong_setting_is_named(network, precision, threads):
    with pytest.raises(tgir.Error, match=r"TGIR_\w+ is"):
        network("dinov2-small", precision, threads).runner("image")
