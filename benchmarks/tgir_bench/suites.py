"""Each suite, with the pictures and galleries that it needs."""

import importlib.util
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any

import tgir
from tgir.describe.resolving import resolve
from tgir.models.library import ModelLibrary
from tgir.progress import ProgressCallback
from tgir.runtimes import select_runtime
from tgir.runtimes.cuda_device import CudaDevice
from tgir_bench import made_up
from tgir_bench.decoding import measure_decoding
from tgir_bench.diffusion import measure_diffusion
from tgir_bench.host import measure_host
from tgir_bench.indexing import measure_indexing
from tgir_bench.interfaces import measure_http, measure_starts
from tgir_bench.matching import measure_matching
from tgir_bench.networks import measure_networks
from tgir_bench.page import measure_page
from tgir_bench.queries import measure_queries
from tgir_bench.regions import measure_regions
from tgir_bench.scale import measure_scale, require_room
from tgir_bench.synthetic import Synthesiser
from tgir_bench.timing import Results

NEEDS_EXTRA = "The baselines need an extra. In tgir's checkout, run: pip install '.[bench]'"


class Suite(StrEnum):
    """A group of measurements that can be named on the command line."""

    POOLING = "pooling"
    DIFFUSION = "diffusion"
    MATCHING = "matching"
    VERIFICATION = "verification"
    DECODING = "decoding"
    NETWORKS = "networks"
    HOST = "host"
    INDEXING = "indexing"
    QUERIES = "queries"
    STARTS = "starts"
    HTTP = "http"
    PAGE = "page"
    REGIONS = "regions"
    SCALE = "scale"
    GPU = "gpu"


def can_run(suite: Suite) -> bool:
    """Return whether the optional packages that the suite needs are installed."""
    needs = {
        Suite.POOLING: ["torch"],
        Suite.VERIFICATION: ["cv2"],
        Suite.NETWORKS: ["openvino", "nncf"],
        Suite.HTTP: ["fastapi", "prometheus_client"],
        Suite.PAGE: ["fastapi", "prometheus_client"],
        Suite.GPU: ["torch"],
    }
    return all(map(importlib.util.find_spec, needs.get(suite, [])))


def _require_local_descriptors(suite: Suite, index: tgir.Index) -> None:
    if not index.recipe.cells:
        raise tgir.InputError(f"The suite '{suite}' needs `default`'s local descriptors.")


def has_torch() -> bool:
    """Return whether the packages for the PyTorch indexing baselines are installed."""
    return all(map(importlib.util.find_spec, ("torch", "transformers")))


