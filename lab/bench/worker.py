"""A thread that makes one device's calls, in order."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

Result = TypeVar("Result")


class Worker:
    """A daemon, unlike an executor's threads, so that a hung driver cannot block the exit."""

    def __init__(self, name: str) -> None:
        self._calls: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None]
        self._calls = queue.SimpleQueue()
        threading.Thread(target=self._serve, name=name, daemon=True).start()

    def submit(self, call: Callable[[], Result]) -> Future[Result]:
        future: Future[Result] = Future()
        self._calls.put((future, call))
        return future

    def call(self, call: Callable[[], Result]) -> Result:
        return result_of(self.submit(call))

    def retire(self) -> None:
        """End the thread after the calls that it has been given."""
        self._calls.put(None)

    def _serve(self) -> None:
        while work := self._calls.get():
            future, call = work
            try:
                future.set_result(call())
            except BaseException as error:
                future.set_exception(error)


def result_of(future: Future[Result]) -> Result:
    """Wait in slices: Windows delivers Ctrl-C only between them."""
    while not wait([future], timeout=0.1).done:
        pass
    return future.result()
