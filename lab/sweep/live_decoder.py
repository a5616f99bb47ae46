"""Decoding beside the sweep, for the running BER and a table that is ready at the end."""

import queue
import threading
from collections.abc import Callable, Sequence

from captures.catalog import Catalog
from lab.formatting import format_number
from lab.methods import Method
from lab.scoring.decode import decode_shots
from lab.scoring.scores import seen_pictures

_PICTURE = "SELECT picture_id FROM shots JOIN covers ON covers.id = cover_id WHERE shots.id = ?"


class LiveDecoder:
    """Only ids wait here, so a slow method costs no memory and never holds up the bench."""

    def __init__(
        self, catalog: Catalog, methods: Sequence[Method], warn: Callable[[str], None]
    ) -> None:
        self._catalog, self._methods, self._warn = catalog, list(methods), warn
        self._waiting: queue.SimpleQueue[int | None] = queue.SimpleQueue()
        self._closing = threading.Event()
        self._errors = self._n = 0
        self._shown = methods[0]
        self._thread = threading.Thread(target=self._serve, name="decoder", daemon=True)
        self._thread.start()

    def add(self, shot_id: int) -> None:
        self._waiting.put(shot_id)

    def remark(self) -> str:
        if not self._n:
            return ""
        ber = format_number(100 * self._errors / self._n / self._shown.message_bits)
        return f"running BER {ber}% ({self._shown.name}, n = {self._n})"

    def close(self) -> None:
        """What is still waiting is left to `decode`."""
        self._closing.set()
        self._waiting.put(None)
        self._thread.join()

    def _serve(self) -> None:
        seen = seen_pictures(self._catalog, self._shown)
        while not self._closing.is_set():
            batch = [self._waiting.get()]
            while len(batch) < 16 and not self._waiting.empty():
                batch.append(self._waiting.get())
            for method in list(self._methods):
                self._decode(method, [shot_id for shot_id in batch if shot_id], seen)

    def _decode(self, method: Method, shot_ids: list[int], seen: set[int]) -> None:
        try:
            errors = decode_shots(self._catalog, shot_ids, method)
        except Exception as error:  # A plug-in's bug must not cost a night of bench time.
            self._methods.remove(method)
            self._warn(f"{method.name} failed, and the sweep goes on without it: {error!r}")
            return
        for shot_id, count in errors.items():
            if method is self._shown and self._catalog.value(_PICTURE, [shot_id]) not in seen:
                self._errors, self._n = self._errors + count, self._n + 1
