"""The real networks' outputs, kept from one test run to the next.

A network gives the same output for the same input in any batch, so a test that asks about the same
pictures and words on every run need not wait for it again. All before and after the network still
runs. The outputs are filed under what the network makes of two probes, so a change to its weights
or kernels starts afresh. tests/models/test_int8.py tests the networks themselves, without this.
"""

import hashlib
import tempfile
import threading
from pathlib import Path

import numpy as np

import tgir
from support.cache import cache_folder
from tgir.runtimes.cpu import Int8Runner

_run_network = Int8Runner._outputs
_folders = {}
_parsing = threading.Lock()


def remember_networks(monkeypatch):
    """Have the built-in image and text networks look up each row before they work it out."""
    monkeypatch.setattr(Int8Runner, "_outputs", _remembered_outputs)


def _remembered_outputs(runner, inputs):
    if runner.graph.path.stem not in ("image", "text"):  # the others are quick
        return _run_network(runner, inputs)
    ((name, batch),) = inputs.items()
    folder = _folder_of(runner, name, batch)
    files = [folder / f"{_digest(row)}.npz" for row in batch]
    if missing := [at for at, file in enumerate(files) if not file.exists()]:
        outputs = _run_network(runner, {name: batch[missing]})
        for row, at in enumerate(missing):
            _save(files[at], {layer: values[row] for layer, values in outputs.items()})
    rows = [_load(file) for file in files]
    return {layer: np.stack([row[layer] for row in rows]) for layer in rows[0]}


def _folder_of(runner, name, batch):
    graph = runner.graph
    key = graph.revision, graph.path.stem, graph.layers, tgir.ops.simd_path()
    if key not in _folders:
        probes = np.random.default_rng(0).integers(256, size=(2, *batch.shape[1:]))
        probes[1] = 0  # a black picture, or a text that is all padding
        outputs = _run_network(runner, {name: probes.astype(batch.dtype)})
        folder = cache_folder("outputs", {layer: _digest(v) for layer, v in outputs.items()})
        folder.mkdir(exist_ok=True)
        _folders[key] = folder
    return _folders[key]


def _digest(array):
    return hashlib.sha256(repr((array.shape, array.dtype)).encode() + array.tobytes()).hexdigest()


def _save(file, arrays):
    """Write it whole before it gets its name, as another worker may be looking for it."""
    with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as draft:
        np.savez(draft, **arrays)
    Path(draft.name).replace(file)


def _load(file):
    # NumPy parses a header with `ast`, which two threads cannot use at once in Python 3.11.
    with _parsing, np.load(file) as arrays:
        return dict(arrays)
