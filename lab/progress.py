"""Progress on standard error: a bar on a terminal, and an occasional line in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from lab.formatting import format_duration

_LOG_EVERY_S = 10.0


class Bar:
    """Call it with the work done, the total and, if wanted, a remark."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._started = self._logged = time.monotonic()
        self._first_done: int | None = None
        self._live: Progress | None = None

    def __call__(self, done: int, total: int, remark: str = "") -> None:
        text = "  ".join(filter(None, [self._time_left(done, total), remark]))
        if sys.stderr.isatty():
            live = self._live or self._start()
            live.update(live.task_ids[0], completed=done, total=total, remark=text)
        elif time.monotonic() - self._logged >= _LOG_EVERY_S:
            self.log(done, total, text)

    def log(self, done: int, total: int, remark: str) -> None:
        self._logged = time.monotonic()
        print(f"{self._title}: {done}/{total}  {remark}", file=sys.stderr, flush=True)

    def _time_left(self, done: int, total: int) -> str:
        if self._first_done is None:
            self._first_done, self._started = done, time.monotonic()
        if done <= self._first_done:
            return ""
        each_s = (time.monotonic() - self._started) / (done - self._first_done)
        return f"{format_duration(each_s * (total - done))} left"

    def _start(self) -> Progress:
        self._live = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("{task.fields[remark]}", markup=False),
            console=Console(file=sys.stderr),
            transient=True,
            redirect_stdout=False,
        )
        self._live.add_task(self._title, remark="")
        self._live.start()
        return self._live

    def close(self) -> None:
        if self._live:
            self._live.stop()


@contextmanager
def progress_bar(title: str) -> Iterator[Bar]:
    bar = Bar(title)
    try:
        yield bar
    finally:
        bar.close()


def note(message: str) -> None:
    """Print a line of progress. Warnings go to `logging` instead."""
    print(message, file=sys.stderr, flush=True)
