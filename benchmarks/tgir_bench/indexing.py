"""Indexing speed: by stage, against the bare networks, and against PyTorch."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

import tgir
from tgir.arrays import unit_length
from tgir.describe.columns import FRAME
from tgir.describe.describer import Describer
from tgir.models.transformers import IN_INT8
from tgir.pictures.images import read_picture
from tgir.runtimes.device import Fetch
from tgir_bench.timing import Results, Row, contest, require_agreement


def measure_indexing(
    index: tgir.Index, records: Sequence[tgir.Record], rounds: int, with_torch: bool
) -> Results:
    """Time `Index.add` with captions against PyTorch, and without against the bare networks.

    `index` must hold `records` already. Each timed run adds copies of them under new ids.

    Returns:
        The tables "indexing", with a row for each baseline, and "stages", with the time that a
        captioned picture spends in each stage.
    """
    seconds, numbers, runs = Counter[str](), count(), []

    def add(is_captioned: bool) -> None:
        run = next(numbers)
        if encoder := index._parts.indexer.describer().text:
            encoder.forget()  # Otherwise only the baseline would pay for encoding the captions.
        copies = [
            replace(r, id=f"{run}/{r.id}", caption=r.caption if is_captioned else None)
            for r in records
        ]
        start = time.perf_counter()
        report = index.add(copies)
        if is_captioned and run:  # The first run loads the networks, so it is not counted.
            seconds.update({**report.seconds, "total": time.perf_counter() - start})
            runs.append(report.added)

    baselines = _torch_baselines(index, records) if with_torch else {}
    name, pictures = index.recipe.name, len(records)
    rows = contest(name, lambda: add(True), baselines, rounds, pictures)
    bare = {"the bare networks": _bare_networks(index._parts.indexer.describer(), records)}
    rows += contest(f"{name}, no captions", lambda: add(False), bare, rounds, pictures)
    stages: list[Row] = [
        {
            "stage": stage,
            "ms_per_image": 1000 * spent / sum(runs),
            "images_per_s": sum(runs) / spent,
        }
        for stage, spent in seconds.items()
    ]
    return {"indexing": rows, "stages": stages}


def _bare_networks(describer: Describer, records: Sequence[tgir.Record]) -> Callable[[], None]:
    """Return a function that runs only the image networks, on records decoded beforehand."""
    pipeline, device = describer.pipeline, describer.device
    inputs = [describer.prepare(read_picture(r.image, page=r.page)) for r in records]

    def start(share: slice) -> Fetch:
        with device.job("measuring") as job:
            for network in pipeline.networks:
                pixels = job.stack([each.pixels[network.canvas] for each in batch[share]])
                network.runner("image").enqueue(job, pixels=pixels)
            return job.finish({})

    def run() -> None:
        for at in range(0, len(inputs), pipeline.batch_size):
            batch[:] = inputs[at : at + pipeline.batch_size]
            for fetch in device.share_out(len(batch), describer.largest_side, start):
                fetch()

    batch = inputs[:0]
    return run


def _torch_baselines(
    index: tgir.Index, records: Sequence[tgir.Record]
) -> dict[str, Callable[[], object]]:
    """Return the PyTorch indexers by name, having checked that their descriptors match tgir's.

    They exist only for recipes such as `default` and `fast`, in which each network is built in and
    gives one whole-picture part. Other recipes get none.
    """
    from tgir_bench.torch_indexing import TorchIndexer, Vgg16Indexer

    recipe, parts = index.recipe, index._parts
    models = [network.model for network in recipe.networks]
    wholes = [part.name for part in recipe.parts if not part.pooling]
    if not set(models) <= set(IN_INT8) or len(wholes) != len(models):
        return {}
    gpu = getattr(parts.runtime().device, "gpu", None)
    device, snapshot = (
        f"cuda:{gpu.index}" if gpu else "cpu",
        parts.searcher.galleries.latest().snapshot,
    )
    position_of = {record_id: at for at, record_id in enumerate(index.ids())}
    positions = np.array([position_of[r.id] for r in records])
    found = snapshot.read(FRAME, positions).tolist() if recipe.find_frame else []
    frames = {record.id: frame for record, frame in zip(records, found, strict=False)}

    same = TorchIndexer(models, records, frames, device)
    ours = unit_length(np.hstack([snapshot.read(name, positions) for name in wholes]))
    cosines = (ours * unit_length(same.descriptors().numpy())).sum(1)
    require_agreement(np.median(cosines) > 0.98, "PyTorch", "the descriptors")
    baselines: dict[str, Callable[[], object]] = {"the same models in PyTorch": same.descriptors}
    if recipe.name == "fast":
        baselines["VGG16 in PyTorch"] = Vgg16Indexer(records, device).descriptors
    return baselines
