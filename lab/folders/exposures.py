"""Grouping the files that come from one exposure, and choosing the original among them."""

import logging
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from lab.folders.listing import list_folder
from lab.folders.photo_facts import PhotoFacts
from lab.formatting import format_names

Exposure = list[PhotoFacts]
"""The file to decode, then the others."""
SameExposure = Callable[[PhotoFacts, PhotoFacts], bool]
"""A test of whether two files come from one exposure."""

_log = logging.getLogger(__name__)

# A phone may stamp the RAW and the JPEG of one exposure a moment apart.
_SAME_TIME_S = 2
_TIME_IN_NAME = re.compile(r"\d{8}[_-]?\d{6}")
_FORMAT_FOLDER = re.compile(r"(.*[ ._-])?(raws?|dngs?|jpe?gs?|heic|originals?)([ ._-].*)?")
# In grey levels of the thumbnails. Resizing and compressing stay below; a moved camera does not.
_MEAN_DIFFERENCE, _LARGEST_DIFFERENCE = 2.5, 32
_REDUCED = 0.95
_LARGE_SIDE_PX = 2500


def list_exposures(
    folder: Path, same: SameExposure | None = None, without: Path | None = None
) -> list[Path]:
    """List one picture for each exposure in a folder, and log the files that are skipped."""
    listing = list_folder(folder, without)
    exposures = group_by_name(map(PhotoFacts.of, listing.paths), same or same_by_name)
    for line in (*listing.problems, *listing.warnings):
        _log.warning("%s", line)
    log_left_out(folder, exposures)
    kept = {exposure[0].path for exposure in exposures}
    return [path for path in listing.paths if path in kept]


def log_left_out(folder: Path, exposures: Iterable[Exposure]) -> None:
    left_out = [
        f"{other.path.relative_to(folder).as_posix()} (of {original.path.name})"
        for original, *others in exposures
        for other in others
    ]
    if left_out:
        _log.warning(
            "%s: skipped further files of one exposure: %s.", folder, format_names(left_out)
        )


def group_by_name(photos: Iterable[PhotoFacts], same: SameExposure) -> list[Exposure]:
    """Group files with similar names in related folders. No other files are opened."""
    by_name = defaultdict(list)
    for photo in photos:
        by_name[photo.exposure].append(photo)

    def same_nearby(a: PhotoFacts, b: PhotoFacts) -> bool:
        return _in_related_folders(a, b) and same(a, b)

    def same_in_folder(a: PhotoFacts, b: PhotoFacts) -> bool:
        return a.path.parent == b.path.parent and same(a, b)

    exposures = []
    for named in by_name.values():
        # Folders often repeat their names, as pan30/1.jpg and pan60/1.jpg do.
        one_name = len({photo.path.name for photo in named}) == 1
        exposures += _group(named, [] if one_name else [same_in_folder, same_nearby])
    return exposures


def group_exposures(photos: Sequence[PhotoFacts]) -> list[Exposure]:
    """Group photos that are known to show one picture, by their names and their content."""
    return _group(photos, [_already_paired, same_by_name, _raw_of_same_second, _is_copy])


def _group(photos: Sequence[PhotoFacts], tests: Sequence[SameExposure]) -> list[Exposure]:
    """Put each photo into one exposure, so that a copy that fits two attempts cannot join them."""
    if len(photos) == 1 or not tests:
        return [[photo] for photo in photos]
    exposures: list[Exposure] = []
    for photo in sorted(photos, key=_original_first):
        labels = photo.labels.items()
        # Other labels mean that the user wants to compare the two, as RAW against JPEG.
        candidates = [exposure for exposure in exposures if labels <= exposure[0].labels.items()]
        fitting = (
            exposure
            for test in tests
            for exposure in candidates
            if any(test(better, photo) for better in exposure)
        )
        if exposure := next(fitting, None):
            exposure.append(photo)
        else:
            exposures.append([photo])
    return [_prefer_raw_to_preview(exposure) for exposure in exposures]


def _original_first(photo: PhotoFacts) -> tuple[object, ...]:
    """Return a key that sorts originals first. A JPEG beside a HEIC was converted from it."""
    header = photo.header
    pixels = math.prod(header.size_px)
    return (
        photo.is_raw if pixels or photo.is_raw else 2,
        photo.is_edit,
        -pixels,
        photo.camera is None,
        {"heic": 0, "jpeg": 1}.get(header.format or "", 2),
        photo.capture_id is None,
    )


