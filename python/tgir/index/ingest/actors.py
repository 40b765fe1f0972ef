"""An actor pool: handing out chunks of tasks, and doing again what a dead actor held."""

import itertools
import logging
import os
import pickle
import subprocess
import sys
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tgir.describe.describer import Describer
from tgir.errors import DeviceError, InputError, NoGpuError
from tgir.index.ingest.changes import detached
from tgir.index.ingest.describing import Describing, Task, WriteBatch
from tgir.index.results import Failure
from tgir.models.library import ModelLibrary
from tgir.ops.cuda.driver import Driver
from tgir.recipe import Recipe
from tgir.runtimes import select_runtime
from tgir.runtimes.cuda_device import CudaDevice
from tgir.settings import Settings
from tgir.sources.local import LocalFile
from tgir.sources.remote import credentials

CORES_PER_ACTOR, MOST_CORES_PER_GPU = 4, 16
BATCHES_PER_CHUNK, CHUNKS_PER_ACTOR = 4, 2
# With no chunk finished in between, for each actor.
MOST_DEATHS = 3
STARTING_SECONDS = 600

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class WorkerOptions:
    """What every actor is told."""

    recipe: Recipe
    models: Path | None
    settings: Settings
    defer: bool
    logins: dict[credentials.Origin, credentials.UrlCredentials] = field(
        default_factory=lambda: dict(credentials.given)
    )


@dataclass(frozen=True)
class WorkerSlot:
    """What one actor may use."""

    cores: int
    device: str


class Worker:
    """It lives in an actor, and describes chunks."""

    def ready(self, options: WorkerOptions, slot: WorkerSlot) -> None:
        """Loads the networks."""
        credentials.given.update(options.logins)
        self._defer, self._settings = (
            options.defer,
            replace(options.settings, threads=max(1, slot.cores)),
        )
        with self._settings.applied():
            runtime = select_runtime(slot.device)
            self._describer = Describer(options.recipe, ModelLibrary(options.models), runtime)

    def describe(self, chunk: Sequence[Task]) -> tuple[list[WriteBatch], list[Path]]:
        """With the files that this machine does not have."""
        with self._settings.applied():
            outcomes = list(Describing(self._describer, self._defer).outcomes(chunk))
        failed = {failure.id for outcome in outcomes for failure in outcome.report.failed}
        files = (t[0].image for t in chunk if not isinstance(t, Failure) and t[0].id in failed)
        return outcomes, [
            f for f in files if isinstance(f, Path) and not LocalFile.of(f).is_there()
        ]


class ActorDiedError(Exception):
    """Its process or its node has gone."""


class Actor(ABC):
    """A `Worker` in another process."""

    @abstractmethod
    def call(self, method: str, *arguments: object) -> Any:
        """Waits for the result. Raises the worker's own error, or ActorDiedError."""

    @abstractmethod
    def kill(self) -> None:
        """Any call under way then raises."""

    at_once = 1
    """How many calls it can work on together."""


class LocalActor(Actor):
    """A child process, spoken to through pipes. It ends when they close, as when its parent dies.

    multiprocessing would run the calling program's main module again.
    """

    def __init__(self, slot: WorkerSlot) -> None:
        command = [sys.executable, "-P", "-c", f"import {__name__} as actors; actors.serve()"]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True)

    def call(self, method: str, *arguments: object) -> Any:
        assert self._process.stdin
        assert self._process.stdout
        try:
            pickle.dump((method, arguments), self._process.stdin)
            self._process.stdin.flush()
            result = pickle.load(self._process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError) as error:
            raise ActorDiedError("its process ended") from error
        if isinstance(result, Exception):
            raise result
        return result

    def kill(self) -> None:
        with suppress(OSError), self._process:  # which closes the pipes, and waits
            self._process.kill()


def serve() -> None:
    """A `LocalActor`'s child."""
    answers, worker = os.fdopen(os.dup(1), "wb"), Worker()
    os.dup2(2, 1)  # so that no library prints into the answers
    with suppress(EOFError, BrokenPipeError), answers:
        while True:
            method, arguments = pickle.load(sys.stdin.buffer)
            try:
                result = getattr(worker, method)(*arguments)
            except Exception as error:  # the parent raises it
                result = error
            pickle.dump(result, answers)
            answers.flush()


