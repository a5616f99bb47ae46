"""Decoding the captures that have no current result under a method."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from captures.catalog import (
    Catalog,
    Run,
    StoredMethod,
    UndecodedShot,
    add_key,
    add_method,
    add_result,
    cover_pixels,
    has_marked_shots,
    messages_without_key,
    read_keys,
    rectified_picture,
    undecoded_shots,
)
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

Progress = Callable[[int, int], None]


def store_method(catalog: Catalog, method: Method) -> None:
    """List a method in the catalog, under its own hash and under that of its marked pictures."""
    marks_hash = marked_by(method)
    facts = method.name, method.message_bits, method.threshold, method.simulated
    for digest in filter(None, dict.fromkeys([marks_hash, method.hash])):
        add_method(catalog, StoredMethod(digest, *facts, embeds=marks_hash is not None))


def decode_run(
    catalog: Catalog, run: Run, method: Method, progress: Progress | None = None
) -> list[str]:
    """Store the results that are missing or stale. Return a line for each unreadable photo."""
    shots = undecoded_shots(catalog, run, method.hash, marked_by(method))
    waiting: list[str] = []
    if isinstance(method, ExternalMethod):
        shots, waiting = _export_photos(catalog, run, method, shots)
    return _decode(catalog, method, shots, progress) + waiting


def _export_photos(
    catalog: Catalog, run: Run, method: ExternalMethod, shots: Sequence[UndecodedShot]
) -> tuple[list[UndecodedShot], list[str]]:
    """Export the photos. Return the shots whose bits are back, and a line about the others."""
    planned = str(method.folder.resolve()) in run.plan.get("methods", ())
    if planned and not has_marked_shots(catalog, run, method.marks_hash):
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


def decode_shots(catalog: Catalog, shot_ids: Sequence[int], method: Method) -> None:
    """Decode these shots as they arrive. An external method's bits come only after the sweep."""
    if not isinstance(method, ExternalMethod):
        _decode(catalog, method, undecoded_shots(catalog, shot_ids, method.hash, marked_by(method)))


def _decode(
    catalog: Catalog,
    method: Method,
    shots: Sequence[UndecodedShot],
    progress: Progress | None = None,
) -> list[str]:
    store_method(catalog, method)
    problems: list[str] = []
    if not shots:
        return problems
    # A plug-in need not be safe in threads, and a GPU is best fed from one.
    in_threads = isinstance(method, TorchMethod) and method.runs_on_cpu()
    size = _GPU_BATCH if isinstance(method, TorchMethod) and not in_threads else _BATCH

    def prepare(batch: Sequence[UndecodedShot]) -> tuple[list[str | None], NDArray[Any] | None]:
        photos = [_photo(catalog, method, shot) for shot in batch]
        good = [photo for photo in photos if not isinstance(photo, str)]
        ready = np.stack(good) if good else None
        ready = method.features(ready) if in_threads and ready is not None else ready
        return [photo if isinstance(photo, str) else None for photo in photos], ready

    with one_torch_thread() if in_threads else nullcontext():
        _register(catalog, method, {shot.message: shot.cover_id for shot in shots})
        done = 0
        for batch, (failures, ready) in read_ahead(prepare, shots, size):
            problems += filter(None, failures)
            if ready is not None:
                good = [shot for shot, failure in zip(batch, failures, strict=True) if not failure]
                features = ready if in_threads else np.asarray(method.features(ready))
                _store_results(catalog, method, good, features)
            done += len(batch)
            if progress:
                progress(done, len(shots))
    return problems


def _photo(catalog: Catalog, method: Method, shot: UndecodedShot) -> Pictures | str:
    """Return the photo as the method gets it, or a line that says why it cannot be read."""
    try:
        photo = rectified_picture(catalog, shot.rectification_id)
        return corrections_of(method).apply(catalog, shot.id, photo)
    except CapturesError as error:
        return f"shot {shot.id} was not decoded: {error}"


def _store_results(
    catalog: Catalog, method: Method, shots: Sequence[UndecodedShot], features: NDArray[Any]
) -> None:
    messages = [shot.message for shot in shots]
    keys, wanted = read_keys(catalog, method.hash, messages, method.message_bits)
    errors: list[int] = (read_bits(method, keys, features) != wanted).sum(axis=1).tolist()
    with catalog.transaction():
        for shot, count, own in zip(shots, errors, features, strict=True):
            add_result(catalog, shot.rectification_id, method.hash, shot.message, count, own)


def _register(catalog: Catalog, method: Method, cover_of_message: dict[str, int]) -> None:
    """Make and store the keys that are missing."""
    new = messages_without_key(catalog, method.hash, cover_of_message)

    def load(seeds: Sequence[str]) -> Pictures:
        return np.stack([square(cover_pixels(catalog, cover_of_message[seed])) for seed in seeds])

    for seeds, covers in read_ahead(load, new, _BATCH):
        messages = np.stack([message_bits(seed, method.message_bits) for seed in seeds])
        keys = np.asarray(method.register(covers, messages))
        with catalog.transaction():
            for seed, bits, key in zip(seeds, messages, keys, strict=True):
                add_key(catalog, method.hash, seed, bits, key)
