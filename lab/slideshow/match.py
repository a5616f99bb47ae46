"""Matching a folder of photos to a slideshow's shots, by the code in each frame."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from captures.catalog import (
    Capture,
    Catalog,
    Run,
    RunKind,
    accept_last_attempt,
    add_capture,
    fail_missing_shots,
    fail_shot,
    find_run,
    find_showing,
    get_capture,
    get_shot,
    get_showing,
    list_captures,
    recover_arrivals,
    run_lock,
    shot_counts,
    showing_ids_by_file,
    shown_layouts,
    unchecked_captures,
)
from captures.errors import CapturesError
from captures.locate import Rejected, locate
from captures.reasons import UNREADABLE, Reason
from lab.data.wrong_poses import pose_warnings
from lab.errors import LabError
from lab.folders.exposures import Exposure, group_by_name, group_exposures, raw_or_edit
from lab.folders.listing import list_folder
from lab.folders.photo_facts import PhotoFacts
from lab.formatting import format_names
from lab.importing.capture_files import (
    attach_files,
    exif_says_simulated,
    import_summary,
    size_warnings,
    stored_photo,
)
from lab.plan import plan_of
from lab.progress import track
from lab.sweep.checks import check_capture


@dataclass
class SlideshowImport:
    """What an import did. The fields are the keys of `import --json`."""

    run: str
    added: int = 0
    unchanged: int = 0
    strays: list[str] = field(default_factory=list)
    """Files that show no frame of this run."""
    unusable: list[str] = field(default_factory=list)
    """Photos that belong to a shot, but were rejected."""
    problems: list[str] = field(default_factory=list)
    """Files that could not be read."""
    shots: dict[str, int] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def messages(self) -> list[str]:
        lines = [*self.warnings, *self.strays, *self.unusable, *self.problems]
        if missing := self.shots["failed"] + self.shots["pending"]:
            lines.append(f"Repeat `nimark-lab slideshow` to show the {missing} that are missing.")
        return lines

    @property
    def ok(self) -> bool:
        return self.exit_status == 0

    @property
    def exit_status(self) -> int:
        return 2 if self.problems else 1 if self.shots["failed"] else 0

    def __str__(self) -> str:
        details = {
            "Rejected {}.": (len(self.unusable), "photo"),
            "Left {} unchanged.": (self.unchanged, "photo"),
            "Found no frame of this run in {}.": (len(self.strays), "file"),
            "Could not read {}.": (len(self.problems), "file"),
        }
        files = import_summary(self.run, self.added, details)
        return (
            f"{files}\n{self.shots['captured']} of {self.shots['planned']} shots have their photo; "
            f"{self.shots['failed']} failed, {self.shots['pending']} not shown yet."
        )


def import_folder(catalog: Catalog, folder: Path, name: str) -> SlideshowImport:
    """Copy every photo into the lab, and match it to its shot. The folder is only read."""
    run = find_run(catalog, name)
    if run is None or run.kind != RunKind.SLIDESHOW:
        raise LabError(
            f"{folder} is a folder, and {catalog.folder} has no slideshow {name!r} to match it to. "
            "`nimark-lab runs` lists the names. Photos of anything else need a manifest."
        )
    listing = list_folder(folder, without=catalog.folder)
    if not listing.paths or folder.resolve().is_relative_to(catalog.folder.resolve()):
        cause = f"{folder} holds no photo outside the lab. Copy the camera's original files there."
        raise LabError("\n".join([cause, *listing.problems, *listing.warnings]))
    result = SlideshowImport(name, problems=listing.problems, warnings=listing.warnings)
    with run_lock(catalog, run):
        importer = _FolderImporter(catalog, run, result)
        importer.match(group_by_name(map(PhotoFacts.of, listing.paths), raw_or_edit))
        importer.store()
        if importer.memory_error:  # No shot may fail, since its photo may not have been read.
            raise importer.memory_error
        fail_missing_shots(catalog, run)
    result.warnings += size_warnings(catalog, run) + pose_warnings(catalog, run)
    result.shots = shot_counts(catalog, run)
    return result


class _FolderImporter:
    """All photos are matched before any is stored, since a copy may come before its original."""

    def __init__(self, catalog: Catalog, run: Run, result: SlideshowImport) -> None:
        self._catalog, self._run, self._result = catalog, run, result
        self._checks = plan_of(run).checks
        self._layouts = shown_layouts(catalog, run)
        if not self._layouts:
            raise LabError(f"the slideshow {run.name!r} has shown nothing yet. Check --name.")
        self._new: dict[int, list[PhotoFacts]] = defaultdict(list)
        self.memory_error: MemoryError | None = None
        # Finish the work of an import that was killed.
        recover_arrivals(catalog, run)
        for capture in unchecked_captures(catalog, run):
            self._check(capture)
        self._showing_of_file = showing_ids_by_file(catalog, run)

    def match(self, exposures: list[Exposure]) -> None:
        """Keep each file, and find the showing that its exposure belongs to."""
        for files in track("Matching photos", exposures):
            with self._collect_errors():
                self._match(files)

    def store(self) -> None:
        """Make one capture of each new exposure."""
        catalog, copies = self._catalog, []
        stored = defaultdict(list)
        for capture in list_captures(catalog, self._run):
            if capture.showing_id and capture.reason != Reason.COPY:
                stored[capture.showing_id].append(stored_photo(catalog, capture))
        showings = sorted({*stored, *self._new})
        for showing_id in track("Importing photos", showings):
            photos = stored[showing_id] + self._new[showing_id]
            with self._collect_errors():
                for original, *others in group_exposures(photos):
                    self._store(showing_id, original, others)
                    copies += [
                        f"{other.path.name} (of {original.path.name})"
                        for other in others
                        if not other.is_raw
                    ]
        if copies:
            self._result.warnings.append(
                "Copies and edits are kept with their originals, and not decoded: "
                f"{format_names(copies)}."
            )

    @contextmanager
    def _collect_errors(self) -> Iterator[None]:
        try:
            yield
        except CapturesError as error:
            self._result.problems.append(str(error))
        except MemoryError as error:
            self.memory_error = self.memory_error or error.with_traceback(None)

    def _match(self, files: Exposure) -> None:
        for file in files:
            file.sha256 = self._catalog.keep(file.read(), "photos", file.path.name)
        known = self._showing_of_file
        new = [file for file in files if file.sha256 not in known]
        self._result.unchanged += files[0] not in new
        # If a file does not open, the next one of the exposure takes its place.
        for file in files if new else []:
            try:
                showing_id = known.get(file.sha256) or self._find_showing(file)
            except Rejected as error:
                result, unsupported = self._result, error.reason == Reason.UNSUPPORTED_FILE
                (result.problems if unsupported else result.strays).append(str(error))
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
        if (showing := find_showing(self._catalog, self._run.id, code)) and showing.shot_id:
            return showing.id
        other_run = f"{file.path} shows a frame that is not from {self._run.name!r}."
        raise Rejected(Reason.NOTHING_FOUND, other_run)

    def _store(self, showing_id: int, original: PhotoFacts, others: list[PhotoFacts]) -> None:
        catalog, bench = self._catalog, self._run.bench["data"]
        shot_id = get_showing(catalog, showing_id).shot_id
        assert shot_id is not None
        if (capture_id := original.capture_id) is None:
            data, shot = original.read(), get_shot(catalog, shot_id)
            note = bench["displays"][shot.levels.display].get("note", "")
            capture_id = add_capture(
                catalog,
                self._run,
                shot_id,
                [(original.path.name, data)],
                simulated=shot.simulated or exif_says_simulated(data, str(original.path)),
                route="slideshow",
                showing_id=showing_id,
                details={"display": {"note": note}, "note": bench.get("note", "")},
            )
            self._result.added += 1
            self._check(get_capture(catalog, capture_id))
        with catalog.transaction():
            attach_files(catalog, capture_id, others)
            if any(other.capture_id for other in others):  # A copy may have counted until now.
                accept_last_attempt(catalog, shot_id)

    def _check(self, capture: Capture) -> None:
        with self._catalog.transaction():
            if fault := check_capture(self._catalog, capture.id, self._checks):
                fail_shot(self._catalog, capture.shot_id)
                self._result.unusable.append(f"{capture.name}: {fault.reason}. {fault.explanation}")
            else:
                accept_last_attempt(self._catalog, capture.shot_id)
