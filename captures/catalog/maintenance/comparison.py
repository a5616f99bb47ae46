"""Finding the rows that a catalog lacks. They are matched by content, since ids differ."""

from collections.abc import Mapping

from captures.catalog.database import Catalog
from captures.catalog.shots import LEVELS

# A run without photos is deleted when another takes its name, and so is an empty import.
# One that was renamed first has left no name to compare.
_RUNS = """
WITH kept AS (
    SELECT * FROM {db}.runs WHERE uid IN (SELECT uid FROM main.runs)
    OR id IN (SELECT run_id FROM {db}.shots JOIN {db}.captures ON shots.id = shot_id)
    OR (kind != 'import' AND name NOT IN (SELECT name FROM main.runs)
        AND uid NOT IN (SELECT run_uid FROM main.run_changes))
)
"""
_OF_RUN = "JOIN kept ON kept.id = run_id"
_SHOTS = f"FROM {{db}}.shots {_OF_RUN} JOIN {{db}}.covers ON covers.id = cover_id"
_RECTIFICATIONS = "{db}.rectifications JOIN {db}.captures ON captures.id = capture_id"
_EXTENSIONS = """
SELECT uid, at FROM {0}.events JOIN {0}.runs ON runs.id = run_id WHERE events.kind = 'extended'
"""
_EXTENDED_SINCE = f"{_EXTENSIONS.format('main')} EXCEPT {_EXTENSIONS.format('earlier')}"

# No command changes these, and only a prune removes them.
_PERMANENT = {
    "runs": "SELECT uid FROM kept",
    "captures": "SELECT uid, sha256 FROM {db}.captures",
    "planned shots": (
        f"SELECT uid, sha256, marked_by, {LEVELS}, repeat {_SHOTS} WHERE kind != 'import'"
    ),
    "showings": f"SELECT uid, code, layout FROM {{db}}.showings {_OF_RUN}",
    # Without the message, which redaction may change.
    "log entries": f"SELECT uid, at, events.kind, device FROM {{db}}.events {_OF_RUN}",
    "files": "SELECT sha256 FROM {db}.files",
    "files of captures": (
        "SELECT uid, capture_files.sha256 FROM {db}.capture_files "
        "JOIN {db}.captures ON captures.id = capture_id"
    ),
    "covers": "SELECT sha256 FROM {db}.covers",
    "marked pictures": "SELECT method_hash, message, sha256 FROM {db}.marks",
    "calibrations": "SELECT hash FROM {db}.calibrations",
    "rectifications": f"SELECT uid, hash FROM {_RECTIFICATIONS}",
    "keys": "SELECT method_hash, message, bits FROM {db}.keys",
    "results": (
        f"SELECT uid, hash, method_hash, message, errors, channel FROM {_RECTIFICATIONS} "
        "JOIN {db}.results ON results.rectification_id = rectifications.id"
    ),
    "frozen tables": "SELECT data FROM {db}.frozen_tables",
}

# A user may correct these, and the rows do not show which version is the later one.
_CORRECTABLE = {
    "labels": (
        f"SELECT captures.uid, covers.sha256, {LEVELS}, captures.simulated, marked_by, message "
        f"{_SHOTS} "
        "JOIN {db}.captures ON shots.id = shot_id"
    ),
    "corners": (
        "SELECT captures.uid, details FROM {db}.captures JOIN {db}.shots ON shots.id = shot_id "
        f"{_OF_RUN} WHERE kind = 'import' AND verdict != 'unchecked'"
    ),
    "exclusions": "SELECT uid, excluded FROM {db}.captures WHERE excluded IS NOT NULL",
    # The log shows that an extended plan is the later one.
    "plans": (
        "SELECT uid, json_remove(plan, '$.name') FROM kept WHERE uid NOT IN "
        f"(SELECT uid FROM ({_EXTENDED_SINCE}))"
    ),
    "changes of runs": "SELECT run_uid, at, kind FROM {db}.run_changes",
}


def count_lost_rows(new: Catalog, earlier: Catalog) -> tuple[dict[str, int], dict[str, int]]:
    """Count the rows that only `earlier` has, and those that `new` has in another version.

    Both are private copies.
    """
    assert earlier.copy is not None
    new.rows("ATTACH ? AS earlier", [str(earlier.copy.path)])
    try:
        return _only_earlier(new, _PERMANENT), _only_earlier(new, _CORRECTABLE)
    finally:
        new.rows("DETACH earlier")


def _only_earlier(catalog: Catalog, queries: Mapping[str, str]) -> dict[str, int]:
    counts = {}
    for what, sql in queries.items():
        earlier, new = ((_RUNS + sql).format(db=db) for db in ("earlier", "main"))
        only = f"SELECT * FROM ({earlier}) EXCEPT SELECT * FROM ({new})"
        if count := catalog.value(f"SELECT count(*) FROM ({only})"):
            counts[what] = count
    return counts
