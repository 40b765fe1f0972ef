"""Describing records on a pool of actors, which are other processes here or on a Ray cluster.

The tasks are cut into chunks, each chunk goes to the idlest actor, and the results come back in
order. If an actor dies, another is started and its chunks are done again.
"""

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
from tgir.text.spelling import counted

CORES_PER_ACTOR, MOST_CORES_PER_GPU = 4, 16
BATCHES_PER_CHUNK, CHUNKS_PER_ACTOR = 4, 2
# A run stops once each actor has died this often, on average, with no chunk finished in between.
MOST_DEATHS = 3
STARTING_SECONDS = 600

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class WorkerOptions:
    """What every worker of a run needs in order to describe pictures as the writer would.

    Attributes:
        recipe: The index's recipe.
        models: The folder of the models, or None for the default one.
        settings: The writer's settings.
        defer: Whether a record whose caption alone has changed keeps its vectors for now.
        logins: The credentials that the user put into web addresses, by origin.
    """

    recipe: Recipe
    models: Path | None
    settings: Settings
    defer: bool
    logins: dict[credentials.Origin, credentials.UrlCredentials] = field(
        default_factory=lambda: dict(credentials.given)
    )


@dataclass(frozen=True)
class WorkerSlot:
    """The number of cores and the device, such as "cpu" or "cuda:1", that one worker may use."""

    cores: int
    device: str


class Worker:
    """The object in an actor's process that describes chunks of tasks."""

    def ready(self, options: WorkerOptions, slot: WorkerSlot) -> None:
        """Take on the run's settings and logins, and set up the describer on the slot's device."""
        credentials.given.update(options.logins)
        self._defer = options.defer
        self._settings = replace(options.settings, threads=max(1, slot.cores))
        with self._settings.applied():
            runtime = select_runtime(slot.device)
            self._describer = Describer(options.recipe, ModelLibrary(options.models), runtime)

    def describe(self, chunk: Sequence[Task]) -> tuple[list[WriteBatch], list[Path]]:
        """Return what is to be written for a chunk, and its files that this machine cannot see."""
        with self._settings.applied():
            outcomes = list(Describing(self._describer, self._defer).outcomes(chunk))
        failed = {failure.id for outcome in outcomes for failure in outcome.report.failed}
        files = (t[0].image for t in chunk if not isinstance(t, Failure) and t[0].id in failed)
        return outcomes, [
            f for f in files if isinstance(f, Path) and not LocalFile.of(f).is_there()
        ]


class ActorDiedError(Exception):
    """An actor's process or its node has gone."""


class Actor(ABC):
    """A handle on a `Worker` in another process."""

    @abstractmethod
    def call(self, method: str, *arguments: object) -> Any:
        """Call a method of the worker, and wait for its result.

        Raises:
            ActorDiedError: The process has gone. The worker's own errors are raised as they are.
        """

    @abstractmethod
    def kill(self) -> None:
        """End the process, so that any call under way raises ActorDiedError."""

    at_once = 1
    """How many calls it can work on together."""


class LocalActor(Actor):
    """An actor in a child process, which ends when its pipes close, as when its parent dies.

    It does not use multiprocessing, which would run the calling program's main module again.
    """

    def __init__(self, slot: WorkerSlot) -> None:
        command = [sys.executable, "-P", "-c", f"import {__name__} as actors; actors.serve()"]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True)

    def call(self, method: str, *arguments: object) -> Any:
        """Send a call through the pipes, and wait for its result."""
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
        """Kill the child, close its pipes and wait for it."""
        with suppress(OSError), self._process:
            self._process.kill()


def serve() -> None:
    """Answer pickled calls from standard input until it closes, as a `LocalActor`'s child."""
    answers, worker = os.fdopen(os.dup(1), "wb"), Worker()
    os.dup2(2, 1)  # No library may print into the answers.
    with suppress(EOFError, BrokenPipeError), answers:
        while True:
            method, arguments = pickle.load(sys.stdin.buffer)
            try:
                result = getattr(worker, method)(*arguments)
            except Exception as error:  # The parent raises it.
                result = error
            pickle.dump(result, answers)
            answers.flush()


