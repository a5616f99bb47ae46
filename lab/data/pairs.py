"""Aligned pairs: each counted capture's rectified photo, and the picture that was shown."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from captures.catalog import Catalog
from captures.catalog.rectifications import rectified_picture
from captures.catalog.runs import Run
from captures.catalog.selection import Selection
from captures.rectify import square
from lab.data.marks import shown_pixels
from lab.data.selection import select_shots
from rigs.protocols import Pixels

_PAIRS = """
SELECT shots.id AS shot_id, captures.id AS capture_id, captures.uid AS capture_uid,
    rectification_id, rectifications.hash AS rectification_hash, cover_id, picture_id, marked_by,
    shots.message, display, camera, pan_deg, tilt_deg, distance_cm, captures.simulated,
    captures.sha256
FROM shots
JOIN captures ON captures.id = shots.capture_id
JOIN rectifications ON rectifications.id = rectification_id
JOIN covers ON covers.id = cover_id
WHERE shots.id IN (SELECT value FROM json_each(?)) AND excluded IS NULL ORDER BY shots.id
"""


@dataclass(frozen=True)
class Pair:
    shot_id: int
    capture_id: int
    capture_uid: str
    rectification_id: int
    rectification_hash: str
    cover_id: int
    picture_id: int
    marked_by: str | None
    message: str
    display: str | None
    camera: str | None
    pan_deg: float | None
    tilt_deg: float | None
    distance_cm: float | None
    simulated: bool

    def photo(self, catalog: Catalog) -> Pixels:
        return rectified_picture(catalog, self.rectification_id)

    def shown(self, catalog: Catalog) -> Pixels:
        """The cover, or its marked copy, stretched to the photo's 512×512."""
        return square(shown_pixels(catalog, self.shot_id))


def list_pairs(catalog: Catalog, runs: Sequence[Run], selection: Selection) -> list[Pair]:
    """Without excluded captures. A photo that is in several runs is listed once."""
    pairs: dict[str, Pair] = {}
    for row in catalog.rows(_PAIRS, [json.dumps(select_shots(catalog, runs, selection))]):
        fields: dict[str, Any] = dict(row) | {"simulated": bool(row["simulated"])}
        pairs.setdefault(fields.pop("sha256"), Pair(**fields))
    return list(pairs.values())
