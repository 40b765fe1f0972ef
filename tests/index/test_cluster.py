"""On local processes, and on a real Ray cluster that keeps to loopback and reports to nobody."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil
import pytest
import ray
from numpy.testing import assert_array_equal

import tgir
from support import pictures
from support.cluster import running_nodes
from tgir.index.ingest import actors as pool

COUNT = 200


@pytest.fixture(scope="module", autouse=True)
def fair_priority():
    """Or the workers starve on a busy machine."""
    with patch.dict(os.environ, RAY_worker_niceness="0"):
        yield


@pytest.fixture(scope="module")
def two_nodes():
    with running_nodes() as address:
        yield address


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
            ours, theirs = (
                each._parts.searcher.galleries.latest().snapshot for each in (index, alone)
            )
            for name in theirs.column_names:
                assert_array_equal(ours.read(name), theirs.read(name))

    return require_equal


def actors():
    return [
        p for p in psutil.Process().children(recursive=True) if p.name().startswith("ray::Worker")
    ]


def watched(index, progress, **options):
    return tgir.Index.open(index.path, progress=progress, **options)


def test_local_actors_open_no_socket_and_outlive_a_death(
    scans, empty, require_equal, caplog, monkeypatch
):
    monkeypatch.setitem(sys.modules, "ray", None)
    earlier, children, sockets = set(psutil.Process().children()), set(), []

    def look_and_kill(progress):
        if progress.done and not children:
            children.update(set(psutil.Process().children()) - earlier)
            sockets.extend(link for child in children for link in child.net_connections())
            next(iter(children)).kill()

    index = watched(empty, look_and_kill, settings=tgir.Settings(threads=2))
    assert index.add(collection(scans), ray="local").added == COUNT
    assert (len(children), sockets, "actor has died" in caplog.text) == (1, [], True)
    assert set(psutil.Process().children()) == earlier
    require_equal(empty)


def test_a_local_actors_error_keeps_its_cause(empty, archive, tmp_path):
    with pytest.raises(tgir.ModelError, match="There is no model"):
        tgir.Index.open(empty.path, models=tmp_path).add(archive.read(), ray="local")


def test_two_nodes_build_what_one_process_does(two_nodes, scans, empty, require_equal):
    raylets = set()
    index = watched(empty, lambda _: raylets.update(actor.ppid() for actor in actors()))
    report = index.add(collection(scans), ray=two_nodes)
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
        assert (
            sum(s.entry.rows for s in index._parts.searcher.galleries.latest().snapshot.segments)
            == COUNT
        )
        require_equal(index)


def test_a_killed_driver_resumes(two_nodes, scans, empty, command, require_equal):
    script = f"""
import os, tgir
die = lambda progress: progress.done > 40 and os.kill(os.getpid(), 9)
index = tgir.Index.open({str(empty.path)!r}, progress=die, settings=tgir.Settings(commit_seconds=0))
index.add(tgir.read_collection({str(scans)!r}, {str(scans / "captions.csv")!r}), ray={two_nodes!r})
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert 40 - 16 <= (saved := len(empty)) < COUNT  # the last chunk was being committed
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

    index = watched(empty, lambda progress: leads.append(len(taken) - progress.done))
    report = index.add(records(), ray=two_nodes)
    assert (report.added, len(report.failed)) == (401, 1)
    assert max(leads) <= 2 * 2 * pool.CHUNKS_PER_ACTOR * 16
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
        ([(1, 0), (7, 0), (18, 0), (0, 0)], False, [1, 7, 4, 4, 4, 4]),
        ([(8, 0), (12, 2), (64, 1)], True, [6, 6, 16]),
    ],
)
def test_one_actor_for_each_gpu_or_group_of_cores(nodes, on_gpus, cores):
    assert pool.cores_of_actors(nodes, on_gpus) == cores


def test_a_file_that_only_the_driver_sees_stops_the_run():
    pool.require_shared([Path("/no/such/file")])
    with pytest.raises(tgir.InputError, match="same path on every node"):
        pool.require_shared([Path(__file__)])
