"""The covers that a training learns from, and those that fix its threshold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from captures.errors import CapturesError
from captures.fingerprint import fingerprint, same_picture
from captures.photo import read_photo
from lab.data.covers import list_pictures
from lab.errors import LabError
from lab.progress import progress_bar
from nimark.recipe import Recipe
from rigs.virtual.covers import builtin_cover

MAX_COVER_BYTES = 8_000_000_000
_MIN_TO_SPLIT = 100
_MAX_HELD_OUT = 500
_GENERATED_VALIDATION = 50
# Validation covers are held larger, so that they are reduced much as a user's cover is.
_VALIDATION_PX = 256

Warn = Callable[[str], None]


@dataclass(frozen=True)
class Covers:
    pixels: Tensor
    """uint8 (N, 3, S, S)."""
    fingerprints: Sequence[str]

    def only(self, keep: Sequence[bool] | NDArray[np.bool_]) -> "Covers":
        marks = [mark for mark, kept in zip(self.fingerprints, keep, strict=True) if kept]
        return Covers(self.pixels[torch.as_tensor(keep, dtype=torch.bool)], marks)


@dataclass(frozen=True)
class TrainingCovers:
    train: Tensor
    validation: Tensor
    seen: tuple[str, ...]
    """Fingerprints of those that came from files."""


def gather_covers(recipe: Recipe, folder: Path, val: Path | None, warn: Warn) -> TrainingCovers:
    """Without `val`, a fifth of a large folder is held out. A small one gets generated covers."""
    paths = picture_paths(folder)
    val_paths = picture_paths(val) if val else []
    _check_memory(len(paths) + recipe.generated_covers, recipe.cover_px)
    validation_px = max(_VALIDATION_PX, recipe.cover_px)
    _check_memory(len(val_paths), validation_px)
    train = read_covers(paths, recipe.cover_px, warn)
    seen = list(train.fingerprints)
    if val:
        validation = read_covers(val_paths, validation_px, warn)
        seen += validation.fingerprints
    elif len(seen) >= _MIN_TO_SPLIT:
        every = max(5, -(-len(seen) // _MAX_HELD_OUT))
        held_out = np.arange(len(seen)) % every == 0
        train, validation = train.only(~held_out), train.only(held_out)
    else:
        warn("Too few covers to hold some out, so generated ones fix the threshold. See --val.")
        first = recipe.generated_seeds.stop
        validation = _generate(range(first, first + _GENERATED_VALIDATION), validation_px)
    validation = _distinct(validation, train, warn)
    generated = _generate(recipe.generated_seeds, recipe.cover_px)
    pixels = torch.cat([train.pixels, generated.pixels])
    return TrainingCovers(pixels, validation.pixels, tuple(seen))


def picture_paths(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise LabError(f"{folder}: not a folder. Name a folder of pictures.")
    paths = list_pictures(folder)
    if not paths:
        raise LabError(f"{folder}: holds no pictures. Put JPEG, PNG, WebP or TIFF files there.")
    return paths


def read_covers(paths: Sequence[Path], side_px: int, warn: Warn) -> Covers:
    """One broken file among thousands is skipped by name, and does not stop a training."""
    pixels = torch.empty(len(paths), 3, side_px, side_px, dtype=torch.uint8)
    marks: list[str] = []
    with progress_bar("Reading covers") as bar:
        for done, path in enumerate(paths):
            bar(done, len(paths))
            try:
                cover = read_photo(path).pixels
            except CapturesError as error:
                warn(f"Skipped {error}")
                continue
            pixels[len(marks)] = _square(cover, side_px)
            marks.append(fingerprint(cover))
    if not marks:
        raise LabError(f"{paths[0].parent}: none of its pictures can be read. Replace them.")
    return Covers(pixels[: len(marks)], marks)


def _generate(seeds: range, side_px: int) -> Covers:
    pixels = torch.empty(len(seeds), 3, side_px, side_px, dtype=torch.uint8)
    marks = []
    with progress_bar("Generating covers") as bar:
        for done, seed in enumerate(seeds):
            bar(done, len(seeds))
            cover = builtin_cover(seed)
            pixels[done] = _square(cover, side_px)
            marks.append(fingerprint(cover))
    return Covers(pixels, marks)


def _square(cover: NDArray[np.uint8], side_px: int) -> Tensor:
    # One axis at a time: OpenCV averages areas only if no axis grows.
    columns = cv2.resize(cover, (side_px, cover.shape[0]), interpolation=cv2.INTER_AREA)
    square = cv2.resize(columns, (side_px, side_px), interpolation=cv2.INTER_AREA)
    return torch.from_numpy(square).permute(2, 0, 1)


def _distinct(validation: Covers, train: Covers, warn: Warn) -> Covers:
    """A copy is not a wrong image, and a cover that trained the model would flatter it."""
    marks, trained = list(validation.fingerprints), list(train.fingerprints)
    keep = [not same_picture(mark, trained + marks[:at]).any() for at, mark in enumerate(marks)]
    if sum(keep) < 2:
        raise LabError(
            "The threshold needs two or more validation covers that differ from each other and "
            "from the training covers. Give --val a folder of other pictures."
        )
    if not all(keep):
        warn(
            f"Left out {keep.count(False)} validation covers that repeat other covers or look like "
            "them. The threshold does not tell such covers apart."
        )
    return validation.only(keep)


def _check_memory(count: int, side_px: int) -> None:
    limit = MAX_COVER_BYTES // (3 * side_px**2)
    if count > limit:
        raise LabError(
            f"{count} covers of {side_px} px exceed the 8 GB that training holds. "
            f"Use at most {limit}."
        )
