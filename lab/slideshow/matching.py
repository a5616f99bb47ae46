"""Matching a folder of photos to a slideshow's shots, by the code in each frame."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from captures.catalog import Catalog
from captures.catalog.arrivals import add_capture, recover_arrivals
from captures.catalog.runs import Run, control, find_run, shot_counts
from captures.catalog.verdicts import accept, fail
from captures.errors import CapturesError
from captures.frame import Layout
from captures.locate import Rejected, locate
from captures.photo import read_file, sniff
from lab.errors import LabError
from lab.importing import says_simulated
from lab.progress import progress_bar
from lab.slideshow.ledger import close_books
from lab.sweep.judging import judge
from lab.sweep.running import plan_of

_HEAD_BYTES = 65_536
# A file of such a name that is no photo is a failed copy, and is reported.
_SUFFIXES = (".jpg", ".jpeg", ".png", ".heic", ".heif", ".webp")
_RUNS_CAPTURES = "FROM captures JOIN shots ON shots.id = shot_id WHERE run_id = ?"
_KNOWN = f"SELECT 1 {_RUNS_CAPTURES} AND sha256 = ?"
_NAME = "SELECT name FROM capture_files WHERE capture_id = ? AND position = 0"
_SHOWING = """
SELECT showings.id, shot_id, display, simulated FROM showings JOIN shots ON shots.id = shot_id
WHERE showings.run_id = ? AND code = ?
"""
# The last try counts, whatever the order of importing. How well it decodes plays no part.
_LAST_TRY = """
SELECT captures.id FROM captures
JOIN rectifications ON rectifications.id = rectification_id
JOIN capture_files ON capture_files.capture_id = captures.id AND position = 0
WHERE shot_id = ? AND verdict IN ('accepted', 'replaced')
ORDER BY showing_id DESC, json_extract(exif, '$.taken_at') DESC, name DESC, captures.sha256 LIMIT 1
"""


@dataclass
class Matched:
    """`strays` belong to no shot, `unusable` do but cannot count, and `problems` were not read."""

    added: int = 0
    unchanged: int = 0
    strays: list[str] = field(default_factory=list)
    unusable: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    shots: dict[str, int] = field(default_factory=dict)


def import_folder(catalog: Catalog, folder: Path, name: str) -> Matched:
    """Every photo is copied into the lab, matched or not. The folder is only read."""
    run = find_run(catalog, name)
    if run is None or run.kind != "slideshow":
        raise LabError(
            f"{folder} is a folder, and {catalog.folder} has no slideshow {name!r} to match it to. "
            "`nimark-lab runs` lists the names. Photos of anything else need a manifest."
        )
    outcome = Matched()
    photos = list(_photos(folder, catalog.folder, outcome.problems))
    if not photos:
        raise LabError(f"{folder} holds no photo. Copy the camera's original files there.")
    with control(catalog, run), progress_bar(f"Importing {folder.name}") as progress:
        matcher = _Matcher(catalog, run, outcome)
        for done, paths in enumerate(photos, 1):
            try:
                matcher.take(paths)
            except CapturesError as error:
                outcome.problems.append(str(error))
            progress(done, len(photos))
        close_books(catalog, run)
    outcome.shots = shot_counts(catalog, run)
    return outcome


def _photos(folder: Path, lab: Path, problems: list[str]) -> Iterator[list[Path]]:
    """The files of each exposure: a RAW file goes with the developed one of the same name."""
    formats = {}
    for path in sorted(folder.rglob("*")):
        hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.is_file() and not hidden and not path.resolve().is_relative_to(lab.resolve()):
            try:
                with path.open("rb") as file:
                    formats[path] = sniff(file.read(_HEAD_BYTES))
            except OSError as error:
                problems.append(f"{path}: {error.strerror}. Check its rights.")
    raws = {path.with_suffix(""): path for path, kind in formats.items() if _is_raw(path, kind)}
    for path, kind in formats.items():
        if not _is_raw(path, kind) and (kind or path.suffix.lower() in _SUFFIXES):
            raw = raws.pop(path.with_suffix(""), None)
            yield [path, raw] if raw else [path]
    yield from ([path] for path in raws.values())


def _is_raw(path: Path, kind: str | None) -> bool:
    """Most RAW files begin as a TIFF does."""
    return kind == "raw" or (kind == "tiff" and path.suffix.lower() not in (".tif", ".tiff"))


class _Matcher:
    def __init__(self, catalog: Catalog, run: Run, outcome: Matched) -> None:
        self._catalog, self._run, self._outcome = catalog, run, outcome
        self._checks = plan_of(run).checks
        stored = catalog.rows("SELECT DISTINCT layout FROM showings WHERE run_id = ?", [run.id])
        if not stored:
            raise LabError(f"the slideshow {run.name!r} has shown nothing yet. Check --name.")
        self._layouts = [Layout.from_json(json.loads(row[0])) for row in stored]
        # What a killed import left half done.
        recover_arrivals(catalog, run)
        unchecked = f"SELECT captures.id, shot_id {_RUNS_CAPTURES} AND verdict = 'unchecked'"
        for capture_id, shot_id in catalog.rows(unchecked, [run.id]):
            self._judge(capture_id, shot_id)

    def take(self, paths: list[Path]) -> None:
        catalog, run, path = self._catalog, self._run, paths[0]
        files = [(each.name, read_file(each)) for each in paths]
        data = files[0][1]
        for name, content in files:
            catalog.keep(content, "photos", name)
        if catalog.value(_KNOWN, [run.id, hashlib.sha256(data).hexdigest()]):
            self._outcome.unchanged += 1
            return
        try:
            code = locate(data, self._layouts, name=str(path)).code
        except Rejected as error:
            if (code := error.code) is None:
                self._outcome.strays.append(str(error))
                return
        if (showing := catalog.row(_SHOWING, [run.id, code])) is None:
            self._outcome.strays.append(f"{path} shows a frame that is not from {run.name!r}.")
            return
        bench = run.bench["data"]
        note = bench["displays"][showing["display"]].get("note", "")
        capture_id = add_capture(
            catalog,
            run,
            showing["shot_id"],
            files,
            simulated=bool(showing["simulated"]) or says_simulated(data, str(path)),
            route="slideshow",
            showing_id=showing["id"],
            details={"display": {"note": note}, "note": bench.get("note", "")},
        )
        self._outcome.added += 1
        self._judge(capture_id, showing["shot_id"])

    def _judge(self, capture_id: int, shot_id: int) -> None:
        catalog = self._catalog
        with catalog.transaction():
            if fault := judge(catalog, capture_id, self._checks):
                fail(catalog, shot_id)
                name = catalog.value(_NAME, [capture_id])
                self._outcome.unusable.append(f"{name}: {fault.reason}. {fault.explanation}")
            else:
                accept(catalog, catalog.value(_LAST_TRY, [shot_id]))
