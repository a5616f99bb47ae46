"""Covers in the catalog. Each is kept as its original bytes."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from captures.catalog.database import Catalog
from captures.catalog.runs import Run
from captures.file_names import printable
from captures.fingerprint import fingerprint, same_picture
from captures.photo.crops import crop_source
from captures.photo.reader import read_cover


class Cover(NamedTuple):
    id: int
    sha256: str
    name: str
    width_px: int
    height_px: int
    fingerprint: str
    """For a crop, that of its source."""
    picture_id: int
    """Shared by covers that look alike, and by their crops."""


def get_cover(catalog: Catalog, cover_id: int) -> Cover:
    return Cover(**catalog.rows("SELECT * FROM covers WHERE id = ?", [cover_id])[0])


def list_covers(catalog: Catalog, run: Run | None = None) -> list[Cover]:
    """Return the lab's covers, or only those of one run."""
    where = "WHERE id IN (SELECT cover_id FROM shots WHERE run_id = ?)" if run else ""
    rows = catalog.rows(f"SELECT * FROM covers {where} ORDER BY id", [run.id] if run else [])
    return [Cover(**row) for row in rows]


def add_cover(catalog: Catalog, data: bytes, name: str, label: str | None = None) -> int:
    """Keep a cover unless it is there already, and return its id. `name` may be a path.

    A new cover is listed under `label`, or else under its file name.
    """
    find = "SELECT id FROM covers WHERE sha256 = ?", [hashlib.sha256(data).hexdigest()]
    if known := catalog.value(*find):
        catalog.keep(data, "covers", name)  # repairs a damaged copy
        return int(known)
    pixels = read_cover(data, name)
    source = crop_source(data)
    fingerprint_text = source.fingerprint if source else fingerprint(pixels)
    with catalog.transaction():
        if known := catalog.value(*find):
            return int(known)
        cover_id = int(catalog.value("SELECT coalesce(max(id), 0) + 1 FROM covers"))
        return catalog.insert(
            "covers",
            {
                "id": cover_id,
                "sha256": catalog.keep(data, "covers", name),
                "name": printable(label or Path(name).name),
                "width_px": pixels.shape[1],
                "height_px": pixels.shape[0],
                "fingerprint": fingerprint_text,
                "picture_id": _picture_id_of_look_alike(catalog, fingerprint_text) or cover_id,
            },
        )


def _picture_id_of_look_alike(catalog: Catalog, fingerprint_text: str) -> int | None:
    # Crops repeat their source's fingerprint, so that there may be few among many covers.
    others = catalog.rows(
        "SELECT fingerprint, picture_id, min(id) AS first FROM covers "
        "GROUP BY fingerprint ORDER BY first"
    )
    if not others:
        return None
    hits = np.flatnonzero(same_picture(fingerprint_text, [other[0] for other in others]))
    return int(others[hits[0]][1]) if len(hits) else None


def cover_pixels(catalog: Catalog, cover_id: int) -> NDArray[np.uint8]:
    cover = get_cover(catalog, cover_id)
    return read_cover(catalog.read(cover.sha256), cover.name)


def similar_pictures(catalog: Catalog, fingerprints: Sequence[str]) -> set[int]:
    """Return the `picture_id` of each cover that looks like one of the fingerprints."""
    sql = "SELECT DISTINCT fingerprint, picture_id FROM covers"
    covers = catalog.tuples(sql) if fingerprints else []
    distinct = dict.fromkeys(fingerprints)
    listed = list(distinct)
    return {key for own, key in covers if own in distinct or same_picture(own, listed).any()}
