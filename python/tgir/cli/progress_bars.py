"""Shows progress with its rate and time left: as bars on a terminal, or as lines in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich import filesize
from rich.progress import BarColumn, TaskID, TextColumn
from rich.progress import Progress as Bars

from tgir.cli.terminal import err, say
from tgir.progress import Progress, ProgressCallback

FIRST_LOG_SECONDS, LOG_SECONDS = 2, 10


class _Display:
    """A progress callback that keeps a bar for each task, or logs a line now and then."""

    def __init__(self, bars: Bars) -> None:
        self._bars = bars
        self._tasks: dict[str, TaskID] = {}
        self._log_at = time.monotonic() + FIRST_LOG_SECONDS

    def __call__(self, progress: Progress) -> None:
        if progress.task not in self._tasks:
            self._tasks[progress.task] = self._bars.add_task(progress.task, status="")
        task_id = self._tasks[progress.task]
        self._bars.update(task_id, completed=progress.done, total=progress.total)
        status = _status(progress, self._bars.tasks[task_id].speed)
        self._bars.update(task_id, status=status)
        if not err.is_terminal and time.monotonic() >= self._log_at:
            self._log_at = time.monotonic() + LOG_SECONDS
            say(f"{progress.task}: {status}")


def _status(progress: Progress, rate: float | None) -> str:
    """Return a text such as "40 of 100, 8.0 images/s, 0:00:08 left". `rate` is units a second."""
    done, total, unit = progress.done, progress.total, progress.unit
    amount = filesize.decimal if unit == "bytes" else "{:,}".format
    parts = [amount(done) if total is None else f"{amount(done)} of {amount(total)}"]
    if rate:
        parts.append(f"{amount(int(rate))}/s" if unit == "bytes" else f"{rate:,.1f} {unit}/s")
    if rate and total:
        parts.append(f"{timedelta(seconds=round((total - done) / rate))} left")
    return ", ".join(parts)


@contextmanager
def progress_bars() -> Iterator[ProgressCallback]:
    """Yield a callback that shows progress on stderr. Its bars vanish when the block ends."""
    with Bars(
        TextColumn("{task.description}", markup=False),
        BarColumn(20),
        TextColumn("{task.fields[status]}", markup=False),
        console=err,
        transient=True,
        disable=not err.is_terminal,
    ) as bars:
        yield _Display(bars)
