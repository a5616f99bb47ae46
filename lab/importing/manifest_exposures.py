"""Makes one capture of the rows of a manifest that hold the files of one exposure."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from captures.catalog import Catalog
from captures.catalog.arrivals import add_capture
from captures.catalog.runs import Run
from captures.errors import CapturesError
from captures.locate import Rejected, refuse_mirrored
from captures.manifest import Row
from captures.photo import PhotoReader
from lab.folders.exposures import Exposure, group_exposures
from lab.folders.photo_facts import PhotoFacts
from lab.importing.capture_files import COPY, add_files, size_warnings, stored_photo

LABELS = ("display", "camera", "pan_deg", "tilt_deg", "distance_cm")
_CAPTURES = f"""
SELECT captures.id, captures.sha256, covers.sha256 AS cover, reason, {", ".join(LABELS)}
FROM captures JOIN shots ON shots.id = shot_id JOIN covers ON covers.id = cover_id
WHERE run_id = ? ORDER BY captures.id
"""
_SHOT = "SELECT shot_id, simulated FROM captures WHERE id = ?"
_JUDGED = """
SELECT captures.id FROM captures JOIN shots ON shots.id = shot_id
WHERE run_id = ? AND sha256 = ? AND verdict != 'unchecked'
"""


class ManifestExposures:
    """Import the rows that `originals` returns, then call `finish`."""

    def __init__(self, catalog: Catalog, run: Run) -> None:
        self._catalog, self._run = catalog, run
        self._rows: dict[PhotoFacts, Row] = {}
        self._exposures: list[Exposure] = []
        self._left_out: set[int] = set()
        self._warnings: list[str] = []

    def originals(self, rows: Sequence[Row]) -> list[Row]:
        """The rows without those that repeat an exposure of another row, or of the run."""
        by_cover: dict[str | None, list[PhotoFacts]] = defaultdict(list)
        covers = {row.cover: PhotoFacts.of(row.cover) for row in rows}
        for row in rows:
            photo = PhotoFacts.of(row.photo, _labels(vars(row).__getitem__))
            self._rows[photo] = row
            by_cover[covers[row.cover].sha256].append(photo)
        by_cover.pop(None, None)  # The import names a cover that cannot be read.
        self._add_stored(by_cover)
        for photos in by_cover.values():
            for original, *others in group_exposures(photos):
                if others := [other for other in others if self._joins(original, other)]:
                    self._exposures.append([original, *others])
        for photo, row in self._rows.items():
            if isinstance(row.corners, tuple) and photo.capture_id is None:
                self._warnings += _mirror_warnings(photo)
        return [row for row in rows if row.line not in self._left_out]

    def finish(self) -> list[str]:
        """Keep the further files with their captures. Returns the warnings."""
        for original, *others in self._exposures:
            if capture_id := self._catalog.value(_JUDGED, [self._run.id, original.sha256]):
                try:
                    add_files(self._catalog, capture_id, others)
                except CapturesError as error:
                    self._warnings.append(str(error))
        return self._warnings + size_warnings(self._catalog, self._run)

    def _add_stored(self, by_cover: dict[str | None, list[PhotoFacts]]) -> None:
        """Notes each row's capture, and adds the captures that no row names."""
        captures = self._catalog.rows(_CAPTURES, [self._run.id])
        listed = {photo.sha256: photo for photo in reversed(self._rows)} if captures else {}
        for capture in captures:
            photo, photos = listed.get(capture["sha256"]), by_cover.get(capture["cover"], [])
            if capture["reason"] == COPY:
                if photo:
                    self._leave_out(photo, "a photo that the run has")
                    photos[:] = [other for other in photos if other is not photo]
            elif photo:
                photo.capture_id = capture["id"]
            elif photos:
                labels = _labels(capture.__getitem__)
                photos.append(stored_photo(self._catalog, capture["id"], labels))

    def _joins(self, original: PhotoFacts, other: PhotoFacts) -> bool:
        """Whether the other file goes to the original's capture. Two shots cannot become one."""
        if other.sha256 is None:  # The import names a file that cannot be read.
            return False
        if other.capture_id is not None:
            shot_id, simulated = self._catalog.rows(_SHOT, [other.capture_id])[0]
            if original.capture_id is None:
                # The import finds this unchecked capture, and so gives the original no new shot.
                files = [(original.path.name, original.read())]
                original.capture_id = add_capture(
                    self._catalog, self._run, shot_id, files, simulated=bool(simulated)
                )
            if self._catalog.value(_SHOT, [original.capture_id]) != shot_id:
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
                f"{photo.path} (line {row.line}) is the same exposure as {original}, so it is no "
                "shot of its own. To compare the two, import them as two runs."
            )


def _mirror_warnings(photo: PhotoFacts) -> list[str]:
    """With given corners, nothing else looks at the markers."""
    try:
        refuse_mirrored(PhotoReader(photo.read(), str(photo.path)), tries=1)
    except Rejected as error:
        return [str(error)] if error.reason == "mirrored" else []
    except (CapturesError, MemoryError):  # The import names the cause, with the row's line.
        pass
    return []


def _labels(value_of: Callable[[str], object]) -> dict[str, object]:
    return {name: value for name in LABELS if (value := value_of(name)) is not None}
