"""Decoding a run's captures with a method: only those without a current result."""

import json
import os
import sqlite3
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from captures.catalog import Catalog
from captures.catalog.covers import cover_pixels
from captures.catalog.rectifications import rectified_picture
from captures.catalog.results import add_key, add_result, read_keys
from captures.catalog.runs import Run
from captures.errors import CapturesError
from captures.rectify import square
from lab.errors import LabError
from lab.messages import message_bits
from lab.methods import Bits, EmbeddingMethod, Method, Pictures
from lab.methods.corrections import corrections_of
from lab.methods.folder import DECODED, FolderMethod

_BATCH = 16

_MISSING = """
SELECT shots.id, cover_id, shots.message, captures.rectification_id FROM shots
JOIN captures ON captures.id = shots.capture_id
LEFT JOIN results ON results.rectification_id = captures.rectification_id
    AND method_hash = :method AND results.message = shots.message
WHERE {which} AND marked_by IS :marked_by AND results.id IS NULL ORDER BY shots.id
"""

Progress = Callable[[int, int], None]
Item = TypeVar("Item")
Loaded = TypeVar("Loaded")


def marked_by(method: Method) -> str | None:
    """What the shots that this method can read have in their `marked_by` column."""
    if isinstance(method, FolderMethod):
        return method.marks_hash
    return method.hash if isinstance(method, EmbeddingMethod) else None


def note_method(catalog: Catalog, method: Method) -> None:
    if not catalog.value("SELECT 1 FROM methods WHERE hash = ?", [method.hash]):
        row = {key: getattr(method, key) for key in ("hash", "name", "message_bits", "threshold")}
        flags = {"simulated": method.simulated, "embeds": marked_by(method) is not None}
        with catalog.transaction():
            for digest in {method.hash, marked_by(method) or method.hash}:
                catalog.insert("methods", row | flags | {"hash": digest}, ignore=True)


def read_bits(method: Method, keys: NDArray[Any], features: NDArray[Any]) -> Bits:
    bits, shape = np.asarray(method.read(keys, features)), (len(keys), method.message_bits)
    if bits.shape != shape or not np.isin(bits, (0, 1)).all():
        raise LabError(
            f"the method {method.name!r} must read an array of 0 and 1 with shape {shape}, "
            f"and gave {bits.dtype} with shape {bits.shape}. Correct its `read`."
        )
    return bits.astype(np.uint8, copy=False)


def decode_run(
    catalog: Catalog, run: Run, method: Method, progress: Progress | None = None
) -> list[str]:
    """Store the results that are missing or stale. Returns a line for each unreadable photo."""
    where = {"method": method.hash, "marked_by": marked_by(method), "run": run.id}
    shots = catalog.rows(_MISSING.format(which="run_id = :run"), where)
    waiting: list[str] = []
    if isinstance(method, FolderMethod):
        shots, waiting = _exchange(catalog, run, method, shots)
    return _decode(catalog, method, shots, progress)[1] + waiting


def _exchange(
    catalog: Catalog, run: Run, method: FolderMethod, shots: Sequence[sqlite3.Row]
) -> tuple[list[sqlite3.Row], list[str]]:
    """Export the photos. Returns the shots whose bits are back, and a line about the others."""
    marked = "SELECT 1 FROM shots WHERE run_id = ? AND marked_by = ?"
    planned = str(method.folder.resolve()) in run.plan.get("methods", ())
    if planned and not catalog.value(marked, [run.id, method.marks_hash]):
        raise LabError(
            f"the marked pictures or messages in {method.folder} are no longer those that the run "
            f"{run.name!r} showed. Put the earlier ones back, or start a new run."
        )
    ready = []
    for shot in shots:
        photo = _photo(catalog, method, shot)
        if isinstance(photo, str) or method.export(photo):
            ready.append(shot)
    line = (
        f"{len(shots) - len(ready)} photos of {run.name} have no bits from {method.name} yet. "
        f"Decode {method.folder / 'photos'} into {method.folder / DECODED} (columns photo,bits), "
        "then run `nimark-lab decode`."
    )
    return ready, [line] if len(ready) < len(shots) else []


