"""Showings: the frames that a run put on a display, each with its own code."""

import json
from typing import NamedTuple

from captures.catalog.database import Catalog
from captures.frame import Layout


class Showing(NamedTuple):
    id: int
    code: int
    shot_id: int | None
    """Set in slideshows, where the code names the shot."""
    layout: Layout


def get_showing(catalog: Catalog, showing_id: int) -> Showing:
    sql = "SELECT code, shot_id, layout FROM showings WHERE id = ?"
    code, shot_id, layout = catalog.tuples(sql, [showing_id])[0]
    return Showing(showing_id, code, shot_id, Layout.from_json(json.loads(layout)))


def find_showing(catalog: Catalog, run_id: int, code: int | None) -> Showing | None:
    """Return the run's showing that has this code."""
    sql = "SELECT id FROM showings WHERE run_id = ? AND code = ?"
    showing_id = catalog.value(sql, [run_id, code])
    return get_showing(catalog, showing_id) if showing_id else None


def add_showing(
    catalog: Catalog, run_id: int, code: int, layout: Layout, shot_id: int | None = None
) -> int:
    sizes = ("shown_width_px", "shown_height_px", "shown_width_mm", "shown_height_mm")
    row = {"run_id": run_id, "code": code, "shot_id": shot_id}
    # A layout that was inferred from a photo has the right proportions, and no true size.
    known = (*layout.shown_px, *layout.shown_mm) if layout.screen_width_mm else (None,) * 4
    row_sizes = dict(zip(sizes, known, strict=True))
    return catalog.insert("showings", {**row, **row_sizes, "layout": json.dumps(layout.to_json())})
