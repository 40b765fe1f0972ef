"""Actors on a Ray cluster that is already running. This module needs the extra `ray`."""

import logging
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tgir.errors import DeviceError, Error, InputError, explain
from tgir.index.ingest.actors import (
    CHUNKS_PER_ACTOR,
    Actor,
    ActorDiedError,
    Worker,
    WorkerSlot,
    cores_of_actors,
)

try:
    import ray
    from ray.exceptions import RayError, RayTaskError
except ModuleNotFoundError:
    raise InputError(
        "Ray is not installed. In tgir's checkout, run: pip install '.[ray]'"
    ) from None

CONNECTING_SECONDS = 20


class RayActor(Actor):
    """An actor on a node of the cluster. Ray shows it only its own GPU."""

    def __init__(self, slot: WorkerSlot) -> None:
        on_gpu = slot.device != "cpu"
        # A GPU takes a second chunk's pictures while it works on the first.
        self.at_once = CHUNKS_PER_ACTOR if on_gpu else 1
        kind = ray.remote(num_cpus=slot.cores, num_gpus=int(on_gpu), max_concurrency=self.at_once)
        self._handle = kind(Worker).remote()

    def call(self, method: str, *arguments: object) -> Any:
        """Call the worker through Ray, and wait for its result."""
        try:
            return ray.get(getattr(self._handle, method).remote(*arguments))
        except RayTaskError as error:
            raise error.cause if isinstance(error.cause, Error) else error from None
        except RayError as error:
            raise ActorDiedError(explain(error).rstrip(".")) from error

    def kill(self) -> None:
        """Have Ray end the actor."""
        ray.kill(self._handle)


def slots(device: str) -> list[WorkerSlot]:
    """Divide the cluster's living nodes into worker slots for a kind of device.

    With the device "auto", GPUs are used if any node has one.

    Raises:
        DeviceError: No node has such a device.
    """
    resources = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    nodes = [(int(node.get("CPU", 0)), int(node.get("GPU", 0))) for node in resources]
    on_gpus = device.startswith("cuda") or (device == "auto" and any(gpus for _, gpus in nodes))
    if not (counts := cores_of_actors(nodes, on_gpus)):
        kind = "GPU" if on_gpus else "CPU"
        raise DeviceError(f"The Ray cluster has no {kind}. Add a node that has one.")
    return [WorkerSlot(cores, "cuda" if on_gpus else "cpu") for cores in counts]


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Stay connected to a running Ray cluster, at "auto" or HOST:PORT. None is ever started.

    Raises:
        InputError: The address is not valid, or the program is connected to Ray already.
        DeviceError: The cluster cannot be reached.
    """
    if not (form := re.fullmatch(r"auto|\[?([\w.:-]+)]?:(\d{1,5})", address)):
        raise InputError(f"ray is 'local', 'auto', or a cluster's HOST:PORT, not {address!r}.")
    if ray.is_initialized():
        if address != "auto":
            raise InputError("This program is connected to Ray already. Use it with ray='auto'.")
        yield
        return
    try:
        if form[1]:  # Ray itself would go on trying for many minutes.
            socket.create_connection((form[1], int(form[2])), CONNECTING_SECONDS).close()
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except Exception as error:  # Ray's start-up errors share no narrower base.
        ray.shutdown()
        raise DeviceError(
            f"Cannot use the Ray cluster {address!r}: {explain(error).rstrip('.')}. Check the "
            "address and the token with `ray status`."
        ) from error
    try:
        yield
    finally:
        ray.shutdown()