def cores_of_actors(nodes: Iterable[tuple[int, int]], on_gpus: bool) -> list[int]:
    """Divide nodes among actors, and return the number of cores that each actor gets.

    Args:
        nodes: Each node's numbers of cores and GPUs.
        on_gpus: Whether there is an actor for each GPU, rather than for every few cores.
    """
    cores = []
    for cpus, gpus in nodes:
        actors = gpus if on_gpus else max(cpus // CORES_PER_ACTOR, min(cpus, 1))
        cores += [min(cpus // actors, MOST_CORES_PER_GPU) for _ in range(actors)]
    return cores


def local_slots(device: str, cores: int) -> list[WorkerSlot]:
    """Divide this machine's cores, and its GPUs unless `device` is "cpu", into worker slots.

    Each GPU gets two slots, so that it works on one's chunk while the other decodes.
    """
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
    """Describe tasks on a pool of actors, and yield what is to be written, in the tasks' order.

    Args:
        tasks: The records, each with what is stored under its id.
        options: What every worker is told.
        address: "local" for processes on this machine, or else "auto" or a Ray cluster's HOST:PORT.
        device: The kind of device to use: "auto", "cpu" or "cuda".

    Raises:
        InputError: The address is not valid, or a node cannot see the pictures.
        DeviceError: The cluster cannot be used, or its actors keep dying.
    """
    with ExitStack() as held:
        start: Callable[[WorkerSlot], Actor]
        if (address := str(address).strip().lower()) == "local":
            slots, start = local_slots(device, options.settings.threads), LocalActor
        else:
            from tgir.index.ingest import ray_actors  # It needs the extra.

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
    """Raise InputError if a file that a worker could not see exists on this machine.

    Such a file is no damaged picture, but a fault in how the cluster is set up.
    """
    for file in (file for file in unseen if LocalFile.of(file).is_there()):
        raise InputError(
            f"A node of the Ray cluster cannot see {file}. Mount the pictures at the same path on "
            "every node."
        )


@dataclass(eq=False)
class _PooledActor:
    """An actor with the threads that wait on its calls. `starting` is None once it is ready."""

    slot: WorkerSlot
    actor: Actor
    calls: ThreadPoolExecutor
    starting: Future[None] | None

    def close(self) -> None:
        self.actor.kill()
        self.calls.shutdown(cancel_futures=True)


@dataclass(eq=False)
class _Job:
    """A chunk of tasks, with the actor that is working on it, if any, and in the end its result."""

    chunk: Sequence[Task]
    member: _PooledActor | None = None
    running: Future[Any] | None = None
    result: tuple[list[WriteBatch], list[Path]] | None = None


class ActorPool:
    """An actor for each slot, started by `start` and started again if it dies."""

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
        actors = counted(len(slots), "actor")
        logger.info("Networks run on %s, on %s.", actors, "CPUs" if on_cpus else "GPUs")

    def results(self, tasks: Iterator[Task]) -> Iterator[tuple[list[WriteBatch], list[Path]]]:
        """Yield what `Worker.describe` gives for each chunk, in order, reading only a few ahead."""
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
        """End all the actors."""
        for member in self._members:
            member.close()

    def _start(self, slot: WorkerSlot) -> _PooledActor:
        actor = self._start_actor(slot)
        calls = ThreadPoolExecutor(actor.at_once, "tgir-actor")
        return _PooledActor(
            slot, actor, calls, calls.submit(actor.call, "ready", self._options, slot)
        )

    def _hand_out(self, jobs: deque[_Job]) -> None:
        """Give each waiting job to the idlest actor that is ready and has room."""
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
        """Wait until one job has ended, or one actor has started or died, and note that."""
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
        """Start a new actor in a dead one's slot and put its jobs back, unless too many die."""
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
