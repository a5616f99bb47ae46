"""Matching a folder of photos to a slideshow's shots, by the code in each frame."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from captures.catalog import Catalog
from captures.catalog.arrivals import add_capture, recover_arrivals
from captures.catalog.runs import Run, find_run, run_lock, shot_counts
from captures.catalog.verdicts import accept, fail
from captures.errors import CapturesError
from captures.frame import Layout
from captures.locate import Rejected, locate
from captures.reasons import UNREADABLE, Reason
from lab.data.wrong_poses import pose_warnings
from lab.errors import LabError
from lab.folders.exposures import Exposure, group_by_name, group_exposures, raw_or_edit
from lab.folders.listing import list_folder
from lab.folders.photo_facts import PhotoFacts
from lab.formatting import format_names
from lab.importing.capture_files import COPY, add_files, size_warnings, stored_photo
from lab.importing.manifest import says_simulated
from lab.progress import progress_bar
from lab.slideshow.pending import close_books
from lab.sweep.checks import check_capture
from lab.sweep.runner import plan_of

_RUNS_CAPTURES = "FROM captures JOIN shots ON shots.id = shot_id WHERE run_id = ?"
_KNOWN = """
SELECT capture_files.sha256, showing_id FROM shots
JOIN captures ON captures.shot_id = shots.id
JOIN capture_files ON capture_files.capture_id = captures.id WHERE run_id = ?
"""
_TRIES = f"SELECT showing_id, captures.id {_RUNS_CAPTURES} AND reason IS NOT '{COPY}' ORDER BY 2"
_NAME = "SELECT name FROM capture_files WHERE capture_id = ? AND position = 0"
_SHOWING_OF_CODE = "SELECT id FROM showings WHERE run_id = ? AND code = ? AND shot_id IS NOT NULL"
_SHOT = """
SELECT shot_id, display, simulated FROM showings JOIN shots ON shots.id = shot_id
WHERE showings.id = ?
"""
# The last try counts, whatever the order of importing. How well it decodes plays no part.
_LAST_TRY = f"""
SELECT captures.id FROM captures
JOIN rectifications ON rectifications.id = rectification_id
JOIN capture_files ON capture_files.capture_id = captures.id AND position = 0
WHERE shot_id = ? AND verdict IN ('accepted', 'replaced') AND reason IS NOT '{COPY}'
ORDER BY showing_id DESC, json_extract(exif, '$.taken_at') DESC, width_px * height_px DESC,
    name DESC, captures.sha256 LIMIT 1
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
    warnings: list[str] = field(default_factory=list)


def import_folder(catalog: Catalog, folder: Path, name: str) -> Matched:
    """Every photo is copied into the lab, matched or not. The folder is only read."""
    run = find_run(catalog, name)
    if run is None or run.kind != "slideshow":
        raise LabError(
            f"{folder} is a folder, and {catalog.folder} has no slideshow {name!r} to match it to. "
            "`nimark-lab runs` lists the names. Photos of anything else need a manifest."
        )
    listing = list_folder(folder, without=catalog.folder)
    if not listing.paths or folder.resolve().is_relative_to(catalog.folder.resolve()):
        cause = f"{folder} holds no photo outside the lab. Copy the camera's original files there."
        raise LabError("\n".join([cause, *listing.problems, *listing.warnings]))
    outcome = Matched(problems=listing.problems, warnings=listing.warnings)
    with run_lock(catalog, run):
        matcher = _Matcher(catalog, run, outcome)
        matcher.match(group_by_name(map(PhotoFacts.of, listing.paths), raw_or_edit))
        matcher.store()
        if matcher.no_memory:  # Before shots are failed: their photos may be among the unread.
            raise matcher.no_memory
        close_books(catalog, run)
    outcome.warnings += size_warnings(catalog, run) + pose_warnings(catalog, run)
    outcome.shots = shot_counts(catalog, run)
    return outcome


