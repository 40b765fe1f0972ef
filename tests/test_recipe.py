import pytest

import tgir
from support import tiny
from tgir import ops


@pytest.fixture
def create(presets, tmp_path):
    def create(old, new):
        text = tiny.preset_text("default")
        assert old in text
        (tmp_path / "mine.toml").write_text(text.replace(old, new))
        return tgir.Index.create(tmp_path / "mine.tgir", tmp_path / "mine.toml")

    return create


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("blur =", "blurr =", "localiser.blurr"),
        ("beta = 0.5", "beta = -1", "parts.2.beta"),
        ('"gem"', '"mean"', "parts.2.pooling"),
        ('network = "dinov2"', 'network = "vgg"', "no network is named 'vgg'"),
        ('"class_token"', '"fc1"', "only the layers"),
        ('"class_token"', '"tokens"', "needs a pooling"),
        ('"tiny-dinov2"', '"tiny-dinov2"\nsize = 99', "takes 42 px"),
        ('"tiny-dinov2"', '"huge"', "no model 'huge'"),
        ('[localiser]\nnetwork = "siglip"', '[localiser]\nnetwork = "dinov2"', "cannot read text"),
        ('part = "siglip_embedding"', 'part = "dinov2_class"', "cannot read text"),
        ("[whitening]", "[whitening", "Cannot read the preset"),
    ],
)
def test_a_faulty_recipe_is_refused(create, tmp_path, old, new, message):
    with pytest.raises(tgir.Error, match=message):
        create(old, new)
    assert not (tmp_path / "mine.tgir").exists()


def test_an_index_keeps_its_recipe_when_the_preset_changes(create, tmp_path):
    path = create("beta = 0.5", "beta = 2.0").path
    (tmp_path / "mine.toml").write_text(tiny.preset_text("default"))
    recipe = tgir.Index.open(path).recipe
    assert recipe.part("siglip_gem").beta == 2
    assert [(n.size, len(n.revision)) for n in recipe.networks] == [(42, 64), (64, 64)]
    with pytest.raises(tgir.InputError, match="another recipe"):
        tgir.Index.open_or_create(path, tmp_path / "mine.toml")


@pytest.mark.parametrize("pooling", ops.POOLINGS)
def test_any_pooling_of_any_network_can_be_guided(create, archive, pooling):
    index = create('"class_token"', f'"tokens"\npooling = "{pooling}"\nbeta = 5.0')
    image = archive.images / "coffee.png"
    index.add([tgir.Record("plain", image), tgir.Record("guided", image, "cup")])
    assert abs(index.descriptor("plain") - index.descriptor("guided"))[:32].max() > 1e-3
