import re
import shutil

import numpy as np
import pytest
import torch
import transformers
from safetensors.numpy import save_file

import tgir
from support.pictures import photo
from tgir.models.card import WEIGHTS
from tgir.models.library import BUILT_IN, ModelLibrary, built_in_names
from tgir.progress import silent
from tgir.runtimes import Network, select_runtime
from tgir_export import export_model
from tgir_export.architectures import BY_MODEL_TYPE
from tgir_export.checkpoint import fetch_checkpoint
from tgir_export.exporter import TOLERANCE, compare_with_pytorch


def run(folder, name, graph, **inputs):
    return Network(ModelLibrary(folder).model(name), select_runtime("cpu")).run(graph, **inputs)


def test_siglip_graphs_equal_the_unwrapped_model(tiny_checkpoints, tiny_folder):
    model = transformers.AutoModel.from_pretrained(tiny_checkpoints / "tiny-siglip").eval()
    pixels = np.array(photo("coffee.png").resize((64, 64)))[None]
    token_ids = torch.tensor([[4, 7, 1, 0, 0, 0, 0, 0]])
    with torch.no_grad():
        seen = model.vision_model(torch.tensor(pixels).permute(0, 3, 1, 2) / 127.5 - 1)
        read = model.text_model(token_ids).pooler_output
        each_token_alone = model.vision_model.head(seen.last_hidden_state[0, :, None])
        cosines = torch.cosine_similarity(each_token_alone, read)

    image = run(tiny_folder, "tiny-siglip", "image", pixels=pixels)
    text = run(tiny_folder, "tiny-siglip", "text", token_ids=token_ids.numpy())["embedding"]
    phrases = text[None] / np.linalg.norm(text)
    heat = run(tiny_folder, "tiny-siglip", "localiser", tokens=image["tokens"], phrases=phrases)
    np.testing.assert_allclose(image["embedding"], seen.pooler_output, atol=1e-4)
    np.testing.assert_allclose(text, read, atol=1e-4)
    np.testing.assert_allclose(heat["cosines"].ravel(), cosines, atol=1e-4)
    head = run(tiny_folder, "tiny-siglip", "head", pooled=image["tokens"].reshape(1, 16, -1))
    np.testing.assert_allclose(head["embeddings"][0], each_token_alone, atol=1e-4)


def test_the_comparison_catches_a_wrong_graph(tiny_checkpoints, tiny_folder):
    spec = BY_MODEL_TYPE["dinov2"](tiny_checkpoints / "tiny-dinov2", 42).graphs["image"]
    spec.module.normalise.mean += 5
    with pytest.raises(tgir.ModelError, match="differs from PyTorch"):
        compare_with_pytorch(ModelLibrary(tiny_folder).model("tiny-dinov2").graph("image"), spec)


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=() if "small" in n else pytest.mark.full) for n in built_in_names()],
)
def test_built_in_graphs_match_pytorch(name, tmp_path):
    model, checkpoint = ModelLibrary().model(name), fetch_checkpoint(name, tmp_path, silent)
    for graph, spec in checkpoint.architecture(None).graphs.items():
        assert compare_with_pytorch(model.graph(graph), spec) < TOLERANCE / 10


def test_exporting_again_gives_the_built_in_model(command, tmp_path, monkeypatch):
    monkeypatch.setenv("TGIR_CPU_PRECISION", "float32")
    result = command("export", "dinov2-small", "--out", tmp_path / "again")
    assert (result.status, "image.onnx" in result.out) == (0, True)
    assert ModelLibrary(tmp_path).model("again").card == ModelLibrary().model("dinov2-small").card
    assert (tmp_path / "again" / WEIGHTS).is_file()
    pixels = np.array(photo("coffee.png").resize((224, 224)))[None]
    again = run(tmp_path, "again", "image", pixels=pixels)["tokens"]
    np.testing.assert_allclose(
        again, run(None, "dinov2-small", "image", pixels=pixels)["tokens"], atol=1e-3
    )


def test_built_in_graphs_hold_no_weights_or_paths():
    graphs = [path.read_bytes() for path in BUILT_IN.glob("*/*.onnx")]
    assert len(graphs) == 7
    assert all(len(graph) < 200_000 and not re.search(rb"\.py\b", graph) for graph in graphs)


def test_unusable_requests_are_refused(tiny_checkpoints, tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(tgir.ModelError, match="tgir exports: dinov2, siglip"):
        export_model(str(tmp_path), tmp_path / "out")
    with pytest.raises(tgir.ModelError, match="already exists"):
        export_model(str(tiny_checkpoints / "tiny-dinov2"), tmp_path)


def test_a_broken_checkpoint_is_refused(tiny_checkpoints, tmp_path):
    source = shutil.copytree(tiny_checkpoints / "tiny-dinov2", tmp_path / "source")
    save_file({"stray": np.zeros(1, np.float32)}, source / WEIGHTS)
    with pytest.raises(tgir.ModelError, match="lacks weights"):
        export_model(str(source), tmp_path / "out")
    (source / WEIGHTS).write_bytes(b"junk")
    with pytest.raises(tgir.ModelError, match="Cannot load"):
        export_model(str(source), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_siglip_exports_at_another_size(tiny_checkpoints, tmp_path):
    export_model(str(tiny_checkpoints / "tiny-siglip"), tmp_path / "larger", size=96)
    pixels = np.zeros((1, 96, 96, 3), np.uint8)
    assert run(tmp_path, "larger", "image", pixels=pixels)["tokens"].shape == (1, 6, 6, 32)
