"""The attempts at a shot, why shots failed, and a capture's files and results, for `show`."""

from typing import NamedTuple

from captures.catalog.captures import Capture, get_capture
from captures.catalog.database import Catalog
from captures.catalog.events import Event
from captures.catalog.runs import Run
from captures.catalog.states import EventKind

# A rejected photo may also be logged as a fault of its camera, in these words.
_FAULTS_WITHOUT_PHOTO = """
SELECT shot_id, at, message FROM events
WHERE run_id = :run AND kind = 'fault' AND shot_id {shots} AND NOT EXISTS (
    SELECT 1 FROM captures
    WHERE captures.shot_id = events.shot_id AND message = reason || ': ' || explanation
)
"""
_FAILED = "IN (SELECT id FROM shots WHERE run_id = :run AND state = 'failed')"
_FAILURES = f"""
{_FAULTS_WITHOUT_PHOTO.format(shots=_FAILED)}
UNION ALL SELECT shot_id, taken_at, reason FROM captures
    WHERE shot_id {_FAILED} AND verdict = 'rejected'
UNION ALL SELECT id, '', 'no photo' FROM shots WHERE id {_FAILED}
ORDER BY 2, 1
"""
_FILES = """
SELECT name, path, size_bytes FROM capture_files JOIN files USING (sha256)
WHERE capture_id = ? ORDER BY position
"""
_RESULTS = """
SELECT methods.name, method_hash, channel, errors, message_bits, methods.simulated,
    rectifications.corners_from,
    rectifications.id = captures.rectification_id AND results.message = shots.message AS current,
    embeds AND marked_by IS NULL
FROM captures JOIN shots ON shots.id = shot_id
JOIN rectifications ON rectifications.capture_id = captures.id
JOIN results ON results.rectification_id = rectifications.id
JOIN methods ON methods.hash = method_hash
WHERE captures.id = ? ORDER BY current DESC, methods.name, channel
"""


class CaptureFile(NamedTuple):
    name: str
    """As the camera or the manifest called it."""
    path: str
    size_bytes: int


class CaptureResult(NamedTuple):
    method: str
    method_hash: str
    channel: str
    errors: int
    payload_bits: int
    simulated_method: int
    corners_from: str
    current: int
    """0 if the capture has had other corners or another cover since."""
    unmarked: int
    """1 if an embedding method read a photo of the unmarked cover, which must not match."""


def has_shot(catalog: Catalog, run: Run, shot_id: int) -> bool:
    return bool(catalog.value("SELECT 1 FROM shots WHERE id = ? AND run_id = ?", [shot_id, run.id]))


def has_capture(catalog: Catalog, run: Run, capture_id: int) -> bool:
    shot_id = catalog.value("SELECT shot_id FROM captures WHERE id = ?", [capture_id])
    return shot_id is not None and has_shot(catalog, run, shot_id)


def shot_id_range(catalog: Catalog, run: Run) -> tuple[int | None, int | None]:
    low, high = catalog.tuples("SELECT min(id), max(id) FROM shots WHERE run_id = ?", [run.id])[0]
    return low, high


def failure_reasons(catalog: Catalog, run: Run) -> dict[int, str]:
    """Return, for each failed shot, why its last attempt failed."""
    return {shot_id: reason for shot_id, _, reason in catalog.tuples(_FAILURES, {"run": run.id})}


def captures_of_shot(catalog: Catalog, shot_id: int) -> list[Capture]:
    ids = catalog.tuples("SELECT id FROM captures WHERE shot_id = ? ORDER BY id", [shot_id])
    return [get_capture(catalog, capture_id) for (capture_id,) in ids]


def faults_without_photo(catalog: Catalog, run: Run, shot_id: int) -> list[tuple[str, str]]:
    """Return the time and the message of each attempt at a shot in which its camera failed."""
    sql = _FAULTS_WITHOUT_PHOTO.format(shots="= :shot")
    return [row[1:] for row in catalog.tuples(sql, {"run": run.id, "shot": shot_id})]


def events_of_shot(catalog: Catalog, run: Run, shot_id: int) -> list[Event]:
    sql = "SELECT kind, at, device, shot_id, message FROM events WHERE run_id = ? AND shot_id = ?"
    rows = catalog.tuples(f"{sql} ORDER BY at, id", [run.id, shot_id])
    return [Event(EventKind(kind), *rest) for kind, *rest in rows]


def capture_files(catalog: Catalog, capture_id: int) -> list[CaptureFile]:
    """Return the file that is decoded, and then the others of its exposure."""
    return list(map(CaptureFile._make, catalog.tuples(_FILES, [capture_id])))


def capture_results(catalog: Catalog, capture_id: int) -> list[CaptureResult]:
    return list(map(CaptureResult._make, catalog.tuples(_RESULTS, [capture_id])))
