"""Joining a Ray cluster, or starting a private one."""

import logging
import os
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

import ray
from ray._private import node, ray_constants

from tgir.cores import usable_cores
from tgir.errors import DeviceError, InputError, explain

CONNECTING_SECONDS = 20
QUIET = {"RAY_USAGE_STATS_ENABLED": "0"}
LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # despite its name, on every system


@contextmanager
def kept_private() -> Iterator[None]:
    """Nodes that are started inside listen on loopback alone, and contact nobody.

    Ray has no public switch for its API server, which asks the clouds' metadata services where it
    runs, even with usage reports and the dashboard off.
    """
    with (
        patch.dict(os.environ, QUIET | LOOPBACK),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        patch.object(node.Node, "start_api_server", lambda *_, **__: None),
    ):
        yield


@contextmanager
def connected(address: str) -> Iterator[None]:
    form = re.fullmatch(
        r"local|auto|\[?([\w.:-]+)]?:(\d{1,5})", address := str(address).strip().lower()
    )
    if not form:
        raise InputError(f"ray is 'local', 'auto', or a cluster's HOST:PORT, not {address!r}.")
    if ray.is_initialized():
        if address != "auto":
            raise InputError("This program is connected to Ray already. Use it with ray='auto'.")
        yield
        return
    options = {"log_to_driver": False, "logging_level": logging.ERROR}
    try:
        if address == "local":
            with kept_private():
                ray.init("local", num_cpus=usable_cores(), include_dashboard=False, **options)
        else:
            if form[1]:  # Ray would go on trying for many minutes
                socket.create_connection((form[1], int(form[2])), CONNECTING_SECONDS).close()
            ray.init(address, **options)
    except Exception as error:  # Ray's start-up errors share no narrower base
        ray.shutdown()
        raise DeviceError(
            f"Cannot use the Ray cluster {address!r}: {explain(error).rstrip('.')}. Check the "
            "address and the token with `ray status`."
        ) from error
    try:
        yield
    finally:
        ray.shutdown()
