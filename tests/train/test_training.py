import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gensim.models import KeyedVectors
from numpy.testing import assert_allclose
from PIL import Image
from safetensors.numpy import load_file

import tgir
from support.pictures import photo
from tgir.models.library import ModelLibrary
from tgir.progress import silent
from tgir_export.training import Training, train_localiser, words

QUICK = {"backbone": "tiny-convnet", "min_images": 5, "epochs": 12, "batch": 8}
THINGS = {"cat": "chelsea.png", "rocket": "rocket.jpg", "astronaut": "astronaut.png"}


@pytest.fixture(autouse=True)
def english(monkeypatch):
    """NLTK's tagger, taught a few sentences, so that no data set or network is needed."""
    from nltk.tag import PerceptronTagger

    tagger = PerceptronTagger(load=False)
    tags = {"a": "DT", "the": "DT", "sits": "VBZ", "small": "JJ", "on": "IN", ".": "."}
    nouns = [*THINGS, "kitten", "missile", "wall", "zebra"]
    tagger.decode_json_params([{}, tags | dict.fromkeys(nouns, "NN"), ["JJ", "DT"]])
    english = tagger, frozenset({"a", "the", "on"})
    monkeypatch.setattr("tgir_export.training.job.load_english", lambda may_download: english)
    return english


