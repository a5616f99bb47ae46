"""One capture for each exposure: the further files of a capture, and captures that are copies."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

from captures.catalog import Catalog
from captures.catalog.runs import Run
from captures.catalog.verdicts import reject
from captures.file_names import printable
from lab.folders.photo_facts import PhotoFacts
from lab.formatting import format_names

COPY = "copy"
"""The reason of a capture that proved to be a copy of another. It is no attempt at its shot."""

_FILE = """
SELECT name, sha256 FROM capture_files WHERE capture_id = ? AND position = 0
"""
_ATTACH = """
INSERT INTO capture_files (capture_id, position, name, sha256)
SELECT :id, (SELECT max(position) + 1 FROM capture_files WHERE capture_id = :id), :name, :sha256
WHERE NOT EXISTS (SELECT 1 FROM capture_files WHERE capture_id = :id AND sha256 = :sha256)
"""
_ONE_ATTEMPT_LESS = """
UPDATE shots SET attempts = max(attempts - 1, 1)
WHERE id = (SELECT shot_id FROM captures WHERE id = ?)
"""
# A photo that is already cropped has the size of its crop, which says nothing of the camera.
_SIZES = """
SELECT camera, max(width_px, height_px), min(width_px, height_px), name FROM shots
JOIN captures ON captures.id = shots.capture_id
JOIN rectifications ON rectifications.id = rectification_id
JOIN capture_files ON capture_files.capture_id = captures.id AND position = 0
WHERE run_id = ? AND rectifications.corners_from != 'whole' ORDER BY shots.id
"""
# A developed RAW differs from the camera's JPEG by a few pixels.
_SAME_SIZE = 0.95


def stored_photo(
    catalog: Catalog, capture_id: int, labels: Mapping[str, object] | None = None
) -> PhotoFacts:
    name, sha256 = catalog.rows(_FILE, [capture_id])[0]
    photo = PhotoFacts(Path(name), partial(catalog.read, sha256), labels or {}, capture_id)
    photo.sha256 = sha256
    return photo


def add_files(catalog: Catalog, capture_id: int, others: Iterable[PhotoFacts]) -> None:
    """Keep further files with an exposure's capture. A capture of one of them stops counting."""
    for other in others:
        name = printable(other.path.name)
        sha256 = catalog.keep(other.read(), "photos", name)
        with catalog.transaction():
            catalog.execute(_ATTACH, {"id": capture_id, "name": name, "sha256": sha256})
            if other.capture_id is not None:
                reject(catalog, other.capture_id, COPY, f"It is a copy of capture {capture_id}.")
                catalog.update("captures", other.capture_id, {"verdict": "replaced"})
                catalog.execute(_ONE_ATTEMPT_LESS, [other.capture_id])


def size_warnings(catalog: Catalog, run: Run) -> list[str]:
    """A line for each camera whose counting photos differ in size."""
    by_camera = defaultdict(list)
    for camera, long_px, short_px, name in catalog.rows(_SIZES, [run.id]):
        by_camera[camera].append((long_px, f"{long_px}×{short_px}", name))
    lines = []
    for camera, photos in by_camera.items():
        largest_px = max(long_px for long_px, _, _ in photos)
        if smaller := [name for long_px, _, name in photos if long_px < _SAME_SIZE * largest_px]:
            sizes = Counter(size for _, size, _ in sorted(photos, reverse=True))
            counts = format_names([f"{count} of {size}" for size, count in sizes.items()])
            lines.append(
                f"The photos{f' of {camera!r}' if camera else ''} in {run.name!r} have mixed sizes "
                f"({counts}), and tables pool them. The smaller ones: {format_names(smaller)}. "
                "If they are reduced copies, import their originals; if from another camera, "
                "label it."
            )
    return lines
