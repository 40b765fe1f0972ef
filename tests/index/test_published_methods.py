"""Each of the two papers' settings, through the public API, against plain NumPy."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import tgir
from support import reference
from support.pictures import PHOTOS, photo, side_by_side
from support.reference import l2
from tgir.localise.heatmap import resized
from tgir.models.library import ModelLibrary
from tgir.pictures.canvas import Canvas
from tgir.pictures.images import read_picture
from tgir.runtimes import Network, select_runtime

CROPS = {
    f"{name} {at}": photo(name).resize((150, 120)).crop((8 * at, 5 * at, 110 + 8 * at, 100))
    for name in PHOTOS
    for at in range(4)
}


@pytest.fixture
def build(presets, tmp_path):
    def build(preset, changes=None, pictures=CROPS, caption=None):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.tgir"
        index = tgir.Index.create(path, tgir.load_preset(getattr(presets, preset), changes))
        report = index.add(tgir.Record(name, image, caption) for name, image in pictures.items())
        assert report.added == len(pictures)
        return index

    return build


def feature_maps(pictures, canvas):
    network = Network(ModelLibrary().model("tiny-convnet"), select_runtime("cpu"), canvas)
    pixels = np.stack([read_picture(picture).on_canvas(canvas) for picture in pictures])
    return network.run("image", pixels=pixels)["features"].transpose(0, 3, 1, 2)


def descriptors(index):
    return np.stack([index.descriptor(name) for name in index.ids()]).astype(np.float64)


def scores(index, **query):
    found = {hit.id: hit.score for hit in index.search(**query, k=len(index))}
    return np.array([found.get(name, np.nan) for name in index.ids()])


def pca(learnt_on, dimensions, centre=True):
    variances, axes = np.linalg.eigh(np.cov(learnt_on.T))
    projection = (axes / np.sqrt(variances.clip(1e-30)))[:, ::-1][:, :dimensions]
    return lambda x: l2((x - centre * learnt_on.mean(0)) @ projection)


@pytest.mark.parametrize("pooling", ["sum", "dataset-prior"])
def test_guided_pooling_reads_the_captions_heatmap(build, presets, pooling):
    pictures = dict(list(CROPS.items())[::4])
    index = build("guided", {"pooling": pooling, "beta": 2}, pictures, "cat")
    maps, localiser = (
        feature_maps(pictures.values(), Canvas(256)),
        tgir.Localiser.load(presets.guided),
    )
    heat = np.stack([resized(localiser.locate(p, "cat").grid, (8, 8)) for p in pictures.values()])
    prior = maps.sum((0, 1)) if pooling == "dataset-prior" else np.ones((8, 8))
    expected = reference.pool(maps, "spoc", heat, 2, prior=prior)
    assert_allclose(descriptors(index), expected, atol=5e-4)
    assert abs(expected - reference.pool(maps, "spoc", prior=prior)).max() > 2e-3
    query = {"image": CROPS["coins.png 0"], "text": "cat"}
    assert_allclose(scores(index, **query), expected @ expected[5], atol=1e-3)


def test_the_dataset_prior_follows_the_gallery(build):
    index = build("guided", {"pooling": "dataset-prior"})
    index.remove(index.ids()[2:])
    maps = feature_maps(list(CROPS.values())[:2], Canvas(256))
    assert_allclose(
        descriptors(index), reference.pool(maps, "spoc", prior=maps.sum((0, 1))), atol=5e-4
    )


def test_a_network_that_only_guides_sees_only_captioned_pictures(build, runs):
    index = build("guided", pictures={"a": CROPS["coins.png 0"], "b": CROPS["brick.png 0"]})
    assert runs == {"image": 2}
    index.add([tgir.Record("c", photo("coins.png")), tgir.Record("d", photo("coins.png"), "cat")])
    assert runs == {"image": 5, "text": 1, "localiser": 1}


@pytest.mark.parametrize("centre", [True, False])
def test_textbook_whitening(build, centre):
    changes = {"whitening": "pca", "whitening.dimensions": 5, "whitening.centre": centre}
    index = build("guided", changes)
    whitened = pca(descriptors(index), 5, centre)(descriptors(index))
    assert_allclose(scores(index, id=index.ids()[0])[1:], whitened[1:] @ whitened[0], atol=0.01)
    assert index.info().bytes_per_image == 5 * 2


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("preset", ["guided", "medium", "small", "tiny"])
def test_the_smallest_galleries_work(build, preset, count):
    everything = {"whitening": "pca", "expansion": "on", "diffusion": "walk"}
    pictures = {name: photo(name) for name in list(PHOTOS)[:count]}
    index = build(preset, everything if preset == "guided" else {}, pictures)
    assert np.isfinite(scores(index, image=np.zeros((1, 1), np.uint8))).all()
    for name, picture in pictures.items():
        assert index.search(image=picture, rerank=False)[0].id == name


def test_the_random_walk_ranks_what_it_reaches_and_leaves_the_rest_to_the_cosine(build):
    changes = {"diffusion": "walk", "diffusion.neighbours": 2, "diffusion.seeds": 1}
    index = build("guided", changes)
    held = descriptors(index).astype(np.float16).astype(np.float32)  # as the gallery holds them
    cosines = held @ held.T
    others = cosines - 2 * np.eye(len(cosines))
    affinity = sparse.csr_array(cosines * (others >= np.sort(others)[:, [-2]]))
    walk = reference.diffuse(affinity, np.eye(len(cosines))[:1], 0.9, 20)[0]
    assert 1 < (walk > 0).sum() < len(walk)
    own = cosines[0]
    expected = np.where(walk > 0, walk**0.25, own - 1)
    assert_allclose(scores(index, id=index.ids()[0])[1:], expected[1:], atol=1e-4)
    assert_allclose(scores(index, id=index.ids()[0], rerank=False)[1:], own[1:], atol=1e-5)


def test_query_expansion_adds_the_nearest_other_pictures(build):
    changes = {"whitening": "pca", "whitening.dimensions": 5, "expansion.neighbours": 3}
    index = build("guided", changes | {"expansion.power": 2})
    x = pca(descriptors(index), 5)(descriptors(index))
    nearest = np.argsort(-x @ x[0])[1:4]
    expanded = l2(x[0] + (x[nearest] @ x[0]) ** 2 @ x[nearest])
    assert_allclose(scores(index, id=index.ids()[0])[1:], x[1:] @ expanded, atol=0.01)
    assert abs(x @ expanded - x @ x[0]).max() > 0.05


def test_patches_come_from_one_map_for_each_scale(build, runs):
    picture, expected = photo("coffee.png"), []
    index = build("medium", {"size": 128}, {"coffee": picture})
    assert runs["image"] == 4
    for level in (1, 2, 3, 4):
        maps = feature_maps([picture], Canvas(64 * (level + 1)))
        for y, x in 2 * np.array(list(np.ndindex(level, level))):
            quarters = [maps[..., y + a :, x + b :][..., :2, :2] for a in (0, 2) for b in (0, 2)]
            expected.append(l2(np.hstack([reference.pool(q, "max")[0] for q in quarters])))
    assert len(expected) == 30
    assert_allclose(index.descriptor("coffee"), expected, atol=3e-4)


def test_square_patches_keep_the_pictures_shape(build):
    wide = side_by_side(photo("coffee.png"), photo("chelsea.png"))
    index = build("medium", {"patches": "square", "grid": 1, "levels": 3}, {"wide": wide})
    maps = feature_maps([wide], Canvas(2 * index.recipe.networks[0].size, padded=True))
    half = maps.shape[-1] // 2
    left, right = (reference.pool(maps[..., :half, x : x + half], "max")[0] for x in (0, half))
    assert_allclose(index.descriptor("wide")[[5, 7]], [left, right], atol=3e-4)


@pytest.mark.parametrize("shape", ["rectangular", "square"])
def test_a_patch_does_not_depend_on_its_batch(build, shape):
    changes = {"patches": shape, "localiser.network": "siglip", "beta": 1}
    recipe = {"layer": "features", "pooling": "max", "levels": 2, "grid": 2, "size": 96} | changes
    index = build("guided", recipe, {})
    mixed = [(name, photo(name), caption) for name, (caption, _) in PHOTOS.items()]
    index.add([tgir.Record(*record) for record in mixed])
    for name, picture, caption in mixed[:3]:
        index.add([tgir.Record("alone", picture, caption)])
        assert_allclose(index.descriptor("alone"), index.descriptor(name), atol=1e-3)
    index.add([tgir.Record("alone", photo("camera.png"), "")])
    assert abs(index.descriptor("alone") - index.descriptor("camera.png")).max() > 2e-3


def test_spatial_search_takes_the_mean_distance_to_the_nearest_patch(build):
    index = build("medium", {"whitening": "off"}, dict(list(CROPS.items())[::2]))
    patches = descriptors(index)
    distances = reference.patch_distances(patches[0], patches).min(2).mean(1)
    assert_allclose(scores(index, id=index.ids()[0])[1:], 1 - distances[1:] ** 2 / 2, atol=1e-3)


@pytest.mark.parametrize(("preset", "bits"), [("small", 4), ("tiny", 1)])
def test_codes_are_cut_at_quantiles(build, preset, bits):
    pictures = CROPS | {f"grey {name}": photo(name).convert("L") for name in list(PHOTOS)[:4]}
    index = build(preset, pictures=pictures)
    values, power = descriptors(index), index.recipe.code.power
    values = values**power / (values**power).sum(1, keepdims=True) if power else values
    cuts = np.quantile(values, np.arange(1, 2**bits) / 2**bits, axis=0, method="midpoint")
    levels = (values[:, None] > cuts + 1e-6).sum(1)
    expected = 1 - 2 * abs(levels - levels[0]).sum(1) / cuts.size
    assert_allclose(scores(index, id=index.ids()[0])[1:], expected[1:], atol=1e-5)


@pytest.mark.parametrize("preset", ["medium", "small"])
def test_filters_removals_and_reopening_work_on_patches_and_codes(
    presets, archive, tmp_path, preset
):
    index = tgir.Index.create(tmp_path / "x", getattr(presets, preset))
    index.add(archive.read())
    index.refit()
    index.remove("brick.png")
    hits = index.search(id="coins.png", where={"year": [1938, 2015]})
    assert {hit.id for hit in hits} == {"camera.png", "rocket.jpg"}
    assert tgir.Index.open(index.path).search(id="coins.png", where={"year": [1938, 2015]}) == hits
    assert index.search(id="coins.png", k=2) == index.search(id="coins.png")[:2]
    assert [hit.id for hit in index.search(text="cat")] == ["chelsea.png"]


def test_what_is_learnt_on_another_index_stays_with_this_one(build):
    changes = {"whitening": "pca", "whitening.dimensions": 5}
    teacher = build("guided", {"beta": 3})
    whiten = pca(descriptors(teacher), 5)
    pictures = {name: photo(name) for name in list(PHOTOS)[:3]}
    index = build("guided", changes | {"beta": 0, "learn_from": teacher.path}, pictures)
    with pytest.raises(tgir.InputError, match="does not hold the part"):
        build("guided", changes | {"beta": 0, "pooling": "max", "learn_from": teacher.path})
    shutil.rmtree(teacher.path)
    x = whiten(descriptors(index))
    reopened = tgir.Index.open(index.path)
    assert_allclose(scores(reopened, id=index.ids()[0])[1:], x[1:] @ x[0], atol=0.01)


def test_codes_learnt_elsewhere_ignore_the_rest_of_the_gallery(build):
    teacher = build("small", {"code.dimensions": 16})
    index = build("small", {"code.dimensions": 16, "learn_from": teacher.path})
    index.remove(index.ids()[3:])
    first = index.ids()[0]
    assert_allclose(scores(index, id=first)[1:], scores(teacher, id=first)[1:3])
    assert index.info().bytes_per_image == 8


def test_two_networks_are_joined_in_one_code(presets, archive, tmp_path):
    second = '[[networks]]\nname = "b"\nmodel = "tiny-dinov2"\n'
    second += '[[parts]]\nname = "class_token"\nnetwork = "b"\nlayer = "class_token"\n'
    (tmp_path / "both.toml").write_text(presets.small.read_text() + second)
    index = tgir.Index.create(tmp_path / "x", tmp_path / "both.toml")
    index.add(archive.read())
    assert_allclose(
        np.linalg.norm(index.descriptor("coins.png").reshape(2, 32), axis=1) ** 2, 0.5, 1e-2
    )
    assert index.info().bytes_per_image == 32
    assert index.search(image=archive.images / "coins.png")[0].id == "coins.png"
