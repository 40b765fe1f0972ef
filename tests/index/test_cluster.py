"""On real Ray clusters, which listen on loopback alone and report to nobody."""

import ipaddress
import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil
import pytest
import ray
from numpy.testing import assert_array_equal
from ray.cluster_utils import Cluster

import tgir
from support import pictures
from tgir.index.cluster import crew, driver
from tgir.index.cluster.connection import kept_private

COUNT = 200


@pytest.fixture(scope="module", autouse=True)
def fair_priority():
    """Or the workers starve on a busy machine."""
    with patch.dict(os.environ, RAY_worker_niceness="0"):
        yield


@pytest.fixture(scope="module")
def two_nodes():
    with kept_private():
        node = {"num_cpus": 1, "num_gpus": 0, "object_store_memory": 100 << 20}
        cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
        cluster.add_node(**node)
        cluster.wait_for_nodes()
        assert cluster.address.startswith("127.0.0.1:")
        yield cluster.address
        cluster.shutdown()


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    folder, photos = tmp_path_factory.mktemp("scans"), [*map(pictures.photo, pictures.PHOTOS)]
    for n in range(COUNT):
        photos[n % len(photos)].crop((n // 2, 0, n // 2 + 160, 160)).save(folder / f"{n:03}.png")
    (folder / "broken.png").write_bytes(b"not a picture")
    rows = [f"{n:03}.png,View {n % 30} of the wharf,{1900 + n}" for n in range(COUNT)]
    (folder / "captions.csv").write_text("\n".join(["image,caption,year", *rows]))
    return folder


def collection(scans):
    return tgir.read_collection(scans, scans / "captions.csv")


@pytest.fixture
def require_equal(scans, presets, tmp_path):
    """To a one-process build."""

    def require_equal(index):
        with tgir.Index.create(tmp_path / "alone.tgir", presets.default) as alone:
            alone.add(collection(scans))
            assert index.ids() == alone.ids()
            assert [*map(index.get, index.ids())] == [*map(alone.get, alone.ids())]
            ours, theirs = (each._state.gallery().snapshot for each in (index, alone))
            for name in theirs.column_names:
                assert_array_equal(ours.read(name), theirs.read(name))

    return require_equal


def actors():
    return [
        p for p in psutil.Process().children(recursive=True) if p.name().startswith("ray::Worker")
    ]


# First, so that the two nodes' settings are not yet in force.
def test_a_local_cluster_is_private_and_ends_with_the_call(empty, archive, tmp_path):
    earlier, listening, commands = set(psutil.Process().children(recursive=True)), set(), []

    def look(progress):
        for child in {psutil.Process(), *psutil.Process().children(recursive=True)} - earlier:
            with suppress(psutil.NoSuchProcess):
                commands.extend(child.cmdline())
                listening.update(
                    c.laddr.ip for c in child.net_connections() if c.status == "LISTEN"
                )

    empty._state.progress, environment = look, dict(os.environ)
    assert empty.add(archive.read(), ray="local").added == len(pictures.PHOTOS)
    assert listening
    assert all(ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback for ip in listening)
    assert not [word for word in commands if word.endswith("dashboard/dashboard.py")]
    assert not ray.is_initialized()
    assert dict(os.environ) == environment


def test_two_nodes_build_what_one_process_does(two_nodes, scans, empty, require_equal):
    raylets = set()
    empty._state.progress = lambda _: raylets.update(actor.ppid() for actor in actors())
    report = empty.add(collection(scans), ray=two_nodes)
    assert (report.added, [f.id for f in report.failed]) == (COUNT, ["broken.png"])
    assert len(raylets) == 2
    assert not ray.is_initialized()
    require_equal(empty)


def test_a_killed_worker_loses_and_repeats_nothing(
    two_nodes, scans, presets, tmp_path, require_equal, caplog
):
    killed = []

    def kill_one(progress):
        if progress.done and not killed:
            killed.append(next(actor for actor in actors() if "describe" in actor.cmdline()[0]))
            killed[0].kill()

    with tgir.Index.create(tmp_path / "ray.tgir", presets.default, progress=kill_one) as index:
        assert index.add(collection(scans), ray=two_nodes).added == COUNT
        assert "actor has died" in caplog.text
        assert sum(s.entry.rows for s in index._state.gallery().snapshot.segments) == COUNT
        require_equal(index)


def test_a_killed_driver_resumes(two_nodes, scans, empty, command, require_equal):
    script = f"""
import os, tgir, tgir.index.ingest
tgir.index.ingest.COMMIT_SECONDS = 0
die = lambda progress: progress.done > 40 and os.kill(os.getpid(), 9)
index = tgir.Index.open({str(empty.path)!r}, progress=die)
index.add(tgir.read_collection({str(scans)!r}, {str(scans / "captions.csv")!r}), ray={two_nodes!r})
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert 40 <= (saved := len(empty)) < COUNT
    options = "--captions", scans / "captions.csv", "--ray", two_nodes, "--json"
    report = json.loads(command("index", scans, empty.path, *options).out)
    assert (report["unchanged"], report["added"]) == (saved, COUNT - saved)
    require_equal(empty)


def test_records_are_taken_only_a_little_ahead(two_nodes, empty, archive, monkeypatch):
    monkeypatch.chdir(archive.images)
    taken, leads, pixels = [], [], np.zeros((40, 40, 3), np.uint8)

    def records():
        yield from [tgir.Record("relative", "camera.png")] * 2
        for n in range(400):
            taken.append(pixels.fill(n % 2 * 255))
            yield tgir.Record(f"{n}", pixels)

    empty._state.progress = lambda progress: leads.append(len(taken) - progress.done)
    report = empty.add(records(), ray=two_nodes)
    assert (report.added, len(report.failed)) == (401, 1)
    assert max(leads) <= 2 * 2 * crew.CHUNKS_PER_ACTOR * 16
    assert len({empty.get(name).source.fingerprint for name in "0123"}) == 2


def test_an_actors_error_keeps_its_cause(two_nodes, empty, archive, tmp_path):
    with pytest.raises(tgir.ModelError, match="There is no model"):
        tgir.Index.open(empty.path, models=tmp_path).add(archive.read(), ray=two_nodes)


def test_an_address_where_no_cluster_listens_is_refused(two_nodes, empty, archive):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(tgir.DeviceError, match="Connection refused"):
            empty.add(archive.read(), ray=f"127.0.0.1:{unused.getsockname()[1]}")
    with pytest.raises(tgir.InputError, match="HOST:PORT"):
        empty.add(archive.read(), ray="lokal")


@pytest.mark.parametrize(
    ("nodes", "on_gpus", "cores"),
    [
        ([{"CPU": 1}, {"CPU": 7}, {"CPU": 18}, {}], False, [1, 7, 4, 4, 4, 4]),
        ([{"CPU": 8}, {"CPU": 12, "GPU": 2}, {"CPU": 64, "GPU": 1}], True, [6, 6, 16]),
    ],
)
def test_one_actor_for_each_gpu_or_group_of_cores(nodes, on_gpus, cores):
    assert crew.shares(nodes, on_gpus) == cores


def test_a_file_that_only_the_driver_sees_stops_the_run():
    driver._require_shared([Path("/no/such/file")])
    with pytest.raises(tgir.InputError, match="same path on every node"):
        driver._require_shared([Path(__file__)])
