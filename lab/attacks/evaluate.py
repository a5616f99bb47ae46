"""Scoring methods on attacked covers, by the same rules as on photos."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from captures.copies import find_copies
from captures.fingerprint import fingerprint, same_picture
from captures.photo import read_cover
from captures.rectify import square
from lab.data.covers import list_pictures
from lab.data.marks import psnr_db, ssim
from lab.errors import LabError
from lab.methods import EmbeddingMethod, Method, Pictures
from lab.methods.messages import message_bits, message_seed
from lab.methods.protocol import embed, photo_features, read_bits
from lab.methods.registry import DEFAULT_METHOD, load_method
from lab.methods.variants import StatedReader
from lab.progress import progress_bar
from lab.scoring.summary import Rates, compute_rates
from lab.scoring.wrong_pairs import measure_wrong_pairs
from nimark.attacks import Attack, parse_attacks, standard_attacks
from rigs.protocols import Pixels

_BATCH = 8


@dataclass(frozen=True)
class Evaluation:
    """The results of one method. If it changes no pixel, its SSIM is 1 and its PSNR is None."""

    method: Method
    psnr_db: float | None
    ssim: float
    rates: dict[Attack, Rates]
    left_out: int
    cover_copies: int


@dataclass(frozen=True)
class _Cover:
    pixels: Pixels
    square: Pixels
    fingerprint: str
    message_seed: str


def evaluate_folder(
    folder: str | Path,
    methods: Sequence[str] | None = None,
    attacks: Sequence[str] | None = None,
    *,
    count: int | None = None,
    seed: int = 0,
    include_seen: bool = False,
    device: str = "auto",
    lab: str | Path | None = None,
) -> list[Evaluation]:
    """Score each method under each attack, on the first `count` covers of the folder.

    Only keys and features are kept in memory, so the folder may be large.
    """
    paths = list_pictures(Path(folder))[:count] if Path(folder).is_dir() else []
    if not paths:
        raise LabError(f"{folder} is not a folder with pictures in it. Name a folder of covers.")
    chosen = [one for text in attacks or [] for one in parse_attacks(text)] or standard_attacks()
    names = dict.fromkeys(methods or [DEFAULT_METHOD])
    scorers = [_Scorer(load_method(name, lab, device), chosen, include_seen) for name in names]
    fingerprints: list[str] = []
    with progress_bar("Attacking covers") as progress:
        for start in range(0, len(paths), _BATCH):
            progress(start, len(paths))
            covers = [_read(path, seed) for path in paths[start : start + _BATCH]]
            fingerprints += [cover.fingerprint for cover in covers]
            for scorer in scorers:
                scorer.add(covers)
    originals = _original_ids(paths, fingerprints)
    return [scorer.finish(originals) for scorer in scorers]


def _original_ids(paths: Sequence[Path], fingerprints: Sequence[str]) -> NDArray[np.int64]:
    """Give true copies of a cover the same number, since they are not wrong for each other."""
    pictures: list[int] = []
    alike = defaultdict(list)
    for index, own in enumerate(fingerprints):
        earlier = np.flatnonzero(same_picture(own, fingerprints[:index]))
        pictures.append(pictures[earlier[0]] if len(earlier) else index)
        alike[pictures[-1]].append(index)
    originals = np.arange(len(paths))
    for group in (group for group in alike.values() if len(group) > 1):
        copies = find_copies([partial(_pixels, paths[index]) for index in group])
        originals[group] = np.array(group)[copies]
    return originals


def _pixels(path: Path) -> Pixels:
    return read_cover(path.read_bytes(), str(path))


def _read(path: Path, seed: int) -> _Cover:
    data = path.read_bytes()
    pixels = read_cover(data, str(path))
    message = message_seed(seed, hashlib.sha256(data).hexdigest())
    return _Cover(pixels, square(pixels), fingerprint(pixels), message)


class _Scorer:
    """Collects one method's keys, features and errors, batch by batch."""

    def __init__(self, method: Method, attacks: Sequence[Attack], include_seen: bool) -> None:
        if isinstance(method, StatedReader):
            raise LabError(f"{method.name} makes no marks of its own. Use it on a run's photos.")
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
        pictures = [self._marked_square(*pair) for pair in zip(covers, messages, strict=True)]
        # Noise is seeded by the cover, so every method gets the same noise.
        seeds = [int(cover.message_seed, 16) for cover in covers]
        sizes_px = [(cover.pixels.shape[1], cover.pixels.shape[0]) for cover in covers]
        for attack, features in self._features.items():
            attacked: Pictures = np.stack(list(map(attack, pictures, seeds)))
            features.append(photo_features(method, attacked, sizes_px))
            bits = read_bits(method, keys, features[-1])
            self._errors[attack] += (bits != messages).sum(axis=1).tolist()

    def _marked_square(self, cover: _Cover, message: NDArray[np.uint8]) -> Pixels:
        if not isinstance(self._method, EmbeddingMethod):
            return cover.square
        marked = embed(self._method, cover.pixels, message)
        self._fidelity.append((psnr_db(cover.pixels, marked), ssim(cover.pixels, marked)))
        return square(marked)

    def finish(self, originals: NDArray[np.int64]) -> Evaluation:
        method = self._method
        if not self._keys:
            raise LabError(
                f"all {len(originals)} covers trained or selected {method.name!r}, so they would "
                "flatter it. Use other covers, or add --include-seen."
            )
        keys, messages = np.concatenate(self._keys), np.concatenate(self._messages)
        counted, own = originals[~np.array(self._left_out)], np.arange(len(keys))
        rates = {}
        for attack, parts in self._features.items():
            features = np.concatenate(parts)
            wrong = measure_wrong_pairs(method.read, keys, messages, features, own, counted)
            rates[attack] = compute_rates(method, self._errors[attack], wrong, len(keys))
        finite = [psnr for psnr, _ in self._fidelity if psnr is not None]
        similarity = float(np.mean([value for _, value in self._fidelity] or [1.0]))
        psnr = float(np.mean(finite)) if finite else None
        copies = len(counted) - len(set(counted))
        return Evaluation(method, psnr, similarity, rates, sum(self._left_out), copies)
