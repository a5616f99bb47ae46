"""Making one capture from the rows of a manifest that are files of one exposure."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from captures.catalog import (
    Catalog,
    Run,
    Verdict,
    add_capture,
    captures_of_file,
    get_capture,
    get_cover,
    get_shot,
    list_captures,
)
from captures.errors import CapturesError
from captures.factors import Levels
from captures.locate import Rejected, refuse_mirrored
from captures.manifest import Row
from captures.photo import PhotoReader
from captures.reasons import Reason
from lab.folders.exposures import Exposure, group_exposures
from lab.folders.photo_facts import PhotoFacts
from lab.importing.capture_files import attach_files, size_warnings, stored_photo
from lab.prefetch import map_ahead


class ManifestExposures:
    """Import the rows that `originals` returns, then call `finish`."""

    def __init__(self, catalog: Catalog, run: Run) -> None:
        self._catalog, self._run = catalog, run
        self._rows: dict[PhotoFacts, Row] = {}
        self._exposures: list[Exposure] = []
        self._left_out: set[int] = set()
        self._warnings: list[str] = []

    def originals(self, rows: Sequence[Row]) -> list[Row]:
        """Return the rows, without those that repeat an exposure of another row, or of the run."""
        by_cover: dict[str | None, list[PhotoFacts]] = defaultdict(list)
        covers = {row.cover: PhotoFacts.of(row.cover) for row in rows}
        for row in rows:
            photo = PhotoFacts.of(row.photo, recorded_levels(row.levels))
            self._rows[photo] = row
            by_cover[covers[row.cover].sha256].append(photo)
        by_cover.pop(None, None)  # The import reports a cover that cannot be read.
        self._add_stored(by_cover)
        for grouping in map_ahead(group_exposures, by_cover.values()):
            for original, *others in grouping.result():
                if others := [other for other in others if self._try_to_join(original, other)]:
                    self._exposures.append([original, *others])
        with_corners = (
            photo for photo, row in self._rows.items() if isinstance(row.corners, tuple)
        )
        new = [photo for photo in with_corners if photo.capture_id is None]
        for warnings in map_ahead(_mirror_warnings, new):
            self._warnings += warnings.result()
        return [row for row in rows if row.line not in self._left_out]

    def finish(self) -> list[str]:
        """Attach each exposure's other files to its capture, and return the warnings."""
        for original, *others in self._exposures:
            captures = captures_of_file(self._catalog, self._run, original.sha256)
            if checked := [each for each in captures if each.verdict != Verdict.UNCHECKED]:
                try:
                    attach_files(self._catalog, checked[0].id, others)
                except CapturesError as error:
                    self._warnings.append(str(error))
        return self._warnings + size_warnings(self._catalog, self._run)

    def _add_stored(self, by_cover: dict[str | None, list[PhotoFacts]]) -> None:
        """Give each row its stored capture, and add the run's other captures to `by_cover`."""
        captures = list_captures(self._catalog, self._run)
        listed = {photo.sha256: photo for photo in reversed(self._rows)} if captures else {}
        for capture in captures:
            shot, photo = get_shot(self._catalog, capture.shot_id), listed.get(capture.sha256)
            photos = by_cover.get(get_cover(self._catalog, shot.cover_id).sha256, [])
            if capture.reason == Reason.COPY:
                if photo:
                    self._leave_out(photo, "a photo that the run has")
                    photos[:] = [other for other in photos if other is not photo]
            elif photo:
                photo.capture_id = capture.id
            elif photos:
                photos.append(stored_photo(self._catalog, capture, recorded_levels(shot.levels)))

    def _try_to_join(self, original: PhotoFacts, other: PhotoFacts) -> bool:
        """Leave out the other file's row and return True, unless the two are already two shots."""
        if other.sha256 is None:  # The import reports a file that cannot be read.
            return False
        if other.capture_id is not None:
            copy = get_capture(self._catalog, other.capture_id)
            if original.capture_id is None:
                # The import finds this unchecked capture, and so gives the original no new shot.
                files = [(original.path.name, original.read())]
                original.capture_id = add_capture(
                    self._catalog, self._run, copy.shot_id, files, simulated=copy.simulated
                )
            if get_capture(self._catalog, original.capture_id).shot_id != copy.shot_id:
                self._warnings.append(
                    f"{other.path} and {original.path} are one exposure, but count as two shots. "
                    f"Use `nimark-lab exclude` on capture {other.capture_id}."
                )
                return False
        self._leave_out(other, original.path)
        return True

    def _leave_out(self, photo: PhotoFacts, original: Path | str) -> None:
        if row := self._rows.get(photo):
            self._left_out.add(row.line)
            self._warnings.append(
                f"{photo.path} (line {row.line}) is the same exposure as {original}, so it is not "
                "a separate shot. To compare the two, import them as two runs."
            )


def _mirror_warnings(photo: PhotoFacts) -> list[str]:
    """Warn of a mirrored photo. With given corners, no other step reads the markers."""
    try:
        refuse_mirrored(PhotoReader(photo.read(), str(photo.path)), tries=1)
    except Rejected as error:
        return [str(error)] if error.reason == Reason.MIRRORED else []
    except (CapturesError, MemoryError):  # The import reports the cause, with the row's line.
        pass
    return []


def recorded_levels(levels: Levels) -> dict[str, object]:
    return {name: level for name, level in levels.by_name().items() if level is not None}
