"""Choosing some of a run's shots."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from captures.catalog import Catalog
from captures.catalog.runs import Run
from lab.errors import LabError
from rigs.settings import did_you_mean

_COLUMNS = {
    "shot": "shots.id",
    "capture": "shots.capture_id",
    "cover": "covers.name",
    "display": "display",
    "camera": "camera",
    "pan": "pan_deg",
    "tilt": "tilt_deg",
    "distance": "distance_cm",
}
_FROM = """
FROM shots JOIN covers ON covers.id = cover_id WHERE run_id IN (SELECT value FROM json_each(?))
"""


@dataclass(frozen=True)
class Selection:
    """A shot must have one of the values of every field that has any."""

    shot: Sequence[int] | None = None
    capture: Sequence[int] | None = None
    cover: Sequence[str] | None = None
    display: Sequence[str] | None = None
    camera: Sequence[str] | None = None
    pan: Sequence[float] | None = None
    tilt: Sequence[float] | None = None
    distance: Sequence[float] | None = None

    def __bool__(self) -> bool:
        return any(vars(self).values())


def select_shots(catalog: Catalog, runs: Sequence[Run], selection: Selection) -> list[int]:
    """A value that no shot has is refused: it is more likely a typing mistake than a wish."""
    sql, parameters = f"SELECT shots.id {_FROM}", [json.dumps([run.id for run in runs])]
    names = ", ".join(run.name for run in runs)
    for key, wanted in vars(selection).items():
        if not wanted:
            continue
        rows = catalog.rows(f"SELECT DISTINCT {_COLUMNS[key]} {_FROM}", parameters[:1])
        there = {row[0] for row in rows} - {None}
        for value in (value for value in wanted if value not in there):
            few = len(there) <= 20 or isinstance(value, str)
            hint = did_you_mean(str(value), map(str, there)) if few else "See the report."
            raise LabError(f"{names}: no shot has the {key} {value!r}. {hint[:300]}")
        sql += f" AND {_COLUMNS[key]} IN (SELECT value FROM json_each(?))"
        parameters.append(json.dumps(list(wanted)))
    if shots := [row[0] for row in catalog.rows(f"{sql} ORDER BY shots.id", parameters)]:
        return shots
    raise LabError(f"{names}: no shot meets all of the choices at once. Drop one.")
