"""Decoding a run's captures with a method: only those without a current result."""

import json
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from captures.catalog import Catalog
from captures.catalog.covers import cover_pixels
from captures.catalog.rectifications import rectified_picture
from captures.catalog.results import add_key, add_result, read_keys
from captures.catalog.routes import AUTOMATIC_RECTIFICATION
from captures.catalog.runs import Run
from captures.errors import CapturesError
from captures.rectify import square
from lab.errors import LabError
from lab.methods import Method, Pictures
from lab.methods.folder import DECODED
from lab.methods.messages import message_bits
from lab.methods.photometry import corrections_of
from lab.methods.protocol import ExternalMethod, TorchMethod, marked_by, read_bits
from lab.methods.torch_adapter import one_torch_thread
from lab.prefetch import read_ahead

_BATCH = 16
_GPU_BATCH = 64

_WITHOUT_RESULT = """
SELECT shots.id AS id, cover_id, shots.message, rectifications.id AS rectification_id FROM shots
CROSS JOIN captures ON captures.id = shots.capture_id
CROSS JOIN rectifications ON rectifications.id = {rectification}
LEFT JOIN results ON results.rectification_id = rectifications.id
    AND method_hash = :method AND results.message = shots.message
WHERE {{which}} AND marked_by IS :marked_by AND results.id IS NULL
"""
# An automatic rectification still counts in its route's row after corners were given.
_MISSING = f"""
{_WITHOUT_RESULT.format(rectification=AUTOMATIC_RECTIFICATION)}
    AND shots.corners_from IN ('given', 'whole')
UNION ALL {_WITHOUT_RESULT.format(rectification="captures.rectification_id")} ORDER BY id
"""

Progress = Callable[[int, int], None]


def note_method(catalog: Catalog, method: Method) -> None:
    if not catalog.value("SELECT 1 FROM methods WHERE hash = ?", [method.hash]):
        row = {key: getattr(method, key) for key in ("hash", "name", "message_bits", "threshold")}
        flags = {"simulated": method.simulated, "embeds": marked_by(method) is not None}
        with catalog.transaction():
            for digest in {method.hash, marked_by(method) or method.hash}:
                catalog.insert("methods", row | flags | {"hash": digest}, ignore=True)


def decode_run(
    catalog: Catalog, run: Run, method: Method, progress: Progress | None = None
) -> list[str]:
    """Store the results that are missing or stale. Returns a line for each unreadable photo."""
    where = {"method": method.hash, "marked_by": marked_by(method), "run": run.id}
    shots = catalog.rows(_MISSING.format(which="run_id = :run"), where)
    waiting: list[str] = []
    if isinstance(method, ExternalMethod):
        shots, waiting = _exchange(catalog, run, method, shots)
    return _decode(catalog, method, shots, progress)[1] + waiting


def _exchange(
    catalog: Catalog, run: Run, method: ExternalMethod, shots: Sequence[sqlite3.Row]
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
    if isinstance(method, ExternalMethod):
        return {}  # its bits come after the sweep
    where = {"method": method.hash, "marked_by": marked_by(method), "ids": json.dumps(shot_ids)}
    sql = _MISSING.format(which="shots.id IN (SELECT value FROM json_each(:ids))")
    return _decode(catalog, method, catalog.rows(sql, where), None)[0]


def _decode(
    catalog: Catalog, method: Method, shots: Sequence[sqlite3.Row], progress: Progress | None
) -> tuple[dict[int, int], list[str]]:
    note_method(catalog, method)
    errors: dict[int, int] = {}
    problems: list[str] = []
    if not shots:
        return errors, problems
    # A plug-in need not be safe in threads, and a GPU is best fed from one.
    in_threads = isinstance(method, TorchMethod) and method.runs_on_cpu()
    size = _GPU_BATCH if isinstance(method, TorchMethod) and not in_threads else _BATCH

    def prepare(batch: Sequence[sqlite3.Row]) -> tuple[list[str | None], NDArray[Any] | None]:
        photos = [_photo(catalog, method, shot) for shot in batch]
        good = [photo for photo in photos if not isinstance(photo, str)]
        ready = np.stack(good) if good else None
        ready = method.features(ready) if in_threads and ready is not None else ready
        return [photo if isinstance(photo, str) else None for photo in photos], ready

    with one_torch_thread() if in_threads else nullcontext():
        _register(catalog, method, {shot["message"]: shot["cover_id"] for shot in shots})
        done = 0
        for batch, (troubles, ready) in read_ahead(prepare, shots, size):
            problems += filter(None, troubles)
            if ready is not None:
                good = [shot for shot, trouble in zip(batch, troubles, strict=True) if not trouble]
                features = ready if in_threads else np.asarray(method.features(ready))
                errors |= _store_results(catalog, method, good, features)
            done += len(batch)
            if progress:
                progress(done, len(shots))
    return errors, problems


def _photo(catalog: Catalog, method: Method, shot: sqlite3.Row) -> Pictures | str:
    try:
        photo = rectified_picture(catalog, shot["rectification_id"])
        return corrections_of(method).apply(catalog, shot["id"], photo)
    except CapturesError as error:
        return f"shot {shot['id']} was not decoded: {error}"


def _store_results(
    catalog: Catalog, method: Method, shots: Sequence[sqlite3.Row], features: NDArray[Any]
) -> dict[int, int]:
    messages = [shot["message"] for shot in shots]
    keys, wanted = read_keys(catalog, method.hash, messages, method.message_bits)
    errors: list[int] = (read_bits(method, keys, features) != wanted).sum(axis=1).tolist()
    with catalog.transaction():
        for shot, count, own in zip(shots, errors, features, strict=True):
            add_result(catalog, shot["rectification_id"], method.hash, shot["message"], count, own)
    return {shot["id"]: count for shot, count in zip(shots, errors, strict=True)}


def _register(catalog: Catalog, method: Method, cover_of_message: dict[str, int]) -> None:
    known = "SELECT 1 FROM keys WHERE method_hash = ? AND message = ?"
    new = [seed for seed in cover_of_message if not catalog.value(known, [method.hash, seed])]

    def load(seeds: Sequence[str]) -> Pictures:
        return np.stack([square(cover_pixels(catalog, cover_of_message[seed])) for seed in seeds])

    for seeds, covers in read_ahead(load, new, _BATCH):
        messages = np.stack([message_bits(seed, method.message_bits) for seed in seeds])
        keys = np.asarray(method.register(covers, messages))
        with catalog.transaction():
            for seed, bits, key in zip(seeds, messages, keys, strict=True):
                add_key(catalog, method.hash, seed, bits, key)
