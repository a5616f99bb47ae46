"""Progress: a bar on a terminal or in a notebook, and an occasional line in a log."""

import html
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from lab.formatting import format_duration

Item = TypeVar("Item")

_LOG_EVERY_S = 10.0
_NOTEBOOK_EVERY_S = 0.5


def in_notebook() -> bool:
    return Console().is_jupyter


def note(message: str) -> None:
    """Print a line of progress on standard error. Warnings go to `logging` instead."""
    print(message, file=sys.stderr, flush=True)


class Bar:
    """Call it with the work done, the total and, if wanted, a remark."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._started = self._shown = time.monotonic()
        self._first_done: int | None = None
        self._in_notebook = in_notebook()
        self._terminal: Progress | None = None
        self._output: Any = None

    def __call__(self, done: int, total: int, remark: str = "") -> None:
        text = "  ".join(filter(None, [self._time_left(done, total), remark]))
        if self._in_notebook:
            if self._is_due(_NOTEBOOK_EVERY_S) or (self._output and done == total):
                self._show_in_notebook(done, total, text)
        elif sys.stderr.isatty():
            live = self._terminal or self._start_on_terminal()
            live.update(live.task_ids[0], completed=done, total=total, remark=text)
        elif self._is_due(_LOG_EVERY_S):
            note(f"{self._title}: {done}/{total}  {text}")

    def _is_due(self, every_s: float) -> bool:
        due = time.monotonic() - self._shown >= every_s
        if due:
            self._shown = time.monotonic()
        return due

    def _time_left(self, done: int, total: int) -> str:
        if self._first_done is None:
            self._first_done, self._started = done, time.monotonic()
        if not self._first_done < done < total:
            return ""
        each_s = (time.monotonic() - self._started) / (done - self._first_done)
        return f"{format_duration(each_s * (total - done))} left"

    def _show_in_notebook(self, done: int, total: int, remark: str) -> None:
        from IPython.display import display

        line = f"{self._title}: {done}/{total}  {remark}"
        bar = f'<progress value="{done}" max="{total}"></progress> {html.escape(line)}'
        show = self._output.update if self._output else partial(display, display_id=True)
        self._output = show({"text/plain": line, "text/html": bar}, raw=True) or self._output

    def _start_on_terminal(self) -> Progress:
        self._terminal = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("{task.fields[remark]}", markup=False),
            console=Console(file=sys.stderr),
            transient=True,
            redirect_stdout=False,
        )
        self._terminal.add_task(self._title, remark="")
        self._terminal.start()
        return self._terminal

    def close(self) -> None:
        if self._terminal:
            self._terminal.stop()


@contextmanager
def progress_bar(title: str) -> Iterator[Bar]:
    bar = Bar(title)
    try:
        yield bar
    finally:
        bar.close()


def track(title: str, items: Collection[Item]) -> Iterator[Item]:
    """Yield the items of a loop, and show a progress bar while it runs."""
    with progress_bar(title) as progress:
        for done, item in enumerate(items, 1):
            yield item
            progress(done, len(items))
