"""However a job is stopped, running it again ends as an undisturbed run does."""

import json
import os
import random
import resource
import signal
import subprocess
import sys
import time

import pytest
from numpy.testing import assert_allclose
from PIL import Image

import tgir
from support.pictures import noise

# A command line for each line read, each in a fork, to spare starting Python a hundred times.
# The imports come first, so that a kill falls in the work and not among them.
# Commits are frequent and tiers early, so that a short job adds, prunes, compacts and refits.
LAUNCHER = """
import gc, json, os, resource, sys, threading
import onnx, onnxruntime, PIL.Image, tgir.cli, tgir.index
PIL.Image.init()
gc.freeze()
for line in sys.stdin:
    sys.argv, largest_file = json.loads(line)
    if not (child := os.fork()):
        sys.stdout = sys.stderr = open(os.devnull, "w")
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
        tgir.cli.main()
    print(child, flush=True)
    sys.stdin.readline()
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


@pytest.fixture
def launch(presets):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = os.environ | {
        "ORT_DISABLE_TELEMETRY": "1",
        "TGIR_COMMIT_SECONDS": "0",
        "TGIR_SMALL_GALLERY": "20",
    }
    with subprocess.Popen([sys.executable, "-c", LAUNCHER], **pipes, env=environment) as launcher:

        def launch(images, path, kill_after=None, largest_file=resource.RLIM_INFINITY):
            options = "--prune", "--allow-mass-removal", "--preset", presets.fast
            line = "tgir", "index", images, path, *options
            print(json.dumps([list(map(str, line)), largest_file]), file=launcher.stdin, flush=True)
            child = int(launcher.stdout.readline())
            if kill_after is not None:
                time.sleep(kill_after)
                os.kill(child, signal.SIGKILL)
            print(file=launcher.stdin, flush=True)
            return int(launcher.stdout.readline())

        yield launch


def fill(folder, round):
    """Each round drops most pictures, replaces some and brings new ones."""
    folder.mkdir(exist_ok=True)
    for old in folder.iterdir():
        old.unlink()
    for n in range(20 * round, 20 * round + 30):
        Image.fromarray(noise(n + 1000 * round * (n % 2))).save(folder / f"{n:05}.png")


def assert_same(path, reference):
    index, expected = tgir.Index.open(path), tgir.Index.open(reference)
    assert index.verify() == tgir.Verification(30, [], [], [])
    assert sorted(index.ids()) == sorted(expected.ids())
    for name in index.ids():
        assert index.get(name) == expected.get(name)
        assert_allclose(index.descriptor(name), expected.descriptor(name), atol=1e-3)


def opens_whole(path):
    """A job that was stopped before it made the index leaves none."""
    if not (path / "index.sqlite").exists():
        return set()
    found = (index := tgir.Index.open(path))._parts.store.audit(lambda _: None)
    assert (found.faults, found.has_bad_lookups) == ([], False)
    return set(index.ids())


@pytest.mark.parametrize("kills", [6, pytest.param(100, marks=pytest.mark.full)])
def test_after_sigkill(launch, tmp_path, kills):
    rng, images, path, round = random.Random(0), tmp_path / "images", tmp_path / "index", 0
    while kills > 0:
        fill(images, round := round + 1)
        wanted, started = {file.name for file in images.iterdir()}, time.monotonic()
        assert launch(images, tmp_path / "reference") == 0
        seconds, held = time.monotonic() - started, opens_whole(path)
        for _ in range(2):
            kills -= launch(images, path, rng.uniform(0, seconds)) == -signal.SIGKILL
            assert held & wanted <= (held := opens_whole(path))
        assert launch(images, path) == 0
        assert_same(path, tmp_path / "reference")


def test_after_a_full_disk(launch, tmp_path):
    images, path, statuses = tmp_path / "images", tmp_path / "index", []
    for round, largest_file in enumerate((0, 3000, 40_000, 70_000, 100_000)):
        fill(images, round)
        assert launch(images, tmp_path / "reference") == 0
        held = opens_whole(path) & {file.name for file in images.iterdir()}
        statuses.append(launch(images, path, largest_file=largest_file))
        assert held <= opens_whole(path)
        assert launch(images, path) == 0
        assert_same(path, tmp_path / "reference")
    assert statuses[:3] == [1, 1, 1]


STUCK = """
import threading, tgir.cli, tgir.index.ingest.changes as changes
from tgir.index.ingest.indexer import CommitLoop
read, take = changes.read_picture, CommitLoop._take
def read_or_stick(file, **options):
    if file.name == "00029.png":
        threading.Event().wait()
    return read(file, **options)
def take_and_tell(self, outcome, report):
    take(self, outcome, report)
    print(report.added, flush=True)
changes.read_picture, CommitLoop._take = read_or_stick, take_and_tell
tgir.cli.main()
"""


def test_ctrl_c_commits_and_does_not_wait_for_a_slow_decoder(presets, tmp_path):
    fill(images := tmp_path / "images", 0)
    command = [
        sys.executable,
        "-c",
        STUCK,
        "index",
        images,
        tmp_path / "x",
        "--preset",
        presets.fast,
    ]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # a background job ignores it
    ) as job:
        try:
            assert any(int(line) >= 20 for line in job.stdout)
            job.send_signal(signal.SIGINT)
            assert job.wait(120) == 130
        finally:
            job.kill()
    assert 20 <= len(tgir.Index.open(tmp_path / "x")) < 30
