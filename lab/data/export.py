"""Writing aligned pairs for other people's code. The files carry no location, time or serial."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import ExifTags, Image

from captures.catalog import Catalog, Run, Selection
from captures.errors import CapturesError
from captures.manifest import Row, write_manifest
from lab.data.pairs import Pair, list_pairs
from lab.data.selection import select_shots
from lab.errors import LabError
from lab.progress import note, track
from rigs.protocols import Pixels


@dataclass(frozen=True)
class ExportResult:
    pairs: int
    manifest: Path
    unreadable: list[str]
    """A line for each pair whose photo or cover does not open."""
    left_out: int
    """The chosen shots that are failed, pending, excluded or repeated."""

    def __str__(self) -> str:
        return f"Wrote {self.pairs} pairs and {self.manifest}"

    @property
    def ok(self) -> bool:
        return not self.unreadable


def export_runs(
    catalog: Catalog, runs: Sequence[Run], selection: Selection, out: Path
) -> ExportResult:
    """Write the chosen pairs into a new folder, and then their manifest."""
    pairs = list_pairs(catalog, runs, selection)
    if not pairs:
        raise LabError("none of these shots has a capture that counts, so there is none to export.")
    if out.exists() and any(out.iterdir()):
        raise LabError(f"{out} is not empty. Name a new folder.")
    for part in ("photos", "covers"):
        (out / part).mkdir(parents=True)
    rows, unreadable = [], []
    for pair in track("Exporting", pairs):
        try:
            rows.append(_write_pair(catalog, pair, out))
        except CapturesError as error:
            unreadable.append(f"Shot {pair.shot_id} was not exported: {error}")
    write_manifest(out / "pairs.csv", rows)
    for line in unreadable:
        note(line)
    if left_out := len(select_shots(catalog, runs, selection)) - len(pairs):
        note(f"{left_out} shots are not in the export: failed, pending, excluded or repeated ones.")
    return ExportResult(len(rows), out / "pairs.csv", unreadable, left_out)


def _write_pair(catalog: Catalog, pair: Pair, out: Path) -> Row:
    marking = f"{pair.marked_by} {pair.message}".encode()
    mark = f"-marked-{hashlib.sha256(marking).hexdigest()[:12]}" if pair.marked_by else ""
    photo = out / "photos" / f"{pair.capture_id:06}.png"
    cover = out / "covers" / f"{pair.cover_id:06}{mark}.png"
    pixels = pair.photo(catalog)
    if not cover.exists():
        _save(pair.shown(catalog), cover, simulated=False)
    _save(pixels, photo, simulated=pair.simulated)
    return Row.from_levels(0, photo, cover, "whole", pair.levels, pair.simulated)


def _save(pixels: Pixels, path: Path, *, simulated: bool) -> None:
    exif = Image.Exif()
    if simulated:  # The file says so too, in case someone edits the manifest.
        exif[ExifTags.Base.Model] = "simulated"
    Image.fromarray(pixels).save(path, compress_level=3, exif=exif if simulated else b"")
