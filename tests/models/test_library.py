import json
import os
import shutil

import numpy as np
import pytest

import tgir
from support.pictures import noise
from tgir.models import download
from tgir.models.card import WEIGHTS
from tgir.models.library import ModelLibrary


@pytest.fixture
def own(tiny_folder, tmp_path):
    return shutil.copytree(tiny_folder, tmp_path / "models")


@pytest.fixture
def hub_is_down(monkeypatch, tmp_path):
    def refuse(*arguments, **options):
        raise ConnectionError("No route to host")

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)


def test_a_named_folder_stands_in_for_the_hub(tmp_path, request):
    weights = ModelLibrary().model("dinov2-small").file(WEIGHTS)
    request.getfixturevalue("hub_is_down")
    with tgir.Index.create(tmp_path / "x.tgir", "fast", models=tmp_path) as index:
        with pytest.raises(tgir.ModelError, match="hf download facebook/dinov2-small"):
            index.add([tgir.Record("a", noise(0))])
        (tmp_path / "dinov2-small").mkdir()
        (tmp_path / "dinov2-small" / WEIGHTS).symlink_to(weights)
        assert index.add([tgir.Record("a", noise(0))]).added == 1


def test_a_failed_download_names_the_remedy(hub_is_down):
    with pytest.raises(tgir.ModelError, match=r"No route to host.*--models"):
        ModelLibrary().model("dinov2-small").file(WEIGHTS)


def test_a_download_reports_progress_and_prints_nothing(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    heard = []
    path = ModelLibrary(progress=heard.append).model("dinov2-small").file(WEIGHTS)
    assert heard[-1].done == heard[-1].total == path.stat().st_size
    assert heard[-1].unit == "bytes"
    assert capfd.readouterr() == ("", "")


def test_weights_changed_after_verification_are_refused(own):
    model = ModelLibrary(own).model("tiny-dinov2")
    path = model.file(WEIGHTS)
    before = path.stat()
    path.write_bytes(path.read_bytes()[:-4] + b"oops")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(tgir.ModelError, match="damaged"):
        model.file(WEIGHTS)


def test_an_index_refuses_other_weights(index, own):
    card = own / "tiny-dinov2" / "model.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | {"sha256": {WEIGHTS: "0" * 64}}))
    with pytest.raises(tgir.ModelError, match="other weights"):
        tgir.Index.open(index.path, models=own).search(image=noise(0))


def test_non_finite_outputs_are_never_stored(own, tmp_path):
    weights, card = own / "tiny-dinov2" / WEIGHTS, own / "tiny-dinov2" / "model.json"
    weights.write_bytes(weights.read_bytes()[:-4] + np.float32("nan").tobytes())
    checksum = {"sha256": {WEIGHTS: download.sha256_of(weights)}}
    card.write_text(json.dumps(json.loads(card.read_text()) | checksum))
    index = tgir.Index.create(tmp_path / "x.tgir", own / "fast.toml", models=own)
    with pytest.raises(tgir.ModelError, match="non-finite"):
        index.add([tgir.Record("a", noise(0))])
    assert len(index) == 0


@pytest.mark.parametrize("device", ["cuda:99", "cuda:", "tpu"])
def test_a_missing_device_is_an_error(device, tmp_path):
    with pytest.raises(tgir.Error, match="'cpu'"):
        tgir.Index.create(tmp_path / "x.tgir", device=device)
    assert not (tmp_path / "x.tgir").exists()
