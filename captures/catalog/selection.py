"""Finding shots by their id, capture, cover or factors."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from captures.catalog.database import AMONG, Catalog
from captures.catalog.runs import Run
from captures.factors import FACTORS

Selection = Mapping[str, Sequence[Any]]
"""The wanted values for some of `SELECTORS`. A shot must have one value of each."""

_COLUMNS = {"shot": "shots.id", "capture": "shots.capture_id", "cover": "covers.name"}
_COLUMNS |= {factor.name: factor.column for factor in FACTORS.values()}
SELECTORS = tuple(_COLUMNS)

_SHOTS = f"FROM shots JOIN covers ON covers.id = cover_id WHERE run_id {AMONG}"


def distinct_values(catalog: Catalog, runs: Sequence[Run], selector: str) -> set[Any]:
    """Return the values that the runs' shots have for one selector."""
    sql = f"SELECT DISTINCT {_COLUMNS[selector]} {_SHOTS}"
    return {row[0] for row in catalog.tuples(sql, [json.dumps([run.id for run in runs])])} - {None}


def matching_shots(catalog: Catalog, runs: Sequence[Run], selection: Selection) -> list[int]:
    """Return the ids of the runs' shots that match."""
    filters = "".join(f" AND {_COLUMNS[selector]} {AMONG}" for selector in selection)
    wanted = [json.dumps(list(each)) for each in ([run.id for run in runs], *selection.values())]
    sql = f"SELECT shots.id {_SHOTS}{filters} ORDER BY shots.id"
    return [row[0] for row in catalog.tuples(sql, wanted)]
