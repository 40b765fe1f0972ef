"""Backbones from timm and torchvision, against the models as their libraries run them."""

import numpy as np
import pytest
import timm
import torch
import torchvision
from numpy.testing import assert_allclose
from torch.nn import functional

import tgir
from support.pictures import photo
from tgir.models.library import ModelLibrary
from tgir.pictures.canvas import Canvas
from tgir.runtimes import Network, select_runtime
from tgir_export import export_model

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
full = pytest.mark.full


def pixels_of(side):
    return np.array(photo("coffee.png").resize((side, side)))[None]


def normalised(side, statistics=IMAGENET):
    values = torch.tensor(pixels_of(side)).permute(0, 3, 1, 2) / 255
    return torchvision.transforms.functional.normalize(values, *statistics)


def layers_of(folder, name, side, only=()):
    network = Network(ModelLibrary(folder).model(name), select_runtime("cpu"), Canvas(side))
    network.layers.update(only)
    return network.run("image", pixels=pixels_of(side))


def assert_same(ours, theirs):
    theirs = theirs.detach().numpy()
    theirs = theirs.transpose(0, 2, 3, 1) if theirs.ndim == 4 else theirs
    assert_allclose(ours, theirs, atol=1e-3 * abs(theirs).max())
    assert theirs.any()


def test_vgg16_gives_each_published_layer():
    model = timm.create_model("vgg16.tv_in1k", pretrained=True).eval()
    ours, conv5_2 = layers_of(None, "vgg16", 256), model.features[:28](normalised(256))
    pool5 = model.features[28:](conv5_2)
    fc1 = model.pre_logits.fc1(functional.adaptive_avg_pool2d(pool5, 7)).relu()
    fc2 = model.pre_logits.fc2(fc1).relu().flatten(1)
    expected = {
        "conv5_2": conv5_2,
        "conv5_3": model.features[28:30](conv5_2),
        "pool5": pool5,
        "fc1": fc1.flatten(1),
        "fc2": fc2,
        "softmax": model.head.fc(fc2).softmax(1),
    }
    assert list(ours) == list(expected)
    for name, right in expected.items():
        assert_same(ours[name], right)
    assert ours["softmax"].argmax() in (967, 968)  # espresso, or cup
    assert_same(layers_of(None, "vgg16", 99, ["pool5"])["pool5"], model.features(normalised(99)))


def test_unused_layers_and_their_weights_are_left_out():
    network = Network(ModelLibrary().model("vgg16"), select_runtime("cpu"))
    network.layers.add("conv5_3")
    graph = network.graph("image").weightless().graph
    assert [output.name for output in graph.output] == ["conv5_3"]
    assert 14e6 < sum(np.prod(tensor.dims) for tensor in graph.initializer) < 15e6


@pytest.mark.parametrize(
    ("name", "maps"),
    [
        ("alexnet", ["conv4", "conv5", "pool5"]),
        pytest.param("vgg19", ["conv5_3", "conv5_4", "pool5"], marks=full),
        pytest.param("resnet101", ["features"], marks=full),
        pytest.param("resnet152", ["features"], marks=full),
    ],
)
def test_a_torchvision_file_is_exported(command, tmp_path, name, maps):
    torch.manual_seed(0)
    options = {"zero_init_residual": True} if "resnet" in name else {}
    model = torchvision.models.get_model(name, num_classes=7, **options).eval()
    saved = {"state_dict": {f"module.{k}": v for k, v in model.state_dict().items()}, "epoch": 3}
    torch.save(saved, tmp_path / "mine.pth")
    options = "--architecture", name, "--out", tmp_path / "mine"
    assert command("export", tmp_path / "mine.pth", *options).status == 0
    card = ModelLibrary(tmp_path).model("mine").card
    assert list(card.layers)[: len(maps)] == list(card.any_size[: len(maps)]) == maps
    assert_same(layers_of(tmp_path, "mine", 256)["softmax"], model(normalised(256)).softmax(1))


@pytest.mark.parametrize("name", ["resnet18.a1_in1k", pytest.param("resnet50", marks=full)])
def test_a_timm_name_is_exported_and_takes_any_size(tmp_path, name):
    export_model(name, tmp_path / "resnet", size=64)
    model, ours = (
        timm.create_model(name, pretrained=True).eval(),
        layers_of(tmp_path, "resnet", 200),
    )
    assert_same(ours["features"], model.forward_features(normalised(200)))
    assert_same(ours["softmax"], model(normalised(200)).softmax(1))


def test_a_transformer_gives_its_tokens_as_a_map_at_one_size(tmp_path):
    torch.manual_seed(0)
    model = timm.create_model("test_vit3", num_classes=0, depth=1).eval()
    timm.models._hub.save_for_hf(model, tmp_path / "source", {}, {"depth": 1}, True)
    export_model(str(tmp_path / "source"), tmp_path / "vit")
    card, settings = ModelLibrary(tmp_path).model("vit").card, model.pretrained_cfg
    assert (card.size, list(card.layers), card.any_size) == (160, ["features", "pooled"], ())
    tokens = model.forward_features(normalised(160, (settings["mean"], settings["std"])))
    assert_same(layers_of(tmp_path, "vit", 160)["features"].reshape(1, 100, -1), tokens[:, 1:])


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("weights.pth", {}, "--architecture"),
        ("weights.pth", {"architecture": "vgg99"}, "no architecture 'vgg99'"),
        ("weights.pth", {"architecture": "resnet18"}, "Cannot load .* as resnet18: .*Missing"),
        ("absent.pth", {"architecture": "resnet18"}, "not a file"),
        ("vgg99", {}, "no file, folder or timm model"),
        ("resnet50.absent", {}, "timm has no"),
    ],
)
def test_unusable_requests_are_refused(tmp_path, monkeypatch, source, options, message):
    monkeypatch.chdir(tmp_path)
    torch.save({"stray": torch.zeros(1)}, "weights.pth")
    with pytest.raises(tgir.ModelError, match=message):
        export_model(source, tmp_path / "out", **options)
    assert [path.name for path in tmp_path.iterdir()] == ["weights.pth"]


def test_a_checkpoints_pickled_code_is_not_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    torch.save({"weight": Touch()}, tmp_path / "weights.pth")
    with pytest.raises(tgir.ModelError, match="Cannot load"):
        export_model(str(tmp_path / "weights.pth"), tmp_path / "out", architecture="resnet18")
    assert not (tmp_path / "touched").exists()