def cores_of_actors(nodes: Iterable[tuple[int, int]], on_gpus: bool) -> list[int]:
    """Given each node's numbers of cores and GPUs."""
    cores = []
    for cpus, gpus in nodes:
        actors = gpus if on_gpus else max(cpus // CORES_PER_ACTOR, min(cpus, 1))
        cores += [min(cpus // actors, MOST_CORES_PER_GPU) for _ in range(actors)]
    return cores


def local_slots(device: str, cores: int) -> list[WorkerSlot]:
    """Each GPU gets two, so that it works on one's chunk while the other decodes."""
    gpus = 0
    with suppress(NoGpuError):
        gpus = 0 if device == "cpu" else len(Driver().gpus())
    counts = cores_of_actors([(cores, 2 * gpus)], on_gpus=gpus > 0)
    return [
        WorkerSlot(each, f"cuda:{at // 2}" if gpus else "cpu") for at, each in enumerate(counts)
    ]


def on_actors(
    tasks: Iterable[Task], options: WorkerOptions, address: str, device: str
) -> Generator[WriteBatch, None, None]:
    """`address` is "local" for processes on this machine, and else a Ray cluster's."""
    with ExitStack() as held:
        start: Callable[[WorkerSlot], Actor]
        if (address := str(address).strip().lower()) == "local":
            slots, start = local_slots(device, options.settings.threads), LocalActor
        else:
            from tgir.index.ingest import ray_actors  # it needs the extra

            held.enter_context(ray_actors.connected(address))
            slots, start = ray_actors.slots(device), ray_actors.RayActor
        # A server sees all the actors at once, so they share its limits.
        shares = replace(
            options.settings,
            connections=max(1, options.settings.connections // len(slots)),
            requests_per_minute=options.settings.requests_per_minute / len(slots),
        )
        options = replace(options, settings=shares)
        pool = held.enter_context(closing(ActorPool(options, slots, start)))
        portable = (t if isinstance(t, Failure) else (detached(t[0]), t[1]) for t in tasks)
        for outcomes, unseen in pool.results(portable):
            require_shared(unseen)
            yield from outcomes


def require_shared(unseen: Iterable[Path]) -> None:
    """A file that only the writer sees is no damaged picture, but a fault of the cluster."""
    for file in (file for file in unseen if LocalFile.of(file).is_there()):
        raise InputError(
            f"A node of the Ray cluster cannot see {file}. Mount the pictures at the same path on "
            "every node."
        )


@dataclass(eq=False)
class _PooledActor:
    slot: WorkerSlot
    actor: Actor
    calls: ThreadPoolExecutor
    starting: Future[None] | None

    def close(self) -> None:
        self.actor.kill()
        self.calls.shutdown(cancel_futures=True)


@dataclass(eq=False)
class _Job:
    chunk: Sequence[Task]
    member: _PooledActor | None = None
    running: Future[Any] | None = None
    result: tuple[list[WriteBatch], list[Path]] | None = None


class ActorPool:
    """An actor for each slot."""

    def __init__(
        self,
        options: WorkerOptions,
        slots: Sequence[WorkerSlot],
        start: Callable[[WorkerSlot], Actor],
    ) -> None:
        self._options, self._start_actor, self._deaths = options, start, 0
        self._members = [self._start(slot) for slot in slots]
        on_cpus = slots[0].device == "cpu"
        self._chunk_size = BATCHES_PER_CHUNK * (
            CORES_PER_ACTOR if on_cpus else CudaDevice.batch_size
        )
        logger.info("Networks run on %d actors, on %s.", len(slots), "CPUs" if on_cpus else "GPUs")

    def results(self, tasks: Iterator[Task]) -> Iterator[tuple[list[WriteBatch], list[Path]]]:
        """For each chunk in order. Only a few for each actor are taken ahead."""
        chunks = iter(lambda: list(itertools.islice(tasks, self._chunk_size)), [])
        jobs: deque[_Job] = deque()
        while True:
            room = 2 * CHUNKS_PER_ACTOR * len(self._members) - len(jobs)
            jobs.extend(map(_Job, itertools.islice(chunks, room)))
            if not jobs:
                return
            self._hand_out(jobs)
            self._await_one(jobs)
            while jobs and (result := jobs[0].result):
                jobs.popleft()
                yield result

    def close(self) -> None:
        """Ends all actors."""
        for member in self._members:
            member.close()

    def _start(self, slot: WorkerSlot) -> _PooledActor:
        actor = self._start_actor(slot)
        calls = ThreadPoolExecutor(actor.at_once, "tgir-actor")
        return _PooledActor(
            slot, actor, calls, calls.submit(actor.call, "ready", self._options, slot)
        )

    def _hand_out(self, jobs: deque[_Job]) -> None:
        loads = {member: 0 for member in self._members if member.starting is None}
        for job in jobs:
            if job.member:
                loads[job.member] += 1
        for job in jobs:
            idlest = min(loads, key=loads.__getitem__, default=None)
            if idlest and loads[idlest] < CHUNKS_PER_ACTOR and not (job.member or job.result):
                job.member = idlest
                job.running = idlest.calls.submit(idlest.actor.call, "describe", job.chunk)
                loads[idlest] += 1

    def _await_one(self, jobs: deque[_Job]) -> None:
        working = {job.running: job for job in jobs if job.member and job.running}
        starting = {member.starting: member for member in self._members if member.starting}
        done, _ = wait(
            [*starting, *working], None if working else STARTING_SECONDS, FIRST_COMPLETED
        )
        if not done:
            raise DeviceError(
                f"No actor has started in {STARTING_SECONDS} s. On a cluster, see with "
                "`ray status` whether its cores and GPUs are free."
            )
        job = working.get(future := done.pop())
        member = job.member if job and job.member else starting[future]
        try:
            result = future.result()
        except ActorDiedError as error:
            self._replace(member, jobs, error)
            return
        if job:
            job.member, job.result, self._deaths = None, result, 0
        else:
            member.starting = None

    def _replace(self, dead: _PooledActor, jobs: deque[_Job], error: ActorDiedError) -> None:
        self._deaths += 1
        if self._deaths > MOST_DEATHS * len(self._members):
            first = task if isinstance(task := jobs[0].chunk[0], Failure) else task[0]
            raise DeviceError(
                f"The actors keep dying, at the records from {first.id!r}: {error}. Check that "
                "every machine has tgir and enough memory."
            ) from error
        logger.warning("An actor has died. Others will do its pictures.")
        dead.close()
        self._members[self._members.index(dead)] = self._start(dead.slot)
        for job in jobs:
            if job.member is dead:
                job.member = None