class _Matcher:
    """All photos are matched before any is stored, since a copy may come before its original."""

    def __init__(self, catalog: Catalog, run: Run, outcome: Matched) -> None:
        self._catalog, self._run, self._outcome = catalog, run, outcome
        self._checks = plan_of(run).checks
        stored = catalog.rows("SELECT DISTINCT layout FROM showings WHERE run_id = ?", [run.id])
        if not stored:
            raise LabError(f"the slideshow {run.name!r} has shown nothing yet. Check --name.")
        self._layouts = [Layout.from_json(json.loads(row[0])) for row in stored]
        self._new: dict[int, list[PhotoFacts]] = defaultdict(list)
        self.no_memory: MemoryError | None = None
        # What a killed import left half done.
        recover_arrivals(catalog, run)
        unchecked = f"SELECT captures.id, shot_id {_RUNS_CAPTURES} AND verdict = 'unchecked'"
        for capture_id, shot_id in catalog.rows(unchecked, [run.id]):
            self._judge(capture_id, shot_id)
        self._showing_of_file: dict[str | None, int] = dict(catalog.tuples(_KNOWN, [run.id]))

    def match(self, exposures: list[Exposure]) -> None:
        """Keep each file, and find the showing that its exposure belongs to."""
        with progress_bar("Matching photos") as progress:
            for done, files in enumerate(exposures, 1):
                with self._noting_problems():
                    self._match(files)
                progress(done, len(exposures))

    def store(self) -> None:
        """Make one capture of each new exposure."""
        catalog, joined = self._catalog, []
        tries = defaultdict(list)
        for showing_id, capture_id in catalog.rows(_TRIES, [self._run.id]):
            tries[showing_id].append(stored_photo(catalog, capture_id))
        showings = sorted({*tries, *self._new})
        with progress_bar("Importing photos") as progress:
            for done, showing_id in enumerate(showings, 1):
                with self._noting_problems():
                    for original, *others in group_exposures(
                        tries[showing_id] + self._new[showing_id]
                    ):
                        self._store(showing_id, original, others)
                        joined += [
                            f"{other.path.name} (of {original.path.name})"
                            for other in others
                            if not other.is_raw
                        ]
                progress(done, len(showings))
        if joined:
            self._outcome.warnings.append(
                "Copies and edits are kept with their originals, and not decoded: "
                f"{format_names(joined)}."
            )

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except CapturesError as error:
            self._outcome.problems.append(str(error))
        except MemoryError as error:
            self.no_memory = self.no_memory or error.with_traceback(None)

    def _match(self, files: Exposure) -> None:
        for file in files:
            file.sha256 = self._catalog.keep(file.read(), "photos", file.path.name)
        known = self._showing_of_file
        new = [file for file in files if file.sha256 not in known]
        self._outcome.unchanged += files[0] not in new
        # If a file does not open, the next one of the exposure takes its place.
        for file in files if new else []:
            try:
                showing_id = known.get(file.sha256) or self._find_showing(file)
            except Rejected as error:
                outcome, unsupported = self._outcome, error.reason == Reason.UNSUPPORTED_FILE
                (outcome.problems if unsupported else outcome.strays).append(str(error))
                if error.reason not in UNREADABLE:
                    return
                new = [other for other in new if other is not file]
            else:
                for other in new:
                    other.goes_with, known[other.sha256] = file.sha256, showing_id
                self._new[showing_id] += new
                return

    def _find_showing(self, file: PhotoFacts) -> int:
        try:
            code = locate(file.read(), self._layouts, name=str(file.path)).code
        except Rejected as error:
            if (code := error.code) is None:
                raise
        if showing_id := self._catalog.value(_SHOWING_OF_CODE, [self._run.id, code]):
            return int(showing_id)
        other_run = f"{file.path} shows a frame that is not from {self._run.name!r}."
        raise Rejected(Reason.NOTHING_FOUND, other_run)

    def _store(self, showing_id: int, original: PhotoFacts, others: list[PhotoFacts]) -> None:
        catalog, bench = self._catalog, self._run.bench["data"]
        shot_id, display, simulated = catalog.rows(_SHOT, [showing_id])[0]
        if (capture_id := original.capture_id) is None:
            data, note = original.read(), bench["displays"][display].get("note", "")
            capture_id = add_capture(
                catalog,
                self._run,
                shot_id,
                [(original.path.name, data)],
                simulated=bool(simulated) or says_simulated(data, str(original.path)),
                route="slideshow",
                showing_id=showing_id,
                details={"display": {"note": note}, "note": bench.get("note", "")},
            )
            self._outcome.added += 1
            self._judge(capture_id, shot_id)
        with catalog.transaction():
            add_files(catalog, capture_id, others)
            copy_was_capture = any(other.capture_id for other in others)
            if copy_was_capture and (last_try := catalog.value(_LAST_TRY, [shot_id])):
                accept(catalog, last_try)

    def _judge(self, capture_id: int, shot_id: int) -> None:
        catalog = self._catalog
        with catalog.transaction():
            if fault := check_capture(catalog, capture_id, self._checks):
                fail(catalog, shot_id)
                name = catalog.value(_NAME, [capture_id])
                self._outcome.unusable.append(f"{name}: {fault.reason}. {fault.explanation}")
            else:
                accept(catalog, catalog.value(_LAST_TRY, [shot_id]))
