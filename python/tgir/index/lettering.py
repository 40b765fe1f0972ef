"""The pass that reads the lettering of the pictures that an index holds."""

import threading
import time
from dataclasses import replace

from tgir.describe.lettering import LONGEST_SIDE, LetterReader, require_rapidocr
from tgir.errors import ImageError
from tgir.index.results import Failure, Report
from tgir.pictures.images import read_picture
from tgir.progress import Progress, ProgressCallback
from tgir.settings import setting
from tgir.store import Store, StoredRecord
from tgir.store.rows import Word
from tgir.threads import on_each_core

MOST_READERS = 8
"""The most pictures that are read at once, as each reader keeps its own networks and memory."""


def read_lettering(store: Store, progress: ProgressCallback) -> Report:
    """Read the lettering of each picture that has not been read yet.

    A large archive takes days, so this holds the writer's lock only while it commits.
    """
    store.require_unrestricted()
    require_rapidocr()
    started, own = time.monotonic(), threading.local()
    with store.reading() as reader:
        keys, total = reader.unlettered(), reader.count()

    def read(key: int) -> StoredRecord | Failure | None:
        with store.reading() as reader:
            record = reader.records([key]).get(key)
        if record is None:
            return None
        try:
            picture = read_picture(
                record.original(), page=record.source.page, enough=LONGEST_SIDE // 3
            )
        except ImageError as error:
            return Failure(record.id, str(error))
        if not hasattr(own, "reader"):  # RapidOCR keeps state from step to step.
            own.reader = LetterReader()
        return replace(record, lettering=tuple(Word(*found) for found in own.reader.read(picture)))

    report, done, committed_at = Report(unchanged=total - len(keys)), list[StoredRecord](), started
    try:
        with on_each_core(read, keys, "tgir-lettering", min(len(keys), MOST_READERS)) as results:
            for at, result in enumerate(results):
                progress(Progress("Reading lettering", at, len(keys)))
                if isinstance(result, Failure):
                    report.failed.append(result)
                elif result:
                    done.append(result)
                if time.monotonic() - committed_at >= setting("commit_seconds"):
                    report.updated += _commit(store, done)
                    committed_at = time.monotonic()
    finally:
        report.updated += _commit(store, done)
    progress(Progress("Reading lettering", len(keys), len(keys)))
    report.seconds["lettering"] = time.monotonic() - started
    return report


def _commit(store: Store, done: list[StoredRecord]) -> int:
    """Store the lettering that has been read, empty `done`, and return how many records got it.

    Another process may be writing, and is waited for. It may also have changed a record since its
    picture was read. So only the lettering is copied, onto the record as it is now, and none is
    stored for a record that has been removed or now shows another picture.
    """
    if not done:
        return 0
    with store.writing(wait=True) as writer:
        now = writer.records_by_id([record.id for record in done])
        fitting = [
            replace(now[read.id], lettering=read.lettering)
            for read in done
            if read.id in now and now[read.id].source.has_same_picture(read.source)
        ]
        writer.amend(fitting)
    done.clear()
    return len(fitting)
