"""Other threads, processes, forks and users."""

import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tgir
from support.pictures import noise
from tgir import Record
from tgir.search.pipeline import SearchPipeline


def run(script, *arguments):
    """The time limit only turns a hang into a failure."""
    command = [sys.executable, "-c", script, *arguments]
    environment = os.environ | {"OMP_NUM_THREADS": "4", "TGIR_THREADS": "4"}
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, env=environment)
    assert result.returncode == 0, result.stderr
    return result.stdout


# Each commit adds or removes a whole batch, so a reader must never see part of one.
WRITER = """
import sys, numpy, tgir
index = tgir.Index.open(sys.argv[1])
pictures = numpy.random.default_rng(0).integers(0, 256, (3, 6, 6, 3), "u1")
for step in range(1, 40):
    index.add([tgir.Record(f"{step}/{n}", p, f"step{step}") for n, p in enumerate(pictures)])
    index.remove([f"{step - 1}/{n}" for n in range(3)])
    index.refit()
"""


@pytest.mark.parametrize("tiered", [False, True])
def test_readers_see_whole_commits_throughout(presets, tmp_path, monkeypatch, tiered):
    monkeypatch.setenv("TGIR_SMALL_GALLERY", "3" if tiered else "300")
    index = tgir.Index.create(tmp_path / "live", presets.fast)
    index.add([Record(f"0/{n}", noise(n), "step0") for n in range(3)])
    with ThreadPoolExecutor() as pool:
        writer = pool.submit(run, WRITER, index.path)

        def read(_):
            seen = set()
            while not writer.done():
                hits = index.search(image=noise(0), k=9)
                steps = {hit.caption.removeprefix("step") for hit in hits}
                assert {hit.id for hit in hits} == {f"{s}/{n}" for s in steps for n in range(3)}
                assert len(hits) in (3, 6)
                assert index.info().images in (3, 6)
                seen |= steps
            return seen

        assert all(len(seen) > 1 for seen in pool.map(read, range(2)))
    writer.result()
    assert {hit.caption for hit in index.search(image=noise(0))} == {"step39"}


def test_a_commit_during_a_search_spoils_no_hit(index, monkeypatch):
    rank = SearchPipeline.run
    changes = [lambda: index.update("brick.png", metadata={}), lambda: index.remove("coins.png")]

    def overtaken(*arguments):
        if changes:
            changes.pop()()
        return rank(*arguments)

    monkeypatch.setattr(SearchPipeline, "run", overtaken)
    assert [hit.id for hit in index.search(id="rocket.jpg", where={"year": 1938})] == ["camera.png"]


FORK = """
import faiss, os, sys, threading, numpy, tgir
index, localiser = tgir.Index.open(sys.argv[1]), tgir.Localiser.load(sys.argv[2])
picture = numpy.random.default_rng(0).integers(0, 256, (60, 60, 3), "u1")
def work():
    rows = numpy.ones((3000, 64), "f4")
    faiss.knn(rows, rows, 1)  # enough for OpenMP to use its threads
    hits = index.search(image=picture, text="cat") + index.search(text="a cup")
    return [hit.id for hit in hits], localiser.locate(picture, "cat").peak
def fork(task):
    if not (child := os.fork()):
        task()
        sys.exit()  # through every destructor
    assert os.waitpid(child, 0)[1] == 0
"""


def test_a_forked_child_searches_and_writes(index, presets):
    script = """
expected = work()
def task():
    assert work() == expected
    index.add([tgir.Record("child", picture, "a cat")])
fork(task)
print(index.search(image=picture)[0].id)
"""
    assert run(FORK + script, index.path, presets.default) == "child\n"


def test_a_child_forked_in_mid_call_is_told_so(index, presets):
    script = """
started, forked = threading.Event(), threading.Event()
def records():
    started.set()
    forked.wait()
    yield tgir.Record("parent", picture)
(thread := threading.Thread(target=index.add, args=[records()])).start()
started.wait()
def task():
    for call in (work, lambda: index.remove("coins.png"), lambda: localiser.locate(picture, "a")):
        try:
            call()
        except tgir.Error as error:
            print(error, flush=True)
fork(task)
forked.set()
thread.join()
assert len(index) == 8
"""
    assert run(FORK + script, index.path, presets.default).count("'spawn'") == 3


READ_ONLY = """
import os, sys, tgir
original = tgir.Index.open(sys.argv[1])
expected = original.search(id=original.ids()[0])  # which also imports all that is needed
if os.getuid() == 0:  # root may write anywhere
    os.setuid(65534)
index = tgir.Index.open(sys.argv[2])
assert index.search(id=index.ids()[0]) == expected and index.info().images
try:
    index.remove(index.ids())
except tgir.StoreError as error:
    print(error)
"""


def test_a_read_only_index_is_searched(index):
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(index.path, Path(folder, "copy"))
        for path in (Path(folder), *Path(folder).rglob("*")):
            path.chmod(0o555 if path.is_dir() else 0o444)
        assert "Cannot write" in run(READ_ONLY, index.path, copy)
        assert not (copy / "derived").exists()
