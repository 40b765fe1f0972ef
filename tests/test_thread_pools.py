"""The setting `threads` holds other libraries' pools, and leaves the host's as they were."""

import io
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import cv2
import faiss
import numpy as np
import pillow_heif
import pytest
import rawpy
from PIL import AvifImagePlugin
from threadpoolctl import threadpool_info, threadpool_limits

import tgir
from support.forms import LOSSY
from support.pictures import photo
from tgir import thread_pools
from tgir.cataloguing.duplicates.neighbours import _by_graph
from tgir.describe.lettering import LetterReader
from tgir.search.searcher import Searcher
from tgir.thread_pools import limit_blas_and_openmp

HOST_THREADS = 4


@pytest.fixture(autouse=True)
def large_machine(monkeypatch):
    """A machine of eight cores, on which the host program has chosen four threads."""
    monkeypatch.setattr(thread_pools, "_MACHINE_CORES", 8)
    limits = threadpool_limits(HOST_THREADS)
    with threadpool_limits(None):  # leaving a block lets other threads resize OpenBLAS
        pass
    yield
    with limits:
        pass


def threads_of(package):
    """The largest pool among the libraries in that package's wheel, as this thread sees it."""
    pools = [pool for pool in threadpool_info() if f"/{package}.libs/" in pool["filepath"]]
    return max(pool["num_threads"] for pool in pools)


@pytest.fixture
def spy(monkeypatch):
    """Notes what `look` returns at each call of a library's function."""

    def install(owner, name, look):
        seen, original = [], getattr(owner, name)

        def noting(*arguments, **keywords):
            seen.append(look())
            return original(*arguments, **keywords)

        monkeypatch.setattr(owner, name, noting)
        return seen

    return install


@pytest.mark.parametrize(("limit", "expected"), [(1, 1), (3, 3), (6, HOST_THREADS)])
def test_a_limit_only_lowers_the_hosts_and_is_undone_after_an_error(limit, expected):
    with pytest.raises(KeyError), limit_blas_and_openmp("faiss", limit):  # noqa: PT012
        assert (threads_of("numpy"), threads_of("faiss_cpu")) == (expected, expected)
        raise KeyError
    assert (threads_of("numpy"), threads_of("faiss_cpu")) == (HOST_THREADS, HOST_THREADS)


def test_overlapping_calls_get_the_tightest_limit_and_the_last_restores_the_hosts():
    first, second = ExitStack(), ExitStack()
    with ThreadPoolExecutor(1) as other:
        first.enter_context(limit_blas_and_openmp("faiss", 1))
        other.submit(second.enter_context, limit_blas_and_openmp("faiss", 2)).result()
        while_both = threads_of("numpy")
        first.close()
        after_the_first = threads_of("numpy"), threads_of("faiss_cpu")
        other.submit(second.close).result()
    assert (while_both, after_the_first) == (1, (2, HOST_THREADS))
    assert threads_of("numpy") == HOST_THREADS


def set_a_limit():
    with limit_blas_and_openmp("numpy", 1):
        assert threads_of("numpy") == 1


def test_a_child_that_is_forked_while_others_set_limits_can_set_its_own():
    stop = threading.Event()

    def keep_setting():
        while not stop.is_set():
            with limit_blas_and_openmp("numpy", 2):
                pass

    with ThreadPoolExecutor(2) as pool:
        setters = [pool.submit(keep_setting) for _ in range(2)]
        children = [
            multiprocessing.get_context("fork").Process(target=set_a_limit, daemon=True)
            for _ in range(10)
        ]
        try:
            for child in children:
                child.start()
        finally:
            stop.set()
    for child in children:
        child.join(timeout=120)  # it only turns a hang into a failure
    assert [child.exitcode for child in children] == [0] * 10
    assert [setter.result() for setter in setters] == [None, None]
    assert threads_of("numpy") == HOST_THREADS


def test_faiss_keeps_to_the_setting(spy, monkeypatch):
    monkeypatch.setenv("TGIR_THREADS", "1")
    random, look = np.random.default_rng(0), faiss.omp_get_max_threads
    signatures = random.integers(0, 256, (50, 2, 8), np.uint8)
    calls = [
        spy(faiss.IndexBinaryHNSW, "add", look),
        spy(faiss.IndexBinaryHNSW, "search", look),
    ]
    _by_graph(signatures[:, 0], signatures)
    assert (calls, look()) == ([[1]] * 2, HOST_THREADS)


def test_a_search_keeps_blas_to_its_indexs_setting(index, spy):
    seen = spy(Searcher, "search", lambda: threads_of("numpy"))
    tgir.Index.open(index.path, settings=tgir.Settings(threads=1)).search(id="coins.png")
    assert (seen, threads_of("numpy")) == ([1], HOST_THREADS)


def test_a_command_keeps_blas_to_the_variable(command, spy, monkeypatch):
    monkeypatch.setenv("TGIR_THREADS", "1")
    seen = spy(tgir, "diagnose", lambda: threads_of("numpy"))
    command("doctor", "--device", "cpu")
    assert (seen, threads_of("numpy")) == ([1], HOST_THREADS)


def test_each_codec_decodes_a_picture_on_one_thread(spy):
    image, heic = photo("coffee.png").resize((128, 96)), io.BytesIO()
    pillow_heif.from_pillow(image).save(heic)
    looks = {
        (pillow_heif, "HeifImageFile"): lambda: pillow_heif.options.DECODE_THREADS,
        (AvifImagePlugin.AvifImageFile, "_open"): lambda: AvifImagePlugin.DEFAULT_MAX_THREADS,
        (rawpy, "imread"): lambda: threads_of("rawpy"),
    }
    before = [look() for look in looks.values()]
    calls = [spy(*function, look) for function, look in looks.items()]
    for content in (heic.getvalue(), *(LOSSY[name](np.asarray(image)) for name in ("avif", "dng"))):
        assert tgir.read_picture(content).size == image.size
    assert [seen[-1] for seen in calls] == [1, 1, 1]
    assert [look() for look in looks.values()] == before


def test_ocr_keeps_opencv_to_the_setting(spy, request):
    request.addfinalizer(lambda before=cv2.getNumThreads(): cv2.setNumThreads(before))  # noqa: B008
    cv2.setNumThreads(HOST_THREADS)
    seen = spy(cv2, "resize", cv2.getNumThreads)
    with tgir.Settings(threads=1).applied():
        list(LetterReader().read(tgir.read_picture(photo("brick.png").resize((2000, 30)))))
    assert (set(seen), cv2.getNumThreads()) == ({1}, HOST_THREADS)
