"""Readers in one process never lock out a writer in another."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from tgir.store import Store

# Without the gate, the writer gives up after this many seconds.
WRITER = """
import sys, tgir, tgir.store.database
tgir.store.database.BUSY_SECONDS = 20
index = tgir.Index.open(sys.argv[1])
index.update("coins.png", metadata={"access": "closed"})
index.remove("brick.png", erase=True)
"""


def test_threads_whose_reads_always_overlap_let_a_writer_commit_and_erase(index):
    entered, reads = threading.Condition(), []

    def relay():
        """Hold each read until another thread has begun one, or is clearly being kept out."""
        store = Store.open(index.path)
        while writer.poll() is None:
            with store.reading() as reader, entered:
                assert reader.count() in (6, 7)
                reads.append(own := len(reads))
                entered.notify_all()
                entered.wait_for(lambda own=own: len(reads) > own + 2, timeout=0.25)

    command = [sys.executable, "-c", WRITER, index.path]
    with subprocess.Popen(command) as writer, ThreadPoolExecutor() as pool:
        for reading in [pool.submit(relay) for _ in range(4)]:
            reading.result()
    assert (writer.returncode, len(index)) == (0, 6)
    assert index.get("coins.png").metadata == {"access": "closed"}
    assert not (index.path / "index.sqlite-journal").exists()


def test_a_journal_that_a_killed_writer_left_empty_stops_nobody(index):
    (index.path / "index.sqlite-journal").touch()
    with Store.open(index.path).reading() as reader:
        assert reader.count() == len(index) == 7
    index.update("coins.png", metadata={})
    assert not (index.path / "index.sqlite-journal").exists()
