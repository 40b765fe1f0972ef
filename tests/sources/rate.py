"""Indexing from S3 and from IIIF, with 50 ms added to each request, against a local folder.

PYTHONPATH=tests python tests/sources/rate.py FOLDER_OF_JPEGS [--count N] [--preset NAME]
"""

import argparse
import itertools
import multiprocessing
import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import tgir
from support import buckets, iiif

DELAY = 0.05


def timed(kind, place, catalogue, preset):
    """Seconds to list and index, by the clock and of CPU time, with the networks loaded."""
    with (
        tempfile.TemporaryDirectory() as folder,
        tgir.Settings(remote_cache=folder).applied(),
        tgir.Index.create(Path(folder, "index"), preset) as index,
    ):
        index.load()
        started = time.perf_counter(), time.process_time()
        records = (
            tgir.read_iiif(place) if kind == "IIIF" else tgir.read_collection(place, catalogue)
        )
        assert index.add(records).added == len(records)
        return time.perf_counter() - started[0], time.process_time() - started[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--preset", default="default")
    given = parser.parse_args()
    files = {f"{n}.jpg": f for n, f in enumerate(sorted(given.folder.glob("*.jpg"))[: given.count])}
    with (
        tempfile.TemporaryDirectory() as folder,
        buckets.seaweed(Path(folder)) as store,
        iiif.running() as site,
    ):
        os.environ.update(buckets.variables(store.endpoint))
        (scans := Path(folder, "scans")).mkdir()
        rows = "\n".join(["image,caption", *(f"{name},A street" for name in files)])
        (scans / "list.csv").write_text(rows)
        store.put(bucket := store.bucket(), "list.csv", rows.encode())
        canvases = []
        for name, file in files.items():
            (scans / name).write_bytes(content := file.read_bytes())
            store.put(bucket, name, content)
            body = {"id": site.put(f"/{name}", content)}
            canvases.append(iiif.canvas(name, body, "A street"))
        places = {
            "local": (scans, scans / "list.csv"),
            "S3": (f"s3://{bucket}", f"s3://{bucket}/list.csv"),
            "IIIF": (site.put("/manifest", iiif.manifest(*canvases)), None),
        }
        store.delay = site.delay = DELAY
        seconds = {kind: [] for kind in places}
        # In another process, so that these servers do not share its interpreter lock.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            for _ in range(given.rounds):
                for kind, place in places.items():
                    seconds[kind].append(process.submit(timed, kind, *place, given.preset).result())
    for (kind, own), (at, clock) in itertools.product(seconds.items(), enumerate(("wall", "CPU"))):
        ratios = [local[at] / each[at] for local, each in zip(seconds["local"], own, strict=True)]
        print(
            f"{kind}: {len(files) / statistics.median(each[at] for each in own):.1f} images a "
            f"{clock} second, {statistics.median(ratios):.2f} of local "
            f"({min(ratios):.2f} to {max(ratios):.2f})"
        )


if __name__ == "__main__":
    main()