def _prefer_raw_to_preview(exposure: Exposure) -> Exposure:
    """Put the RAW file first if the JPEG is only a preview, but not if it is a small original."""
    first, raw = exposure[0], next((photo for photo in exposure if photo.is_raw), None)
    side_px = max(first.header.size_px)
    if raw is None or raw is first or (first.camera and side_px >= _LARGE_SIDE_PX):
        return exposure
    if side_px >= raw.developed_side_px * (0.45 if first.camera else 0.9):
        return exposure
    return [raw, *(photo for photo in exposure if photo is not raw)]


def raw_twins(a: PhotoFacts, b: PhotoFacts) -> bool:
    """Return whether the names say that one is the RAW file of the other."""
    return a.exposure == b.exposure and a.is_raw != b.is_raw and not _times_differ(a, b)


def raw_or_edit(a: PhotoFacts, b: PhotoFacts) -> bool:
    """Return whether the names say that one is the RAW file or an edit of the other."""
    edit = a.exposure == b.exposure and a.is_edit != b.is_edit and not _times_differ(a, b)
    return edit or raw_twins(a, b)


def same_by_name(a: PhotoFacts, b: PhotoFacts) -> bool:
    """Extend `raw_or_edit` to equal pictures whose names differ in a suffix or a maker's tag."""
    if a.exposure != b.exposure or _times_differ(a, b):
        return False
    if raw_or_edit(a, b):
        return True
    renamed = a.path.name.casefold() != b.path.name.casefold()
    # Portrait mode saves a second file with a blurred background, named by the same time.
    return renamed and (bool(_TIME_IN_NAME.search(a.exposure)) or _look_alike(a, b))


def _already_paired(a: PhotoFacts, b: PhotoFacts) -> bool:
    return b.goes_with is not None and b.goes_with == a.sha256


def _raw_of_same_second(a: PhotoFacts, b: PhotoFacts) -> bool:
    """Return whether they are a RAW and a developed file that were taken in the same second."""
    if a.is_raw == b.is_raw:
        return False
    if a.taken_at and b.taken_at:
        return a.taken_at == b.taken_at and a.camera == b.camera
    times = [_TIME_IN_NAME.findall(photo.exposure) for photo in (a, b)]
    return bool(times[0]) and times[0] == times[1]


def _is_copy(better: PhotoFacts, photo: PhotoFacts) -> bool:
    """Detect a copy by its lost size, format or EXIF: two photos from a tripod look alike too."""
    if better.is_raw or photo.is_raw or _times_differ(better, photo):
        return False
    if photo.camera not in (None, better.camera) and better.camera:
        return False
    smaller = max(photo.header.size_px) < _REDUCED * max(better.header.size_px)
    converted = photo.taken_at is not None and photo.header.format != better.header.format
    return (smaller or converted or photo.camera != better.camera) and _look_alike(better, photo)


def _times_differ(a: PhotoFacts, b: PhotoFacts) -> bool:
    if a.taken_at is None or b.taken_at is None:
        return False
    return abs((a.taken_at - b.taken_at).total_seconds()) > _SAME_TIME_S


def _look_alike(a: PhotoFacts, b: PhotoFacts) -> bool:
    """Compare at each quarter turn, since a copy without EXIF may have lost its orientation."""
    (short_a, long_a), (short_b, long_b) = sorted(a.header.size_px), sorted(b.header.size_px)
    if not (short_a and short_b) or abs(long_a * short_b / (short_a * long_b) - 1) > 0.02:
        return False
    if a.thumbnail is None or b.thumbnail is None:
        return False
    differences = (np.abs(a.thumbnail - np.rot90(b.thumbnail, turns)) for turns in range(4))
    return any(d.mean() < _MEAN_DIFFERENCE and d.max() < _LARGEST_DIFFERENCE for d in differences)


def _in_related_folders(a: PhotoFacts, b: PhotoFacts) -> bool:
    """Accept folders such as JPG/ and RAW/, and any folders if the names hold the time."""
    if _TIME_IN_NAME.search(a.exposure):
        return True
    folders = [[part.casefold() for part in photo.path.parent.parts] for photo in (a, b)]
    if len(folders[0]) == len(folders[1]):
        differing = [pair for pair in zip(*folders, strict=True) if pair[0] != pair[1]]
        if len(differing) == 1 and any(map(_FORMAT_FOLDER.fullmatch, differing[0])):
            return True
    plain = [[part for part in parts if not _FORMAT_FOLDER.fullmatch(part)] for parts in folders]
    return plain[0] == plain[1] or (a.taken_at is not None and a.taken_at == b.taken_at)
