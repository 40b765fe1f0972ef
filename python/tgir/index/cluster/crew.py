"""A cluster's actors: handing out chunks, and doing again what a dead actor held."""

import itertools
import logging
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from tgir.errors import DeviceError, Error, explain
from tgir.index.cluster.worker import Chunk, Orders, Outcome, Worker
from tgir.runtimes.cuda_device import CudaDevice
from tgir.runtimes.device import Cpu

CORES_PER_ACTOR, MOST_CORES_PER_GPU = 4, 16
BATCHES_PER_CHUNK, CHUNKS_PER_ACTOR = 4, 2
# With no chunk finished in between, for each actor.
MOST_DEATHS = 3
STARTING_SECONDS = 600

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class _Actor:
    handle: Any
    cores: int
    starting: Any
    """What to wait for. None once it is ready."""


@dataclass(eq=False)
class _Job:
    chunk: Chunk
    actor: _Actor | None = None
    running: Any = None
    outcome: Outcome | None = None


def shares(nodes: list[dict[str, float]], on_gpus: bool) -> list[int]:
    """The cores of each actor, given each node's resources."""
    cores = []
    for node in nodes:
        cpus = int(node.get("CPU", 0))
        actors = int(node.get("GPU", 0)) if on_gpus else max(cpus // CORES_PER_ACTOR, min(cpus, 1))
        cores += [min(cpus // actors, MOST_CORES_PER_GPU) for _ in range(actors)]
    return cores


class Crew:
    def __init__(self, orders: Orders, device: str) -> None:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        has_gpus = any(node.get("GPU") for node in nodes)
        self._on_gpus = device.startswith("cuda") or (device == "auto" and has_gpus)
        self._orders, self._deaths = orders, 0
        self._actors = [self._start(cores) for cores in shares(nodes, self._on_gpus)]
        kind = "GPU" if self._on_gpus else "CPU"
        if not self._actors:
            raise DeviceError(f"The Ray cluster has no {kind}. Add a node that has one.")
        self.chunk_size = BATCHES_PER_CHUNK * (CudaDevice if self._on_gpus else Cpu).batch_size
        logger.info("Networks run on %d Ray actors, on %ss.", len(self._actors), kind)

    def outcomes(self, chunks: Iterator[Chunk]) -> Iterator[Outcome]:
        """In the order of the chunks, of which only a few for each actor are taken ahead."""
        jobs: deque[_Job] = deque()
        while True:
            room = 2 * CHUNKS_PER_ACTOR * len(self._actors) - len(jobs)
            jobs.extend(map(_Job, itertools.islice(chunks, room)))
            if not jobs:
                return
            self._hand_out(jobs)
            self._await_one(jobs)
            while jobs and (outcome := jobs[0].outcome):
                jobs.popleft()
                yield outcome

    def close(self) -> None:
        for actor in self._actors:
            ray.kill(actor.handle)

    def _start(self, cores: int) -> _Actor:
        # A GPU takes a second chunk's pictures while it works on the first.
        at_once = CHUNKS_PER_ACTOR if self._on_gpus else 1
        kind = ray.remote(num_cpus=cores, num_gpus=int(self._on_gpus), max_concurrency=at_once)
        device = "cuda" if self._on_gpus else "cpu"
        handle = kind(Worker).remote(self._orders, device, max(1, cores))
        return _Actor(handle, cores, handle.ready.remote())

    def _hand_out(self, jobs: deque[_Job]) -> None:
        loads = {actor: 0 for actor in self._actors if actor.starting is None}
        for job in jobs:
            if job.actor:
                loads[job.actor] += 1
        for job in jobs:
            idlest = min(loads, key=loads.__getitem__, default=None)
            if idlest and loads[idlest] < CHUNKS_PER_ACTOR and not (job.actor or job.outcome):
                job.actor, job.running = idlest, idlest.handle.describe.remote(job.chunk)
                loads[idlest] += 1

    def _await_one(self, jobs: deque[_Job]) -> None:
        working = {job.running: job for job in jobs if job.actor}
        starting = {actor.starting: actor for actor in self._actors if actor.starting}
        done, _ = ray.wait([*starting, *working], timeout=None if working else STARTING_SECONDS)
        if not done:
            raise DeviceError(
                f"No Ray actor has started in {STARTING_SECONDS} s. See with `ray status` whether "
                "the cluster's cores and GPUs are free."
            )
        job = working.get(done[0])
        actor = job.actor if job and job.actor else starting[done[0]]
        try:
            result = ray.get(done[0])
        except RayTaskError as error:
            raise error.cause if isinstance(error.cause, Error) else error from None
        except RayError as error:
            self._replace(actor, jobs, error)
            return
        if job:
            job.actor, job.outcome, self._deaths = None, result, 0
        else:
            actor.starting = None

    def _replace(self, dead: _Actor, jobs: deque[_Job], error: RayError) -> None:
        self._deaths += 1
        if self._deaths > MOST_DEATHS * len(self._actors):
            raise DeviceError(
                f"Ray's actors keep dying, at the records from {jobs[0].chunk[0][0].id!r}: "
                f"{explain(error).rstrip('.')}. Check that every node has tgir and enough memory."
            ) from error
        logger.warning("A Ray actor has died. Others will do its pictures.")
        ray.kill(dead.handle)
        self._actors[self._actors.index(dead)] = self._start(dead.cores)
        for job in jobs:
            if job.actor is dead:
                job.actor = None