@dataclass
class Bench:
    """The options of one benchmark run, and the pictures and indexes that its suites share.

    Attributes:
        scratch: A temporary folder for the indexes and files that the suites make.
        progress: Called during long steps.
        preset: The preset to index with.
        device: The device to run networks on.
        models: The folder of models, if not the usual one.
        images: The pictures to index. Without them, pictures are made up.
        captions: The catalogue of `images`.
        existing: An index to query and to make up galleries from, in place of a new one.
        count: How many pictures to index.
        galleries: The size of each made-up gallery.
        maps: How many feature maps to pool at once, if not the suite's usual number.
        nodes: The size of the large diffusion graph.
        repeats: How many queries of each kind to time.
        rounds: The turns that tgir and a baseline each take.
        clients: The most concurrent clients.
    """

    scratch: Path
    progress: ProgressCallback
    preset: str
    device: str
    models: Path | None
    images: Path | None
    captions: Path | None
    existing: Path | None
    count: int
    galleries: Sequence[int]
    maps: int | None
    nodes: int
    repeats: int
    rounds: int
    clients: int
    runtime: str | None = None
    """The name of the runtime that the networks ran on, or None until a suite reports one."""

    def run(self, suite: Suite) -> Results:
        """Run one suite and return its tables, or raise `tgir.Error` if it lacks a package."""
        if not can_run(suite):
            raise tgir.Error(NEEDS_EXTRA)
        match suite:
            case Suite.POOLING:
                from tgir_bench.pooling import measure_pooling

                return {suite: measure_pooling(self.maps or 256, self.rounds)}
            case Suite.DIFFUSION:
                return {suite: measure_diffusion(self.nodes, self.rounds)}
            case Suite.MATCHING:
                return {suite: measure_matching(self.galleries[0], self.rounds)}
            case Suite.VERIFICATION:
                from tgir_bench.verification import measure_verification

                with self._open(self.existing or self._fresh) as index:
                    _require_local_descriptors(suite, index)
                    return {suite: measure_verification(index, self.repeats, self.rounds)}
            case Suite.DECODING:
                return {suite: measure_decoding(self.rounds)}
            case Suite.INDEXING:
                with self._open(self._copy(self._fresh)) as index:
                    records = [record for record in self._records if record.id in index]
                    return measure_indexing(index, records, self.rounds, has_torch())
            case Suite.NETWORKS:
                return {suite: measure_networks(*self._models, self._records[:8], self.rounds)}
            case Suite.HOST:
                many = (
                    self._records if self.images else made_up.files(self.scratch, 20 * self.count)
                )
                return {suite: measure_host(*self._models, many, self.scratch, self.rounds)}
            case Suite.STARTS | Suite.HTTP:
                with self._open(self.existing or self._fresh) as index:
                    if suite == Suite.HTTP:
                        return {
                            suite: measure_http(index, self._options, self.repeats, self.clients)
                        }
                    return {suite: measure_starts(index, self._options, self.scratch, self.rounds)}
            case Suite.QUERIES:
                return self._queries()
            case Suite.PAGE:
                return self._page()
            case Suite.REGIONS:
                return self._regions()
            case Suite.SCALE:
                return self._scale()
            case Suite.GPU:
                return self._gpu()

    def _queries(self) -> Results:
        rows = []
        for path in [self.existing] if self.existing else map(self._padded, self.galleries):
            with self._open(path) as index:
                rows += measure_queries(index, self.repeats, self.clients)
        return {"queries": rows}

    def _page(self) -> Results:
        rows = []
        for size in self.galleries:
            with self._open(self._padded(size)) as index:
                rows += measure_page(index, self._options, self.rounds)
        return {"page": rows}

    def _regions(self) -> Results:
        with self._open(self.existing or self._fresh) as real:
            _require_local_descriptors(Suite.REGIONS, real)
            given = {} if self.existing else {r.id: r.image for r in self._records}
            chosen = real.ids()[:: max(1, len(real) // self.repeats)][: self.repeats]
            pictures = {i: given[i] if given else real.picture(i).image for i in chosen}
        rows = []
        for size in self.galleries:
            with self._open(self._padded(size)) as index:
                rows += measure_regions(index, pictures)
        return {"regions": rows}

    def _scale(self) -> Results:
        results: Results = {"search": [], "scale": []}
        with self._open(self.existing or self._fresh) as real:
            require_room(self.scratch, real, max(self.galleries))
            for size in self.galleries:
                path = self.scratch / "scale.tgir"
                found = measure_scale(real, path, size, self.rounds, self._opening, self.progress)
                results = {name: rows + found[name] for name, rows in results.items()}
        return results

    def _gpu(self) -> Results:
        runtime = select_runtime("cuda" if self.device == "auto" else self.device)
        if not isinstance(runtime.device, CudaDevice):
            raise tgir.InputError("The suite 'gpu' runs on a GPU. Leave out --device.")
        from tgir_bench import gpu

        self.runtime, maps = runtime.name, self.maps or 2048
        return gpu.measure(runtime, runtime.device.gpu.index, maps, self.nodes, self.rounds)

    @property
    def _models(self) -> tuple[tgir.Recipe, ModelLibrary]:
        library = ModelLibrary(self.models, self.progress)
        return resolve(tgir.load_preset(self.preset), library), library

    @property
    def _opening(self) -> dict[str, Any]:
        """The keyword arguments with which every index is opened."""
        return {"device": self.device, "models": self.models}

    @property
    def _options(self) -> list[str]:
        """The same device and models as in `_opening`, as command-line options."""
        return [f"--{name}={value}" for name, value in self._opening.items() if value]

    def _open(self, path: Path) -> tgir.Index:
        index = tgir.Index.open(path, progress=self.progress, **self._opening)
        self.runtime = index.runtime
        return index

    @cached_property
    def _records(self) -> Sequence[tgir.Record]:
        if self.images is None:
            return made_up.records(self.count)
        return tgir.read_collection(self.images, self.captions)[: self.count]

    @cached_property
    def _fresh(self) -> Path:
        """The path of a new index of the records, which is built on first use."""
        path = self.scratch / "fresh.tgir"
        with tgir.Index.create(path, self.preset, progress=self.progress, **self._opening) as index:
            if not index.add(self._records).added:
                raise tgir.InputError("No picture can be read. Check them with `tgir index`.")
        return path

    def _padded(self, size: int) -> Path:
        """Copy the real index, grow the copy to `size` with made-up rows, and return its path."""
        with self._open(self.existing or self._fresh) as real:
            # A gallery that cannot fit is refused before the smaller ones are measured.
            require_room(self.scratch, real, max(self.galleries))
            path, missing = self._copy(real.path), size - len(real)
        if missing > 0:
            Synthesiser(path, missing).add_to(path, range(missing), self.progress)
        with self._open(path) as index:
            index.refit()
        return path

    def _copy(self, index: Path) -> Path:
        """Copy an index into the scratch folder, in place of the previous copy."""
        shutil.rmtree(path := self.scratch / "copy.tgir", ignore_errors=True)
        return shutil.copytree(index, path)