def scene(noun, corner, seed=0):
    """The thing fills one quarter of a noisy grey picture."""
    picture = Image.fromarray(np.random.default_rng(seed).integers(118, 138, (128, 128, 3), "u1"))
    picture.paste(photo(THINGS[noun]).resize((64, 64)), (corner % 2 * 64, corner // 2 * 64))
    return picture


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    (folder / "images").mkdir()
    rows = ["image,caption"]
    for number in range(36):
        noun = list(THINGS)[number % 3]
        scene(noun, number % 4, number).save(folder / "images" / f"{number}.png")
        rows.append(f"{number},A small {noun} sits on the {'wall' if number == 0 else '.'}")
    (folder / "captions.csv").write_text("\n".join(rows))
    return folder


@pytest.fixture
def train(presets, scenes, tmp_path):
    def train(name="mine", progress=silent, word_vectors=None, cache=None, **settings):
        train_localiser(
            tgir.read_collection(scenes / "images", scenes / "captions.csv"),
            tmp_path / name,
            Training.parse(**QUICK | settings),
            word_vectors=word_vectors,
            cache=cache,
            progress=progress,
        )
        return tmp_path / name

    return train


def revision(folder):
    return ModelLibrary().model(str(folder)).card.revision


@pytest.mark.parametrize(
    "settings",
    [{}, {"kernels": (1, 2, 3), "erasure": True}, {"fine_tune_from": 11, "rate": 0.003}],
    ids=["single", "parallel erasure", "fine-tuned"],
)
def test_it_learns_to_point_from_captions_alone(train, settings):
    localiser = tgir.Localiser.load(trained=train(**settings))
    hits = []
    for noun in THINGS:
        for corner in range(4):
            x, y = localiser.locate(scene(noun, corner, 99), f"The {noun.upper()}").peak
            hits.append(x // 64 + 2 * (y // 64) == corner)
    assert sum(hits) >= 8  # chance is 3, and one of three nouns can be told by the others' absence


def test_the_command_writes_a_model_that_runs_without_torch(command, presets, scenes, tmp_path):
    images = shutil.copytree(scenes / "images", tmp_path / "images")
    (images / "7.png").write_text("<html>")
    options = [f"--{key.replace('_', '-')}={value}" for key, value in QUICK.items()]
    arguments = images, "--captions", scenes / "captions.csv", "--out", tmp_path / "mine", *options
    result = command("train", *arguments, "--json")
    outcome = json.loads(result.out)
    assert (result.status, outcome["images"], outcome["nouns"]) == (3, 35, 3)
    assert list(outcome["held_out_loss"]) == ["10", "12"]
    assert "Failed: 7.png" in result.err
    assert {path.name for path in (tmp_path / "mine").iterdir()} == {
        *("localiser.onnx", "model.json", "model.safetensors", "tagger.json", "vocabulary.json")
    }
    assert len({path.stat().st_mode for path in (tmp_path / "mine").iterdir()}) == 1
    assert "already holds a finished model" in command("train", *arguments).err

    script = """
import sys, tgir
print(tgir.Localiser.load(trained=sys.argv[1]).locate(sys.argv[2], "cat").peak)
assert not {"torch", "gensim", "timm"} & set(sys.modules)
"""
    arguments = tmp_path / "mine", images / "3.png"
    peak = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True)
    located = command("locate", arguments[1], "cat", "--localiser", arguments[0], "--json")
    assert str(tuple(json.loads(located.out)["peak"])) == peak.strip()


def test_a_frozen_backbone_runs_once_for_guidance_and_descriptor(
    train, command, presets, archive, runs, tmp_path
):
    folder, path = train(size=256), tmp_path / "x.tgir"
    runs.clear()
    options = "--captions", archive.captions, "--preset", presets.guided, "--localiser", folder
    assert command("index", archive.images, path, *options).status == 0
    assert runs == {"image": 7, "localiser": 6}

    assert "siglip" not in (facts := command("info", path).out)
    assert str(folder) in facts
    index = tgir.Index.open(path)
    index.add([tgir.Record(text, scene("cat", 0), text) for text in ("cat", "zebra", " ")])
    assert_allclose(index.descriptor("zebra"), index.descriptor(" "), atol=1e-6)
    assert abs(index.descriptor("cat") - index.descriptor(" ")).max() > 1e-3
    with pytest.raises(tgir.InputError, match="knows no word of 'zebra'"):
        index.search(id="coins.png", text="zebra")

    models = shutil.copytree(ModelLibrary().folder, tmp_path / "models")
    folder.rename(models / "mine")
    with pytest.raises(tgir.ModelError, match="If it has moved"):
        tgir.Index.open(path).search(id="coins.png", text="cat")
    assert tgir.Index.open(path, models=models).search(id="coins.png", text="cat")
    train(size=256, seed=1)
    with pytest.raises(tgir.ModelError, match="other weights"):
        tgir.Index.open(path).search(id="coins.png", text="cat")


def test_any_recipe_takes_it_and_a_sweep_shares_its_backbone(
    train, command, presets, runs, tmp_path
):
    folders = train("a", epochs=1), train("b", epochs=1, kernels=(2,))
    recipe = tgir.load_preset(presets.default, {"localiser.trained": folders[0]})
    index = tgir.Index.create(tmp_path / "x", recipe)
    index.add([tgir.Record(noun, scene(noun, 1), noun) for noun in THINGS])
    assert len(index.search(image=scene("cat", 2), text="cat")) == 3

    (tmp_path / "set/val").mkdir(parents=True)
    scene("cat", 0).save(tmp_path / "set/val/a.png")
    lines = [{"image": "a.png", "phrase": p, "boxes": [[0, 0, 128, 128]]} for p in ("cat", "zebra")]
    (tmp_path / "set/val_phrases.jsonl").write_text("\n".join(map(json.dumps, lines)))
    runs.clear()
    options = [f"--localiser={folder}" for folder in folders]
    result = command("eval", tmp_path / "set", "--preset", presets.guided, *options, "--json")
    assert [(row["pointing"], row["unknown"]) for row in json.loads(result.out)] == [(100, 50)] * 2
    assert runs == {"image": 1, "localiser": 2}


@pytest.mark.parametrize("settings", [{}, {"fine_tune_from": 2}], ids=["frozen", "fine-tuned"])
def test_an_interrupted_run_resumes_to_the_same_weights(train, runs, tmp_path, settings):
    steps, settings = [], settings | {"epochs": 4}

    def stop(progress):
        if progress.task == "Training":
            steps.append(progress.done)
            if len(steps) == 13:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train("stopped", stop, **settings)
    with pytest.raises(tgir.ModelError, match="no finished model"):
        tgir.Localiser.load(trained=tmp_path / "stopped")
    with pytest.raises(tgir.InputError, match="other settings"):
        train("stopped", rate=0.5, **settings)
    assert runs["image"] == 36
    resumed = train("stopped", stop, **settings)
    assert steps == [*range(1, 14), *range(11, 21)]
    assert revision(resumed) == revision(train("undisturbed", **settings))


def test_fine_tuning_leaves_the_first_four_convolutions(train):
    tuned = load_file(train(epochs=2, fine_tune_from=2) / "model.safetensors")
    base = load_file(ModelLibrary().model("tiny-convnet").file("model.safetensors"))
    names = "conv1.0", "conv1.3", "conv1.6", "layer1.0.conv1", "layer1.0.conv2", "layer4.0.conv2"
    same = [(tuned[f"image.model.{n}.weight"] == base[f"{n}.weight"]).all() for n in names]
    assert same == [True] * 4 + [False] * 2


def test_a_kept_cache_spares_the_backbone_and_mends_itself(train, runs, tmp_path):
    first = train("a", cache=tmp_path / "cache", epochs=1)
    damaged = next((tmp_path / "cache").iterdir())
    damaged.write_bytes(damaged.read_bytes()[:500])
    runs.clear()
    assert revision(train("b", cache=tmp_path / "cache", epochs=1)) == revision(first)
    assert runs["image"] == 1
    train("c", cache=tmp_path / "cache", epochs=1, size=96)
    assert runs["image"] == 37


@pytest.mark.parametrize("name", ["glove.txt", "vectors.txt.gz", "vectors.bin"])
def test_an_unknown_word_takes_the_nearest_noun_in_a_named_file(english, tmp_path, name):
    vectors = KeyedVectors(3)
    vectors.add_vectors([*THINGS, "Kitten", "missile"], [*np.eye(3), (9, 2, 1), (0, 1, 0.5)])
    vectors.save_word2vec_format(tmp_path / name, binary="bin" in name, write_header="vec" in name)
    captions, settings = [f"a {noun}" for noun in THINGS], Training(min_images=1)
    read = words.read_words(captions, english, settings, tmp_path / name, silent)
    assert read.vocabulary.nearest == {"kitten": "cat", "missile": "rocket"}


def test_a_phrases_map_is_the_sum_of_its_nouns(train, tmp_path):
    (tmp_path / "glove.txt").write_text("cat 1 0\nrocket 0 1\nkitten 2 1\nsmall 0 1\n")
    localiser = tgir.Localiser.load(trained=train(word_vectors=tmp_path / "glove.txt"))
    phrases = "cat", "a small kitten", "rocket", "cat on the rocket"
    maps = localiser.locate_many(scene("cat", 1), phrases)
    cat, kitten, rocket, both = (heatmap.grid.ravel() for heatmap in maps)
    assert_allclose(kitten, cat, atol=1e-6)
    terms = np.stack([cat, rocket, np.ones_like(cat)], 1)
    weights = np.linalg.lstsq(terms, both)[0]
    assert_allclose(terms @ weights, both, atol=1e-4)
    assert min(weights[:2]) > 0.01


def test_real_captions_give_nouns_and_their_neighbours(shared, monkeypatch):
    monkeypatch.setattr("nltk.data.path", [str(shared / "nltk_data")])
    records = tgir.read_collection(shared / "flickr/val", shared / "flickr/val_captions.csv")
    english = words.load_english(may_download=False)
    read = words.read_words([r.caption for r in records], english, Training(), None, silent)
    assert {"dog", "man", "woman", "water"} <= set(read.vocabulary.nouns)
    assert not {"the", "running", "young", "guitar", "."} & set(read.vocabulary.nouns)
    assert read.vocabulary.nearest["ocean"] == "water"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"min_images": 13}, r"Lower --min-images.*cat \(12\)"),
        ({"kernels": (1, 4)}, "4 cells across"),
        ({"layer": "pooled"}, "feature maps of tiny-convnet are: features"),
        ({"backbone": "tiny-dinov2", "fine_tune_from": 1}, "can be fine-tuned"),
        ({"backbone": "tiny-dinov2", "size": 64}, "takes 42 px"),
        ({"fine_tune_from": 99}, "after the last"),
        ({"epochs": 0}, "epochs"),
        ({"word_vectors": Path(__file__)}, "Cannot read the word vectors"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(train, tmp_path, settings, message):
    with pytest.raises(tgir.InputError, match=message):
        train(**settings)
    assert not (tmp_path / "mine").exists()


def test_divergence_is_an_error_and_a_lower_rate_reuses_the_maps(train, runs):
    with pytest.raises(tgir.InputError, match="diverged in epoch 2"):
        train(rate=1e30, batch=64)
    train(epochs=1)
    assert runs["image"] == 36


@pytest.mark.parametrize("may_download", [True, False])
def test_missing_nltk_data_names_the_remedy(monkeypatch, may_download):
    asked = []

    def offline(package, **options):
        asked.append(package)
        raise ValueError("no route to host")

    monkeypatch.setattr("nltk.data.path", [])
    monkeypatch.setattr("nltk.download", offline)
    with pytest.raises(tgir.ModelError, match="NLTK_DATA"):
        words.load_english(may_download)
    assert bool(asked) == may_download