def decode_shots(catalog: Catalog, shot_ids: Sequence[int], method: Method) -> dict[int, int]:
    """Decode these shots as they arrive, and return the number of wrong bits by shot."""
    if isinstance(method, FolderMethod):
        return {}  # its bits come after the sweep
    where = {"method": method.hash, "marked_by": marked_by(method), "ids": json.dumps(shot_ids)}
    sql = _MISSING.format(which="shots.id IN (SELECT value FROM json_each(:ids))")
    return _decode(catalog, method, catalog.rows(sql, where), None)[0]


def _decode(
    catalog: Catalog, method: Method, shots: Sequence[sqlite3.Row], progress: Progress | None
) -> tuple[dict[int, int], list[str]]:
    note_method(catalog, method)
    _register(catalog, method, {shot["message"]: shot["cover_id"] for shot in shots})
    errors: dict[int, int] = {}
    problems: list[str] = []
    for batch, pictures in _read_ahead(partial(_photo, catalog, method), shots):
        pairs = list(zip(batch, pictures, strict=True))
        problems += [picture for _, picture in pairs if isinstance(picture, str)]
        if good := [(shot, picture) for shot, picture in pairs if not isinstance(picture, str)]:
            photos = np.stack([picture for _, picture in good])
            errors |= _store_results(catalog, method, [shot for shot, _ in good], photos)
        if progress:
            progress(len(errors) + len(problems), len(shots))
    return errors, problems


def _photo(catalog: Catalog, method: Method, shot: sqlite3.Row) -> Pictures | str:
    try:
        photo = rectified_picture(catalog, shot["rectification_id"])
        return corrections_of(method).apply(catalog, shot["id"], photo)
    except CapturesError as error:
        return f"shot {shot['id']} was not decoded: {error}"


def _store_results(
    catalog: Catalog, method: Method, shots: Sequence[sqlite3.Row], photos: Pictures
) -> dict[int, int]:
    messages = [shot["message"] for shot in shots]
    keys, wanted = read_keys(catalog, method.hash, messages, method.message_bits)
    features = np.asarray(method.features(photos))
    errors: list[int] = (read_bits(method, keys, features) != wanted).sum(axis=1).tolist()
    with catalog.transaction():
        for shot, count, own in zip(shots, errors, features, strict=True):
            add_result(catalog, shot["rectification_id"], method.hash, shot["message"], count, own)
    return {shot["id"]: count for shot, count in zip(shots, errors, strict=True)}


def _register(catalog: Catalog, method: Method, cover_of_message: dict[str, int]) -> None:
    known = "SELECT 1 FROM keys WHERE method_hash = ? AND message = ?"
    new = [seed for seed in cover_of_message if not catalog.value(known, [method.hash, seed])]

    def cover(seed: str) -> Pictures:
        return square(cover_pixels(catalog, cover_of_message[seed]))

    for seeds, covers in _read_ahead(cover, new):
        messages = np.stack([message_bits(seed, method.message_bits) for seed in seeds])
        keys = np.asarray(method.register(np.stack(covers), messages))
        with catalog.transaction():
            for seed, bits, key in zip(seeds, messages, keys, strict=True):
                add_key(catalog, method.hash, seed, bits, key)


def _read_ahead(
    load: Callable[[Item], Loaded], items: Sequence[Item]
) -> Iterator[tuple[Sequence[Item], list[Loaded]]]:
    """Batches, loaded on other threads a bounded way ahead of their use."""

    def load_all(batch: Iterable[Item]) -> list[Loaded]:
        return [load(item) for item in batch]

    workers = min(os.cpu_count() or 1, 8)
    waiting: deque[tuple[Sequence[Item], Future[list[Loaded]]]] = deque()
    with ThreadPoolExecutor(workers) as threads:
        for start in range(0, len(items), _BATCH):
            batch = items[start : start + _BATCH]
            waiting.append((batch, threads.submit(load_all, batch)))
            if len(waiting) > workers:
                yield waiting[0][0], waiting.popleft()[1].result()
        for batch, future in waiting:
            yield batch, future.result()
