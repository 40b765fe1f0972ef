import shutil
from pathlib import Path

import pytest

import tgir
from support import tiny
from tgir import ops
from tgir.recipe import Versions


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
        ("focus_threshold =", "focus =", "localiser.focus"),
        ("beta = 1.0", "beta = -1", "parts.1.beta"),
        ('"class_token"', '"class_token"\nbeta = 1', "needs pooling and a localiser, or regions"),
        ("count = 32", "count = 33", "regions.count"),
        ('"gem"', '"mean"', "parts.2.pooling"),
        ('network = "dinov2"', 'network = "vgg"', "no network is named 'vgg'"),
        ('"class_token"', '"fc1"', "only the layers"),
        ('"class_token"', '"tokens"', "needs a pooling"),
        ('"tiny-dinov2"', '"tiny-dinov2"\nsize = 99', "takes 42 px"),
        ('"tiny-dinov2"', '"huge"', "no model 'huge'"),
        ('[localiser]\nnetwork = "siglip"', '[localiser]\nnetwork = "dinov2"', "cannot read text"),
        ('part = "siglip_embedding"', 'part = "dinov2_class"', "the network of text.part"),
        ("[whitening]", "[whitening", "Cannot read the preset"),
    ],
)
def test_a_faulty_recipe_is_refused(create, tmp_path, old, new, message):
    with pytest.raises(tgir.Error, match=message):
        create(old, new)
    assert not (tmp_path / "mine.tgir").exists()


def test_an_index_keeps_its_recipe_when_the_preset_changes(create, tmp_path):
    path = create("beta = 1.0", "beta = 0.7").path
    (tmp_path / "mine.toml").write_text(tiny.preset_text("default"))
    recipe = tgir.Index.open(path).recipe
    assert recipe.part("siglip_embedding").beta == 0.7
    assert [(n.size, len(n.revision)) for n in recipe.networks] == [(42, 64), (64, 64)]
    with pytest.raises(tgir.InputError, match="another recipe"):
        tgir.Index.open_or_create(path, tmp_path / "mine.toml")


@pytest.mark.parametrize("pooling", ops.POOLINGS)
def test_any_pooling_of_any_network_can_be_guided(create, archive, pooling):
    index = create('"class_token"', f'"tokens"\npooling = "{pooling}"\nbeta = 5.0')
    image = archive.images / "coffee.png"
    index.add([tgir.Record("plain", image), tgir.Record("guided", image, "cup")])
    assert abs(index.descriptor("plain") - index.descriptor("guided"))[:32].max() > 1e-3


def test_settings_are_changed_by_key_as_people_type_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    changes = {" Beta": "1.5", "dinov2_class.weight": 2, "whitening": "PCA", "diffusion": None}
    recipe = tgir.load_preset("default", changes | {"localiser.trained": "Mine"})
    assert [(part.beta, part.weight) for part in recipe.parts] == [(0, 2), (1.5, 1), (0, 1)]
    assert (recipe.whitening.method, recipe.whitening.shrinkage) == ("pca", 1e-6)
    assert (recipe.localiser.trained, recipe.localiser.blur) == (str(tmp_path / "Mine"), 0)
    assert recipe.diffusion is None
    sizes = [n.size for n in tgir.load_preset("vgg16-guided", {"size": "576"}).networks]
    assert sizes == [576, None]


def test_a_path_in_a_preset_starts_at_its_folder(tmp_path):
    text = tiny.preset_text("vgg16-small")
    (tmp_path / "mine.toml").write_text(f'learn_from = "paris.tgir"\n{text}')
    assert tgir.load_preset(tmp_path / "mine.toml").learn_from == str(tmp_path / "paris.tgir")


@pytest.mark.parametrize(
    ("preset", "changes", "message"),
    [
        ("vgg16-medium", {"diffusion": "walk"}, "neither patches nor codes"),
        ("vgg16-small", {"expansion": "on"}, "neither patches nor codes"),
        ("vgg16-medium", {"code": "on"}, "needs levels = 1"),
        ("vgg16-medium", {"pooling": "dataset-prior"}, "needs a pooling such as"),
        ("vgg16-medium", {"size": 2000}, "to 4096 px, and this one needs 5000"),
        ("vgg16-medium", {"size": 8}, "this one needs 8"),
        ("vgg16-small", {"code.bits": 2}, "code.bits"),
        ("vgg16-small", {"code": "pca"}, "'on' or 'off'"),
        ("vgg16-small", {"layer": "fc1", "pooling": "off", "size": 320}, "fc1 .* takes 256 px"),
        ("vgg16-small", {"learn_from": "absent"}, "no index at"),
        ("vgg16-guided", {"learn_from": "any"}, "needs a whitening"),
        ("vgg16-guided", {"localiser.trained": "absent"}, "no finished model"),
        ("default", {"whitening.dimensions": 64}, "belong to the method 'pca'"),
        ("default", {"levels": 2}, "the same levels"),
        ("default", {"nobody.beta": 1}, "no setting 'nobody.beta'"),
    ],
)
def test_settings_that_cannot_go_together_are_refused(tmp_path, preset, changes, message):
    with pytest.raises(tgir.Error, match=message):
        tgir.Index.create(tmp_path / "x", tgir.load_preset(preset, changes))
    assert not (tmp_path / "x").exists()


@pytest.mark.parametrize("preset", ["fast", "vgg16-small"])
def test_frames_that_are_turned_on_come_from_the_latest_finder(preset):
    latest = tgir.load_preset("default").versions
    assert tgir.load_preset(preset, {"find_frame": "on"}).versions == latest


def test_a_preset_file_gets_the_latest_frame_finder(create):
    assert create("[versions]\nframe_finder = 2", "").recipe.versions.frame_finder == 2


def test_an_index_keeps_the_frame_finder_that_it_was_built_with(presets, tmp_path):
    recipe = tgir.load_preset(presets.fast, {"find_frame": "on"})
    earlier = recipe.model_copy(update={"versions": Versions(frame_finder=1)})
    tgir.Index.create(tmp_path, earlier).close()
    assert tgir.Index.open_or_create(tmp_path, recipe).recipe.versions.frame_finder == 1


def test_an_index_without_frames_names_no_old_finder():
    stored = tgir.load_preset("fast").model_dump() | {"versions": {"frame_finder": 1}}
    assert tgir.Recipe.parse_stored(stored, "an index") == tgir.load_preset("fast")


@pytest.mark.parametrize(
    ("fixture", "finder"), [("format_1_cells", 1), ("format_2", 1), ("format_3", 2)]
)
def test_a_stored_recipe_is_migrated(tmp_path, fixture, finder):
    old = shutil.copytree(Path(__file__).parent / "store" / fixture, tmp_path / "old")
    recipe = tgir.Index.open(old).recipe
    assert recipe.versions.frame_finder == finder
    assert recipe.verification == tgir.load_preset("default").verification


@pytest.mark.parametrize(
    ("line", "is_on"), [("", True), ("weight = 4", True), ("weight = 0", False)]
)
def test_a_preset_files_local_descriptors_are_used_to_rank(presets, tmp_path, line, is_on):
    text = f'{presets.fast.read_text()}\n[cells]\nnetwork = "dinov2"\n{line}\n'
    (path := tmp_path / "own.toml").write_text(text)
    assert bool(tgir.load_preset(path).verification) == is_on


def test_local_descriptors_that_are_turned_on_are_used_to_rank():
    assert tgir.load_preset("fast", {"cells": "on"}).verification
    assert not tgir.load_preset("fast", {"cells": "on", "verification": "off"}).verification
