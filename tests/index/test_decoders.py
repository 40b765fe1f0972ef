"""How many pictures are decoded at once while indexing."""

import threading

from PIL import Image

import tgir
from support.pictures import noise
from tgir.index.ingest import describing

THREADS = 24


def test_a_large_machine_decodes_on_every_core(presets, tmp_path, monkeypatch):
    all_decoding, prepare = threading.Barrier(THREADS, timeout=60), describing.prepare_update

    def prepare_together(*arguments, **options):
        all_decoding.wait()
        return prepare(*arguments, **options)

    monkeypatch.setattr(describing, "prepare_update", prepare_together)
    for number in range(THREADS):
        Image.fromarray(noise(number)).save(tmp_path / f"{number}.png")
    records = [tgir.Record(path.name, path) for path in tmp_path.glob("*.png")]
    settings = tgir.Settings(threads=THREADS)
    with tgir.Index.create(tmp_path / "x.tgir", presets.small, settings=settings) as index:
        assert index.add(records).added == THREADS
