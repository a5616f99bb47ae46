"""Methods under digital attacks: the bench's measures, with an attack in the place of a photo."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from captures.copies import find_copies
from captures.fingerprint import fingerprint, same_picture
from captures.photo import read_cover
from captures.rectify import square
from lab.data.covers import CoverFile
from lab.data.marks import embed, psnr_db, ssim
from lab.errors import LabError
from lab.methods import EmbeddingMethod, Method, Pictures
from lab.methods.messages import message_bits, message_seed
from lab.methods.protocol import read_bits
from lab.scoring.outcomes import Condition, Outcome
from lab.scoring.scores import Scores
from lab.scoring.summary import Summary, summarise
from lab.scoring.wrong_pairs import measure_wrong_pairs
from nimark.attacks import Attack
from rigs.protocols import Pixels

_BATCH = 8


@dataclass(frozen=True)
class Evaluation:
    """One method. Pictures that it leaves unchanged have an SSIM of 1 and no finite PSNR."""

    method: Method
    psnr_db: float | None
    ssim: float
    summaries: dict[Attack, Summary]


@dataclass(frozen=True)
class _Cover:
    pixels: Pixels
    square: Pixels
    fingerprint: str
    message_seed: str


def evaluate_attacks(
    files: Sequence[CoverFile],
    methods: Sequence[Method],
    attacks: Sequence[Attack],
    *,
    seed: int = 0,
    include_seen: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> list[Evaluation]:
    """Each attack is a condition. Only keys and features are held, so a folder may be large."""
    trials = [_Trial(method, attacks, include_seen) for method in methods]
    prints: list[str] = []
    pictures: list[int] = []
    for start in range(0, len(files), _BATCH):
        progress(start, len(files))
        covers = [_read(file, seed) for file in files[start : start + _BATCH]]
        for cover in covers:
            earlier = np.flatnonzero(same_picture(cover.fingerprint, prints))
            pictures.append(pictures[earlier[0]] if len(earlier) else len(prints))
            prints.append(cover.fingerprint)
        for trial in trials:
            trial.add(covers)
    originals = _originals(files, pictures)
    return [trial.finish(originals) for trial in trials]


def _originals(files: Sequence[CoverFile], pictures: Sequence[int]) -> NDArray[np.int64]:
    """Give the true copies among look-alike covers one number: they are no wrong images."""
    alike = defaultdict(list)
    for index, picture in enumerate(pictures):
        alike[picture].append(index)
    originals = np.arange(len(files))
    for group in (group for group in alike.values() if len(group) > 1):
        places = find_copies([partial(_pixels, files[index]) for index in group])
        originals[group] = np.array(group)[places]
    return originals


def _pixels(file: CoverFile) -> Pixels:
    return read_cover(file.read(), file.name)


def _read(file: CoverFile, seed: int) -> _Cover:
    data = file.read()
    pixels = read_cover(data, file.name)
    message = message_seed(seed, hashlib.sha256(data).hexdigest())
    return _Cover(pixels, square(pixels), fingerprint(pixels), message)


class _Trial:
    """What one method has made of the covers so far."""

    def __init__(self, method: Method, attacks: Sequence[Attack], include_seen: bool) -> None:
        self._method = method
        self._seen = [] if include_seen else list(method.seen_covers)
        self._left_out: list[bool] = []
        self._messages: list[NDArray[np.uint8]] = []
        self._keys: list[NDArray[Any]] = []
        self._features: dict[Attack, list[NDArray[Any]]] = {attack: [] for attack in attacks}
        self._errors: dict[Attack, list[int]] = {attack: [] for attack in attacks}
        self._fidelity: list[tuple[float | None, float]] = []

    def add(self, batch: Sequence[_Cover]) -> None:
        method = self._method
        seen = [bool(same_picture(cover.fingerprint, self._seen).any()) for cover in batch]
        self._left_out += seen
        covers = [cover for cover, known in zip(batch, seen, strict=True) if not known]
        if not covers:
            return
        messages = np.stack([message_bits(c.message_seed, method.message_bits) for c in covers])
        keys = np.asarray(method.register(np.stack([c.square for c in covers]), messages))
        self._messages.append(messages)
        self._keys.append(keys)
        shown = [self._shown(*pair) for pair in zip(covers, messages, strict=True)]
        # Noise is seeded by the cover, so every method meets the same noise.
        seeds = [int(cover.message_seed, 16) for cover in covers]
        for attack, features in self._features.items():
            attacked: Pictures = np.stack(list(map(attack, shown, seeds)))
            features.append(np.asarray(method.features(attacked)))
            bits = read_bits(method, keys, features[-1])
            self._errors[attack] += (bits != messages).sum(axis=1).tolist()

    def _shown(self, cover: _Cover, message: NDArray[np.uint8]) -> Pixels:
        if not isinstance(self._method, EmbeddingMethod):
            return cover.square
        marked = embed(self._method, cover.pixels, message)
        self._fidelity.append((psnr_db(cover.pixels, marked), ssim(cover.pixels, marked)))
        return square(marked)

    def finish(self, pictures: NDArray[np.int64]) -> Evaluation:
        method = self._method
        if not self._keys:
            raise LabError(
                f"all {len(pictures)} covers trained or selected {method.name!r}, so they would "
                "flatter it. Use other covers, or add --include-seen."
            )
        keys, messages = np.concatenate(self._keys), np.concatenate(self._messages)
        counted, own = pictures[~np.array(self._left_out)], np.arange(len(keys))
        summaries = {}
        for attack, parts in self._features.items():
            features = np.concatenate(parts)
            wrong = measure_wrong_pairs(method.read, keys, messages, features, own, counted)
            condition = Condition(str(attack), None, None, None, None, None, "whole", False)
            errors = iter(self._errors[attack])
            outcomes = [
                _outcome(condition, cover, int(pictures[cover]), None if out else next(errors))
                for cover, out in enumerate(self._left_out)
            ]
            summaries[attack] = summarise(Scores(method, outcomes, {condition: wrong}))
        finite = [psnr for psnr, _ in self._fidelity if psnr is not None]
        similarity = float(np.mean([value for _, value in self._fidelity] or [1.0]))
        return Evaluation(method, float(np.mean(finite)) if finite else None, similarity, summaries)


def _outcome(condition: Condition, cover_id: int, original_id: int, errors: int | None) -> Outcome:
    """An attacked cover as a shot that took one attempt. Without `errors`, it was left out."""
    known = {"condition": condition, "state": "captured", "attempts": 1, "errors": errors}
    known |= {"cover_id": cover_id, "original_id": original_id, "left_out": errors is None}
    return Outcome._make(map((Outcome._field_defaults | known).get, Outcome._fields))
