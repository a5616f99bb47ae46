"""Matching photos and videos to a slideshow's shots, by the code in each frame."""

import hashlib
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from captures.catalog import (
    Catalog,
    RunKind,
    Showing,
    accept_last_attempt,
    fail_missing_shots,
    find_run,
    find_showing,
    get_capture,
    get_shot,
    get_showing,
    list_captures,
    run_lock,
    shot_counts,
    showing_ids_by_file,
)
from captures.errors import CapturesError
from captures.file_names import printable
from captures.locate import Rejected, locate
from captures.reasons import UNREADABLE, Reason
from lab.data.wrong_poses import pose_warnings
from lab.errors import LabError
from lab.folders.exposures import Exposure, group_by_name, group_exposures, raw_or_edit
from lab.folders.listing import FolderListing, list_folder
from lab.folders.photo_facts import PhotoFacts
from lab.formatting import format_names
from lab.importing.capture_files import (
    attach_files,
    exif_says_simulated,
    size_warnings,
    stored_photo,
)
from lab.prefetch import map_ahead
from lab.progress import track
from lab.slideshow.attempts import AttemptWriter
from lab.slideshow.result import SlideshowImport as SlideshowImport
from lab.sweep.checks import ShownPicture, find_shown_picture


def import_folder(catalog: Catalog, folder: Path, name: str) -> SlideshowImport:
    """Copy a folder's photos and videos, or one video, into the lab, and match them to shots.

    The originals are only read.
    """
    run = find_run(catalog, name)
    if run is None or run.kind != RunKind.SLIDESHOW:
        raise LabError(
            f"{folder} is a {'folder' if folder.is_dir() else 'video'}, and {catalog.folder} has "
            f"no slideshow {name!r} to match it to. `nimark-lab runs` lists the names. Photos of "
            "anything else need a manifest."
        )
    listing = _list_source(catalog, folder)
    result = SlideshowImport(name, problems=listing.problems, warnings=listing.warnings)
    with run_lock(catalog, run):
        attempts = AttemptWriter(catalog, run, result)
        importer = _FolderImporter(attempts)
        importer.match(group_by_name(map(PhotoFacts.of, listing.paths), raw_or_edit))
        importer.store()
        if listing.videos:
            from lab.slideshow.videos import import_videos

            import_videos(attempts, listing.videos, listing.paths)
        if attempts.memory_error:  # No shot may fail, since its photo may not have been read.
            raise attempts.memory_error
        fail_missing_shots(catalog, run)
    result.warnings += size_warnings(catalog, run) + pose_warnings(catalog, run)
    result.shots = shot_counts(catalog, run)
    return result


def _list_source(catalog: Catalog, source: Path) -> FolderListing:
    if not source.is_dir():
        from lab.slideshow.videos import check_video

        check_video(source)
        return FolderListing(videos=[source])
    listing = list_folder(source, without=catalog.folder, videos=True)
    in_lab = source.resolve().is_relative_to(catalog.folder.resolve())
    if in_lab or not (listing.paths or listing.videos):
        cause = (
            f"{source} holds no photo or video outside the lab. "
            "Copy the camera's original files there."
        )
        raise LabError("\n".join([cause, *listing.problems, *listing.warnings]))
    return listing


class _NewPhoto(NamedTuple):
    showing: Showing
    file: tuple[str, bytes]
    simulated: bool
    picture: ShownPicture


class _FolderImporter:
    """All photos are matched before any is stored, since a copy may come before its original."""

    def __init__(self, attempts: AttemptWriter) -> None:
        self._attempts, self._result = attempts, attempts.result
        self._catalog, self._run = attempts.catalog, attempts.run
        self._new: dict[int, list[PhotoFacts]] = defaultdict(list)
        self._showing_of_file = showing_ids_by_file(self._catalog, self._run)

    def match(self, exposures: list[Exposure]) -> None:
        """Keep each file, and find the showing that its exposure belongs to."""
        codes = map_ahead(self._code_if_new, exposures)
        for files, code in zip(track("Matching photos", exposures), codes, strict=True):
            with self._attempts.collect_errors():
                self._match(files, code.result())

    def store(self) -> None:
        """Make one capture of each new exposure."""
        catalog, copies = self._catalog, []
        stored = defaultdict(list)
        for capture in list_captures(catalog, self._run):
            # A video's frame looks like a reduced copy of a photo, but is an attempt of its own.
            if capture.showing_id and capture.reason != Reason.COPY and not capture.is_video_frame:
                stored[capture.showing_id].append(stored_photo(catalog, capture))
        showings = sorted({*stored, *self._new})

        def prepare(showing_id: int) -> list[tuple[Exposure, _NewPhoto | None]]:
            exposures = group_exposures(stored[showing_id] + self._new[showing_id])
            return [(files, self._read_new(showing_id, files[0])) for files in exposures]

        prepared = map_ahead(prepare, showings)
        for _, exposures in zip(track("Importing photos", showings), prepared, strict=True):
            with self._attempts.collect_errors():
                for (original, *others), new in exposures.result():
                    self._store(original, others, new)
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

    def _code_if_new(self, files: Exposure) -> int | None:
        """Read the first file's code ahead. `_match` repeats what fails, and reports it."""
        with suppress(CapturesError, MemoryError):
            data = files[0].read()
            if hashlib.sha256(data).hexdigest() not in self._showing_of_file:
                return locate(data, self._attempts.layouts, name=str(files[0].path)).code
        return None

    def _match(self, files: Exposure, first_code: int | None) -> None:
        for file in files:
            file.sha256 = self._catalog.keep(file.read(), "photos", file.path.name)
        known = self._showing_of_file
        new = [file for file in files if file.sha256 not in known]
        self._result.unchanged += files[0] not in new
        # If a file does not open, the next one of the exposure takes its place.
        for file in files if new else []:
            try:
                code = first_code if file is files[0] else None
                showing_id = known.get(file.sha256) or self._find_showing(file, code)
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

    def _find_showing(self, file: PhotoFacts, code: int | None) -> int:
        try:
            if code is None:
                code = locate(file.read(), self._attempts.layouts, name=str(file.path)).code
        except Rejected as error:
            if (code := error.code) is None:
                raise
        if (showing := find_showing(self._catalog, self._run.id, code)) and showing.shot_id:
            return showing.id
        other_run = f"{file.path} shows a frame that is not from {self._run.name!r}."
        raise Rejected(Reason.NOTHING_FOUND, other_run)

    def _read_new(self, showing_id: int, photo: PhotoFacts) -> _NewPhoto | None:
        if photo.capture_id is not None:
            return None
        catalog, file = self._catalog, (printable(photo.path.name), photo.read())
        showing = get_showing(catalog, showing_id)
        assert showing.shot_id is not None
        shot = get_shot(catalog, showing.shot_id)
        simulated = shot.simulated or exif_says_simulated(file[1], str(photo.path))
        picture = find_shown_picture(catalog, showing, shot.levels, file, simulated=simulated)
        return _NewPhoto(showing, file, simulated, picture)

    def _store(self, original: PhotoFacts, others: list[PhotoFacts], new: _NewPhoto | None) -> None:
        catalog, capture_id = self._catalog, original.capture_id
        if new:
            showing, file, simulated, picture = new
            capture_id = self._attempts.add(
                showing, file, route="slideshow", simulated=simulated, picture=picture
            )
        assert capture_id is not None
        with catalog.transaction():
            attach_files(catalog, capture_id, others)
            if any(other.capture_id for other in others):  # A copy may have counted until now.
                accept_last_attempt(catalog, get_capture(catalog, capture_id).shot_id)
