"""SIGKILL at random moments of adding, removing, refitting and compacting."""

import random
import subprocess
import sys
import time

import pytest
from numpy.testing import assert_allclose

import tgir
from support.pictures import noise

# Step n adds four records, removes three of step n - 3, and prints n.
WORKER = """
import itertools, sys, numpy, tgir
index = tgir.Index.open(sys.argv[1])
for step in itertools.count(int(sys.argv[2])):
    pictures = [numpy.random.default_rng(n).integers(0, 256, (6, 6, 3), "u1") for n in range(4)]
    index.add(tgir.Record(f"{step}/{n}", p, f"step{step}") for n, p in enumerate(pictures))
    index.remove([f"{step - 3}/{n}" for n in range(3)], missing_ok=True)
    index.refit()
    print(step, flush=True)
"""


@pytest.mark.parametrize("kills", [4, pytest.param(100, marks=pytest.mark.full)])
def test_a_killed_writer_leaves_whole_commits(presets, tmp_path, kills):
    rng, step = random.Random(0), 0
    reference = tgir.Index.create(tmp_path / "reference", presets.fast)
    reference.add(tgir.Record(str(n), noise(n)) for n in range(4))
    path = tgir.Index.create(tmp_path / "killed", presets.fast).path
    for _ in range(kills):
        command = [sys.executable, "-c", WORKER, path, str(step)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as worker:
            done = worker.stdout.readline()
            time.sleep(rng.uniform(0, 0.15))
            worker.kill()
            step = int((done + worker.stdout.read()).split()[-1]) + 1

        index = tgir.Index.open(path)
        held = set(index.ids())
        settled = {f"{s}/{n}" for s in range(step) for n in range(4) if n == 3 or s >= step - 3}
        added = settled | {f"{step}/{n}" for n in range(4)}
        assert held in (settled, added, added - {f"{step - 3}/{n}" for n in range(3)})
        assert {hit.id for hit in index.search(image=noise(0), k=len(held))} == held
        assert len(index.search(text=f"step{step - 1}")) == 4
        for name in rng.sample(sorted(held), 4):
            assert_allclose(index.descriptor(name), reference.descriptor(name[-1]), atol=1e-3)
