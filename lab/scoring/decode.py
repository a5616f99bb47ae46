"""Decoding the captures that have no current result under a method."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from functools import cache, partial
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
    get_cover,
    messages_without_key,
    read_keys,
    shown_marks,
    undecoded_shots,
)
from captures.errors import CapturesError
from captures.rectify import square
from lab.data.marks import record_unknown_bits
from lab.data.readable_marks import readable_marks
from lab.methods import EmbeddingMethod, Method, Pictures
from lab.methods.messages import message_bits
from lab.methods.photometry import corrections_of
from lab.methods.protocol import ExternalMethod, TorchMethod, marked_by, photo_features, read_bits
from lab.methods.recorded import RecordedMethod, notes_to_store
from lab.methods.torch_adapter import one_torch_thread, stack_for
from lab.prefetch import read_ahead
from lab.scoring.channels import channel_picture
from lab.scoring.external import check_folder, export_photos, waiting_line

_BATCH = 16
GPU_BATCH = 128  # NiMark pads a smaller batch to this.
_SHARED_PICTURES = 128  # 100 MB

Progress = Callable[[int, int], None]


class _Source:
    """The rectified pictures after one channel. With `keep`, each is made only once."""

    def __init__(self, catalog: Catalog, channel: str = "", *, keep: bool = False) -> None:
        self.catalog, self.channel = catalog, channel
        make = partial(channel_picture, catalog, channel=channel)
        self._picture = cache(make) if keep else make

    def photo(self, method: Method, shot: UndecodedShot) -> Pictures | str:
        """Return the photo as the method gets it, or a line that says why it cannot be read."""
        try:
            photo = self._picture(shot.rectification_id)
            return corrections_of(method).apply(self.catalog, shot.id, photo)
        except CapturesError as error:
            return f"shot {shot.id} was not decoded: {error}"


def store_method(catalog: Catalog, method: Method) -> None:
    """List a method in the catalog, under its own hash and under that of its marked pictures."""
    marks_hash = marked_by(method)
    facts = method.name, method.message_bits, method.threshold, method.simulated, bool(marks_hash)
    stored = StoredMethod(method.hash, *facts, method.seen_covers, notes_to_store(method))
    add_method(catalog, stored)
    if marks_hash and isinstance(method, EmbeddingMethod):
        add_method(catalog, stored._replace(hash=marks_hash, seen_covers=()), renew=False)


def decode_run(
    catalog: Catalog, run: Run, method: Method, progress: Progress | None = None, channel: str = ""
) -> list[str]:
    """Store the results that are missing or stale. Return a line for each unreadable photo.

    An embedding method also decodes the photos of the unmarked covers, for its false accepts.
    """
    marks = readable_marks(catalog, run, method)
    shots = undecoded_shots(catalog, run, method.hash, marks, channel)
    if isinstance(method, RecordedMethod):
        line = f"{len(shots)} photos of {run.name} have no stored result of {method.name}."
        return [f"{line} Install it to decode them."] if shots else []
    shown = shown_marks(catalog, run, marks) if marks else []
    unmarked = undecoded_shots(catalog, run, method.hash, None, channel) if shown else []
    if marks and marks == marked_by(method):
        record_unknown_bits(catalog, method, marks, shown)
    source = _Source(catalog, channel)
    waiting: list[str] = []
    if isinstance(method, ExternalMethod):
        check_folder(run, method, shown)
        export = partial(export_photos, method, partial(source.photo, method))
        ready, unmarked = export(shots, unmarked=False), export(unmarked, unmarked=True)
        if missing := len(shots) - len(ready):
            waiting.append(waiting_line(run, method, missing, channel))
        shots = ready
    return _decode(source, method, shots + unmarked, progress) + waiting


def decode_together(
    catalog: Catalog, run: Run, methods: Sequence[Method], progress: Progress, channel: str
) -> None:
    """Decode plain covers with several methods in turns, so that they share each picture."""
    missing = [set(undecoded_shots(catalog, run, each.hash, None, channel)) for each in methods]
    shots = sorted(set().union(*missing))
    for start in range(0, len(shots), _SHARED_PICTURES):
        progress(start, len(shots))
        source, part = _Source(catalog, channel, keep=True), shots[start : start + _SHARED_PICTURES]
        for method, own in zip(methods, missing, strict=True):
            _decode(source, method, [shot for shot in part if shot in own])


def decode_shots(
    catalog: Catalog, shot_ids: Sequence[int], method: Method, marks: str | None = None
) -> None:
    """Decode these shots as they arrive. `marks` is what `readable_marks` gave."""
    # An external method's bits come only after the sweep.
    if not isinstance(method, ExternalMethod):
        shots = undecoded_shots(catalog, shot_ids, method.hash, marks)
        shots += undecoded_shots(catalog, shot_ids, method.hash, None) if marks else []
        _decode(_Source(catalog), method, shots)


def _decode(
    source: _Source,
    method: Method,
    shots: Sequence[UndecodedShot],
    progress: Progress | None = None,
) -> list[str]:
    store_method(source.catalog, method)
    problems: list[str] = []
    if not shots:
        return problems
    # A plug-in need not be safe in threads, and a GPU is best fed from one.
    in_threads = isinstance(method, TorchMethod) and method.torch_device().type == "cpu"
    size = GPU_BATCH if isinstance(method, TorchMethod) and not in_threads else _BATCH

    covers = (get_cover(source.catalog, key) for key in {shot.cover_id for shot in shots})
    sizes_px = {cover.id: (cover.width_px, cover.height_px) for cover in covers}

    def features_of(photos: Pictures, good: Iterable[UndecodedShot]) -> NDArray[Any]:
        return photo_features(method, photos, [sizes_px[shot.cover_id] for shot in good])

    def prepare(batch: Sequence[UndecodedShot]) -> tuple[list[str | None], NDArray[Any] | None]:
        photos = [source.photo(method, shot) for shot in batch]
        good = {s: p for s, p in zip(batch, photos, strict=True) if not isinstance(p, str)}
        ready = stack_for(method, list(good.values())) if good else None
        ready = features_of(ready, good) if in_threads and ready is not None else ready
        return [photo if isinstance(photo, str) else None for photo in photos], ready

    with one_torch_thread() if in_threads else nullcontext():
        _register(source.catalog, method, {shot.message: shot.cover_id for shot in shots})
        done = 0
        for batch, (failures, ready) in read_ahead(prepare, shots, size):
            problems += filter(None, failures)
            if ready is not None:
                good = [shot for shot, failure in zip(batch, failures, strict=True) if not failure]
                features = ready if in_threads else features_of(ready, good)
                _store_results(source, method, good, features)
            done += len(batch)
            if progress:
                progress(done, len(shots))
    return problems


def _store_results(
    source: _Source, method: Method, shots: Sequence[UndecodedShot], features: NDArray[Any]
) -> None:
    catalog, channel = source.catalog, source.channel
    messages = [shot.message for shot in shots]
    keys, wanted = read_keys(catalog, method.hash, messages, method.message_bits)
    errors: list[int] = (read_bits(method, keys, features) != wanted).sum(axis=1).tolist()
    with catalog.transaction():
        for shot, count, own in zip(shots, errors, features, strict=True):
            result = shot.rectification_id, method.hash, shot.message, count, own
            add_result(catalog, *result, channel)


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
