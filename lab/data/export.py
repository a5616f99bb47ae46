"""Writing aligned pairs for other people's code. The files carry no location, time or serial."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from PIL import ExifTags, Image

from captures.catalog import Catalog, Run, Selection, cover_pixels, get_cover
from captures.errors import CapturesError
from captures.manifest import Row, RowMark, write_manifest
from captures.photo import CropSource, crop_source
from captures.rectify import PICTURE_PX
from lab.data.marks import marked_pixels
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
    with_marks = any(pair.marked_by for pair in pairs)
    for pair in track("Exporting", pairs):
        try:
            rows.append(_write_pair(catalog, pair, out, with_marks=with_marks))
        except CapturesError as error:
            unreadable.append(f"Shot {pair.shot_id} was not exported: {error}")
    write_manifest(out / "pairs.csv", rows)
    for line in unreadable:
        note(line)
    if left_out := len(select_shots(catalog, runs, selection)) - len(pairs):
        note(f"{left_out} shots are not in the export: failed, pending, excluded or repeated ones.")
    return ExportResult(len(rows), out / "pairs.csv", unreadable, left_out)


def _write_pair(catalog: Catalog, pair: Pair, out: Path, *, with_marks: bool) -> Row:
    photo = out / "photos" / f"{pair.capture_id:06}.png"
    cover = out / "covers" / f"{pair.cover_id:06}.png"
    pixels, stored = pair.photo(catalog), get_cover(catalog, pair.cover_id)
    source = None if cover.exists() else crop_source(catalog.read(stored.sha256))
    _save_once(cover, partial(pair.cover, catalog), source)
    # A mark is compared with its cover, and with other methods' marks, at its own size.
    resized = with_marks and (stored.width_px, stored.height_px) != (PICTURE_PX, PICTURE_PX)
    full_size = out / "full-size-covers" / cover.name if resized else None
    if full_size:
        _save_once(full_size, partial(cover_pixels, catalog, pair.cover_id), source)
    mark = _write_mark(catalog, pair, out)
    _save(pixels, photo, simulated=pair.simulated)
    row = Row.from_levels(0, photo, cover, "whole", pair.levels, pair.simulated)
    return replace(row, mark=mark, cover_name=stored.name, full_size_cover=full_size)


def _write_mark(catalog: Catalog, pair: Pair, out: Path) -> RowMark | None:
    if (marking := pair.marking(catalog)) is None:
        return None
    if not marking.bits:
        raise CapturesError(
            f"an earlier release did not store its message. Run `decode` with {marking.method} "
            "once, and export again."
        )
    if marking.mark is None:
        return RowMark(marking.bits, None, marking.method)
    path = out / "marked" / f"{pair.cover_id:06}-{marking.mark.sha256[:12]}.png"
    _save_once(path, partial(marked_pixels, catalog, marking.mark))
    return RowMark(marking.bits, path, marking.method)


def _save_once(path: Path, read: Callable[[], Pixels], source: CropSource | None = None) -> None:
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        _save(read(), path, source, simulated=False)


def _save(pixels: Pixels, path: Path, source: CropSource | None = None, *, simulated: bool) -> None:
    exif = Image.Exif()
    if simulated:  # The file says so too, in case someone edits the manifest.
        exif[ExifTags.Base.Model] = "simulated"
    text = source.png_text() if source else None
    Image.fromarray(pixels).save(
        path, compress_level=3, exif=exif if simulated else b"", pnginfo=text
    )
