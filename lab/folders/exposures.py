"""Which files come from one exposure, and which of them is the original."""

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
Link = Callable[[PhotoFacts, PhotoFacts], bool]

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
    folder: Path, link: Link | None = None, without: Path | None = None
) -> list[Path]:
    """One picture for each exposure in a folder, by the files' names. It logs what it skips."""
    listing = list_folder(folder, without)
    exposures = group_by_name(map(PhotoFacts.of, listing.paths), link or named_alike)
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


def group_by_name(photos: Iterable[PhotoFacts], link: Link) -> list[Exposure]:
    """Groups photos of any pictures, in related folders. It opens only those with like names."""
    by_name = defaultdict(list)
    for photo in photos:
        by_name[photo.exposure].append(photo)

    def near_and_linked(a: PhotoFacts, b: PhotoFacts) -> bool:
        return _in_related_folders(a, b) and link(a, b)

    def beside_and_linked(a: PhotoFacts, b: PhotoFacts) -> bool:
        return a.path.parent == b.path.parent and link(a, b)

    exposures = []
    for named in by_name.values():
        # Folders often repeat their names, as pan30/1.jpg and pan60/1.jpg do.
        alike = len({photo.path.name for photo in named}) == 1
        exposures += _group(named, [] if alike else [beside_and_linked, near_and_linked])
    return exposures


def group_exposures(photos: Sequence[PhotoFacts]) -> list[Exposure]:
    """Groups photos that are known to show one picture, by their names and their content."""
    return _group(photos, [_paired, named_alike, _same_moment, _is_copy])


def _group(photos: Sequence[PhotoFacts], links: Sequence[Link]) -> list[Exposure]:
    """A photo joins one exposure at most, so a copy that is like two tries does not join them."""
    if len(photos) == 1 or not links:
        return [[photo] for photo in photos]
    exposures: list[Exposure] = []
    for photo in sorted(photos, key=_rank):
        labels = photo.labels.items()
        # Other labels mean that the user wants to compare the two, as RAW against JPEG.
        candidates = [exposure for exposure in exposures if labels <= exposure[0].labels.items()]
        linked = (
            exposure
            for link in links
            for exposure in candidates
            if any(link(better, photo) for better in exposure)
        )
        if exposure := next(linked, None):
            exposure.append(photo)
        else:
            exposures.append([photo])
    return [_raw_before_reduced(exposure) for exposure in exposures]


def _rank(photo: PhotoFacts) -> tuple[object, ...]:
    """Originals sort first. A JPEG beside a HEIC was converted from it."""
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


def _raw_before_reduced(exposure: Exposure) -> Exposure:
    """The camera's own JPEG is decoded even if it is set to a small size. A preview is not."""
    first, raw = exposure[0], next((photo for photo in exposure if photo.is_raw), None)
    side_px = max(first.header.size_px)
    if raw is None or raw is first or (first.camera and side_px >= _LARGE_SIDE_PX):
        return exposure
    if side_px >= raw.developed_side_px * (0.45 if first.camera else 0.9):
        return exposure
    return [raw, *(photo for photo in exposure if photo is not raw)]


def raw_twins(a: PhotoFacts, b: PhotoFacts) -> bool:
    """Whether the names say that one is the RAW file of the other."""
    return a.exposure == b.exposure and a.is_raw != b.is_raw and not _taken_apart(a, b)


def raw_or_edit(a: PhotoFacts, b: PhotoFacts) -> bool:
    """Whether the names say that one is the RAW file or an edit of the other."""
    edit = a.exposure == b.exposure and a.is_edit != b.is_edit and not _taken_apart(a, b)
    return edit or raw_twins(a, b)


def named_alike(a: PhotoFacts, b: PhotoFacts) -> bool:
    """As `raw_or_edit`, or they differ in format or in a maker's tag, and hold the same pixels."""
    if a.exposure != b.exposure or _taken_apart(a, b):
        return False
    if raw_or_edit(a, b):
        return True
    renamed = a.path.name.casefold() != b.path.name.casefold()
    # Portrait mode saves a second file with a blurred background, named by the same time.
    return renamed and (bool(_TIME_IN_NAME.search(a.exposure)) or _look_alike(a, b))


def _paired(a: PhotoFacts, b: PhotoFacts) -> bool:
    return b.goes_with is not None and b.goes_with == a.sha256


def _same_moment(a: PhotoFacts, b: PhotoFacts) -> bool:
    """A RAW and a developed file of one second, however they are named."""
    if a.is_raw == b.is_raw:
        return False
    if a.taken_at and b.taken_at:
        return a.taken_at == b.taken_at and a.camera == b.camera
    times = [_TIME_IN_NAME.findall(photo.exposure) for photo in (a, b)]
    return bool(times[0]) and times[0] == times[1]


def _is_copy(better: PhotoFacts, photo: PhotoFacts) -> bool:
    """Two tries from a tripod look alike too, so a copy must also have lost something."""
    if better.is_raw or photo.is_raw or _taken_apart(better, photo):
        return False
    if photo.camera not in (None, better.camera) and better.camera:
        return False
    smaller = max(photo.header.size_px) < _REDUCED * max(better.header.size_px)
    converted = photo.taken_at is not None and photo.header.format != better.header.format
    return (smaller or converted or photo.camera != better.camera) and _look_alike(better, photo)


def _taken_apart(a: PhotoFacts, b: PhotoFacts) -> bool:
    if a.taken_at is None or b.taken_at is None:
        return False
    return abs((a.taken_at - b.taken_at).total_seconds()) > _SAME_TIME_S


def _look_alike(a: PhotoFacts, b: PhotoFacts) -> bool:
    """At any quarter turn, since a copy without EXIF may have lost its orientation."""
    (short_a, long_a), (short_b, long_b) = sorted(a.header.size_px), sorted(b.header.size_px)
    if not (short_a and short_b) or abs(long_a * short_b / (short_a * long_b) - 1) > 0.02:
        return False
    if a.thumbnail is None or b.thumbnail is None:
        return False
    differences = (np.abs(a.thumbnail - np.rot90(b.thumbnail, turns)) for turns in range(4))
    return any(d.mean() < _MEAN_DIFFERENCE and d.max() < _LARGEST_DIFFERENCE for d in differences)


def _in_related_folders(a: PhotoFacts, b: PhotoFacts) -> bool:
    """As JPG/ and RAW/ are, or Camera/ and RAW/. A name with the time is unique anywhere."""
    if _TIME_IN_NAME.search(a.exposure):
        return True
    folders = [[part.casefold() for part in photo.path.parent.parts] for photo in (a, b)]
    if len(folders[0]) == len(folders[1]):
        differing = [pair for pair in zip(*folders, strict=True) if pair[0] != pair[1]]
        if len(differing) == 1 and any(map(_FORMAT_FOLDER.fullmatch, differing[0])):
            return True
    plain = [[part for part in parts if not _FORMAT_FOLDER.fullmatch(part)] for parts in folders]
    return plain[0] == plain[1] or (a.taken_at is not None and a.taken_at == b.taken_at)
