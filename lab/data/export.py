"""Writing aligned pairs for other people's code. Only pixels leave: no location, time or serial."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

from PIL import ExifTags, Image

from captures.catalog import Catalog
from captures.errors import CapturesError
from captures.manifest import Row, write_manifest
from lab.data.pairs import Pair
from lab.errors import LabError
from rigs.protocols import Pixels


def export_pairs(
    catalog: Catalog, pairs: Sequence[Pair], folder: Path, progress: Callable[[int, int], None]
) -> tuple[Path, list[str]]:
    """Write the pairs, then their manifest. Returns it, and a line for each unreadable pair."""
    if not pairs:
        raise LabError("none of these shots has a capture that counts, so there is none to export.")
    if folder.exists() and any(folder.iterdir()):
        raise LabError(f"{folder} is not empty. Name a new folder.")
    for part in ("photos", "covers"):
        (folder / part).mkdir(parents=True)
    rows, problems = [], []
    for done, pair in enumerate(pairs, 1):
        photo = folder / "photos" / f"{pair.capture_id:06}.png"
        marking = f"{pair.marked_by} {pair.message}".encode()
        mark = f"-marked-{hashlib.sha256(marking).hexdigest()[:12]}" if pair.marked_by else ""
        cover = folder / "covers" / f"{pair.cover_id:06}{mark}.png"
        progress(done, len(pairs))
        try:
            pixels = pair.photo(catalog)
            if not cover.exists():
                _save(pair.shown(catalog), cover, simulated=False)
        except CapturesError as error:
            problems.append(f"Shot {pair.shot_id} was not exported: {error}")
            continue
        _save(pixels, photo, simulated=pair.simulated)
        pose = pair.pan_deg, pair.tilt_deg, pair.distance_cm
        rows.append(Row(0, photo, cover, "whole", pair.camera, pair.display, *pose, pair.simulated))
    write_manifest(folder / "pairs.csv", rows)
    return folder / "pairs.csv", problems


def _save(pixels: Pixels, path: Path, *, simulated: bool) -> None:
    exif = Image.Exif()
    if simulated:  # in the file too, so that it outlasts an edited manifest
        exif[ExifTags.Base.Model] = "simulated"
    Image.fromarray(pixels).save(path, compress_level=3, exif=exif if simulated else b"")
