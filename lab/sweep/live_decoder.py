"""Decoding beside the sweep, for the running BER and a table that is ready at the end."""

import queue
import threading
from collections.abc import Callable, Sequence

from captures.catalog import Catalog, Run
from lab.data.readable_marks import readable_marks
from lab.formatting import format_number
from lab.methods import Method
from lab.scoring.decode import decode_shots
from lab.scoring.running_ber import RunningBer

_BATCH = 16


class LiveDecoder:
    """Decodes in a thread. It queues only ids, so a slow method never delays the bench."""

    def __init__(
        self, catalog: Catalog, run: Run, methods: Sequence[Method], warn: Callable[[str], None]
    ) -> None:
        self._catalog, self._methods, self._warn = catalog, list(methods), warn
        self._run = run
        self._marks: dict[str, str | None] = {}
        self._waiting: queue.SimpleQueue[int | None] = queue.SimpleQueue()
        self._closing = threading.Event()
        self._first = methods[0]
        self._ber_sum, self._n = 0.0, 0
        self._thread = threading.Thread(target=self._serve, name="decoder", daemon=True)
        self._thread.start()

    def add(self, shot_id: int) -> None:
        self._waiting.put(shot_id)

    def remark(self) -> str:
        if not self._n:
            return ""
        ber = format_number(self._ber_sum / self._n)
        return f"running BER {ber}% ({self._first.name}, n = {self._n})"

    def close(self) -> None:
        """Stop the thread. Shots that are still queued are left to `decode`."""
        self._closing.set()
        self._waiting.put(None)
        self._thread.join()

    def _serve(self) -> None:
        running = RunningBer(self._catalog, self._first)
        while not self._closing.is_set():
            batch = [self._waiting.get()]
            while len(batch) < _BATCH and not self._waiting.empty():
                batch.append(self._waiting.get())
            shot_ids = [shot_id for shot_id in batch if shot_id]
            for method in list(self._methods):
                self._decode(method, shot_ids)
            for rate in running.of_shots(shot_ids):
                self._ber_sum, self._n = self._ber_sum + rate.n * rate.ber, self._n + rate.n

    def _decode(self, method: Method, shot_ids: list[int]) -> None:
        try:
            if method.hash not in self._marks:
                self._marks[method.hash] = readable_marks(self._catalog, self._run, method)
            decode_shots(self._catalog, shot_ids, method, self._marks[method.hash])
        except Exception as error:  # A plug-in's bug must not cost a night of bench time.
            self._methods.remove(method)
            self._warn(f"{method.name} failed, and the sweep goes on without it: {error!r}")
