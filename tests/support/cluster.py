"""A real Ray cluster that keeps to loopback and reports to nobody."""

import os
from contextlib import contextmanager
from unittest.mock import patch

from ray._private import node as ray_node
from ray._private import ray_constants
from ray.cluster_utils import Cluster


@contextmanager
def kept_private():
    """Ray has no public switch for its API server, which asks the clouds where it runs."""
    variables = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    with (
        patch.dict(os.environ, variables),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        patch.object(ray_node.Node, "start_api_server", lambda *_, **__: None),
    ):
        yield


@contextmanager
def running_nodes():
    with kept_private(), patch.dict(os.environ, RAY_worker_niceness="0"):
        node = {"num_cpus": 1, "num_gpus": 0, "object_store_memory": 100 << 20}
        cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
        cluster.add_node(**node)
        cluster.wait_for_nodes()
        assert cluster.address.startswith("127.0.0.1:")
        try:
            yield cluster.address
        finally:
            cluster.shutdown()
