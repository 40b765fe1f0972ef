"""The real engine-building code, on the real models, through TensorRT-RTX. Nothing is executed."""

import inspect
from dataclasses import replace

import pytest

import tgir
from support.gpu import small_models, tensorrt
from tgir.describe.local_descriptors import LocalDescriptorMaker
from tgir.describe.regions import RegionMaker
from tgir.localise.grounding import Grounder
from tgir.localise.sharpening import Sharpener
from tgir.models.graph import Graph
from tgir.models.library import ModelLibrary
from tgir.presets import preset_names
from tgir.runtimes import select_runtime
from tgir.runtimes.self_test import SELF_TEST
from tgir.runtimes.tensorrt.builder import build
from tgir.runtimes.tensorrt.profiles import Profile
from tgir_bench import random_models

rtx = pytest.importorskip("tensorrt_rtx", reason="needs TensorRT-RTX, which is for Linux x86-64")

pytestmark = pytest.mark.filterwarnings("ignore:.*no-ops in TensorRT-RTX")

MODELS = {
    network.model: ModelLibrary().model(network.model)
    for preset in preset_names()
    for network in tgir.load_preset(preset).networks
}
GRAPHS = [(name, path.stem) for name in MODELS for path in sorted(MODELS[name].home.glob("*.onnx"))]


@pytest.mark.parametrize("precision", ["float16", pytest.param("float32", marks=pytest.mark.full)])
@pytest.mark.parametrize(("model", "name"), GRAPHS)
def test_each_presets_graphs_build(model, name, precision):
    graph = MODELS[model].graph(name)
    plan = build(rtx, graph, precision, b"").plan
    weights = sum(
        int(entry.value)
        for tensor in graph.linked().graph.initializer
        for entry in tensor.external_data
        if entry.key == "length"
    )
    # The plan holds the weights, so its size shows their precision. The localiser uses only some.
    assert 0.7 < len(plan) / (weights / 2 if precision == "float16" else weights) < 1.45


def test_the_papers_largest_input_builds():
    graph = replace(MODELS["vgg16"].graph("image"), layers=frozenset(["conv5_3"]), size=1440)
    assert build(rtx, graph, "float16", b"").plan


def test_a_trained_localiser_builds(tmp_path):
    import torch
    from safetensors.torch import save_model

    from tgir_export.architectures import GraphSpec
    from tgir_export.exporter import write_graphs
    from tgir_export.training.detectors import Detectors, Training

    detectors = Detectors(torch.rand(9, 32), 5, Training(kernels=(1, 2, 3), erasure=True))
    save_model(detectors, weights := tmp_path / "model.safetensors")
    inputs = {"tokens": ("batch", 8, 8, 32), "phrases": ("batch", "count", 5)}
    write_graphs({"localiser": GraphSpec(detectors, inputs, ("heat",))}, weights, tmp_path)
    assert build(rtx, Graph(tmp_path / "localiser.onnx", weights, ""), "float16", b"").plan


@pytest.mark.parametrize("precision", ["float16", "float32"])
def test_the_steps_between_the_networks_build(precision):
    dinov2, siglip = random_models.networks(select_runtime("cpu")).values()
    makers = LocalDescriptorMaker(dinov2), RegionMaker(siglip, 32)
    for owner in (*makers, Sharpener(dinov2), Grounder(siglip, None)):
        assert build(rtx, owner.step.graph, precision, b"").plan


def test_the_self_test_builds():
    assert build(rtx, SELF_TEST, "float16", b"").plan


def test_a_build_can_be_cancelled():
    with pytest.raises(tgir.DeviceError, match="building"):
        build(rtx, SELF_TEST, "float16", b"", cancelled=lambda: True)


def test_the_parsers_reason_is_passed_on():
    graph = small_models.graph()
    graph.model.graph.node[-1].op_type = "NoSuchOperator"
    with pytest.raises(tgir.ModelError, match=r"cannot read small/image\.onnx: .*[Pp]lugin"):
        build(rtx, graph, "float32", b"")


def test_the_builders_reason_is_passed_on(monkeypatch):
    graph = small_models.graph()
    monkeypatch.setattr("tgir.runtimes.tensorrt.builder.PROFILES", [Profile(9, 2)])
    with pytest.raises(tgir.DeviceError, match=r"building .* small/image\.onnx: .*Error Code"):
        build(rtx, graph, "float32", b"")


def test_the_stand_in_invents_nothing(simulated):
    """Each of its classes, methods and parameters is in the real bindings."""
    stand_in = tensorrt.stand_in(simulated)
    kinds = [kind for kind in vars(stand_in).values() if inspect.isclass(kind)]
    assert len(kinds) > 8
    for name, kind in ((n, k) for n, k in vars(stand_in).items() if k in kinds):
        for member, ours in vars(kind).items():
            if not member.startswith("_"):
                theirs = getattr(getattr(rtx, name), member)
                if inspect.isfunction(ours):
                    for parameter in inspect.signature(ours).parameters:
                        assert f"{parameter}:" in theirs.__doc__, (name, member, parameter)
