"""Reading the training covers, and the validation covers that set a model's threshold."""

import logging
from collections.abc import Callable, Sequence
from itertools import compress
from pathlib import Path
from typing import NamedTuple, TypeVar

import cv2
import torch
from torch import Tensor

from captures.errors import CapturesError
from captures.fingerprint import fingerprint, same_picture
from captures.photo import read_photo
from lab.data.covers import list_pictures
from lab.errors import LabError
from lab.progress import track
from nimark.embedding.recipe import EmbeddingRecipe
from nimark.recipe import Recipe
from rigs.protocols import Pixels
from rigs.virtual.covers import builtin_cover

_MAX_COVER_BYTES = 8_000_000_000
_MIN_TO_SPLIT = 100
_MAX_HELD_OUT = 500
_GENERATED_VALIDATION = 50
# Validation covers are kept larger, so that the model reduces them as it does a user's cover.
_VALIDATION_PX = 256
_log = logging.getLogger(__name__)

Source = TypeVar("Source")


class _Covers(NamedTuple):
    pixels: Tensor
    fingerprints: list[str]

    def only(self, keep: Sequence[bool]) -> "_Covers":
        return _Covers(self.pixels[torch.tensor(keep)], list(compress(self.fingerprints, keep)))


class TrainingCovers(NamedTuple):
    """Covers as uint8 (N, 3, S, S), and the fingerprints of those that came from files."""

    train: Tensor
    validation: Tensor
    seen: tuple[str, ...]


def gather_covers(
    recipe: Recipe | EmbeddingRecipe, folder: Path, val: Path | None
) -> TrainingCovers:
    """Read the covers. Without `val`, validate on a fifth of `folder`, or on generated covers."""
    paths = _picture_paths(folder)
    val_paths = _picture_paths(val) if val else []
    _check_memory(len(paths) + recipe.generated_covers, recipe.cover_px)
    validation_px = max(_VALIDATION_PX, recipe.cover_px)
    _check_memory(len(val_paths), validation_px)
    train = _read(paths, recipe.cover_px)
    seen = list(train.fingerprints)
    if val:
        validation = _read(val_paths, validation_px)
        seen += validation.fingerprints
    elif len(seen) >= _MIN_TO_SPLIT:
        every = max(5, -(-len(seen) // _MAX_HELD_OUT))
        held_out = [index % every == 0 for index in range(len(seen))]
        train, validation = train.only([not held for held in held_out]), train.only(held_out)
    else:
        _log.warning("Too few covers to split, so generated ones set the threshold. See --val.")
        first = recipe.generated_seeds.stop
        validation = _generate(range(first, first + _GENERATED_VALIDATION), validation_px)
    validation = _distinct(validation, train)
    generated = _generate(recipe.generated_seeds, recipe.cover_px)
    pixels = torch.cat([train.pixels, generated.pixels])
    return TrainingCovers(pixels, validation.pixels, tuple(seen))


def folder_fingerprints(folder: Path) -> list[str]:
    return _read(_picture_paths(folder), 1).fingerprints


def _picture_paths(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise LabError(f"{folder}: not a folder. Name a folder of pictures.")
    paths = list_pictures(folder)
    if not paths:
        raise LabError(f"{folder}: holds no pictures. Put JPEG, PNG, WebP or TIFF files there.")
    return paths


def _read(paths: Sequence[Path], side_px: int) -> _Covers:
    covers = _load("Reading covers", paths, lambda path: read_photo(path).pixels, side_px)
    if not covers.fingerprints:
        raise LabError(f"{paths[0].parent}: none of its pictures can be read. Replace them.")
    return covers


def _generate(seeds: range, side_px: int) -> _Covers:
    return _load("Generating covers", seeds, builtin_cover, side_px)


def _load(
    title: str, sources: Sequence[Source], load: Callable[[Source], Pixels], side_px: int
) -> _Covers:
    pixels = torch.empty(len(sources), 3, side_px, side_px, dtype=torch.uint8)
    fingerprints: list[str] = []
    for source in track(title, sources):
        try:
            cover = load(source)
        except CapturesError as error:
            # One broken file among thousands must not stop a training.
            _log.warning(f"Skipped {error}")
            continue
        pixels[len(fingerprints)] = _square(cover, side_px)
        fingerprints.append(fingerprint(cover))
    return _Covers(pixels[: len(fingerprints)], fingerprints)


def _square(cover: Pixels, side_px: int) -> Tensor:
    # One axis at a time: OpenCV averages areas only if no axis grows.
    columns = cv2.resize(cover, (side_px, cover.shape[0]), interpolation=cv2.INTER_AREA)
    square = cv2.resize(columns, (side_px, side_px), interpolation=cv2.INTER_AREA)
    return torch.from_numpy(square).permute(2, 0, 1)


def _distinct(validation: _Covers, train: _Covers) -> _Covers:
    """Drop copies, which form no wrong pair, and covers that also train the model."""
    own, trained = validation.fingerprints, train.fingerprints
    keep = [not same_picture(one, trained + own[:index]).any() for index, one in enumerate(own)]
    if sum(keep) < 2:
        raise LabError(
            "The threshold needs two or more validation covers that differ from each other and "
            "from the training covers. Give --val a folder of other pictures."
        )
    if not all(keep):
        _log.warning(
            f"Left out {keep.count(False)} validation covers that repeat other covers or look like "
            "them. The threshold does not tell such covers apart."
        )
    return validation.only(keep)


def _check_memory(count: int, side_px: int) -> None:
    limit = _MAX_COVER_BYTES // (3 * side_px**2)
    if count > limit:
        raise LabError(
            f"{count} covers of {side_px} px exceed the 8 GB that training holds. "
            f"Use at most {limit}."
        )
