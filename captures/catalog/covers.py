"""Covers in the catalog. Each is kept as its original bytes."""

import hashlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from captures.catalog.database import Catalog
from captures.fingerprint import fingerprint, same_picture
from captures.photo import read_cover


def add_cover(catalog: Catalog, data: bytes, name: str) -> int:
    """Keep a cover unless it is there already, and return its id. `name` may be a path."""
    find = "SELECT id FROM covers WHERE sha256 = ?", [hashlib.sha256(data).hexdigest()]
    if known := catalog.value(*find):
        catalog.keep(data, "covers", name)  # mends a damaged copy
        return int(known)
    pixels = read_cover(data, name)
    print_ = fingerprint(pixels)
    with catalog.transaction():
        if known := catalog.value(*find):
            return int(known)
        cover_id = int(catalog.value("SELECT coalesce(max(id), 0) + 1 FROM covers"))
        return catalog.insert(
            "covers",
            {
                "id": cover_id,
                "sha256": catalog.keep(data, "covers", name),
                "name": printable(Path(name).name),
                "width_px": pixels.shape[1],
                "height_px": pixels.shape[0],
                "fingerprint": print_,
                "picture_id": _known_picture(catalog, print_) or cover_id,
            },
        )


def printable(name: str) -> str:
    """A file name as text that SQLite takes, even if its bytes are not UTF-8."""
    return name.encode("utf-8", "replace").decode("utf-8")


def _known_picture(catalog: Catalog, print_: str) -> int | None:
    others = catalog.rows("SELECT fingerprint, picture_id FROM covers")
    if not others:
        return None
    hits = np.flatnonzero(same_picture(print_, [other[0] for other in others]))
    return int(others[hits[0]][1]) if len(hits) else None


def cover_pixels(catalog: Catalog, cover_id: int) -> NDArray[np.uint8]:
    sha256, name = catalog.rows("SELECT sha256, name FROM covers WHERE id = ?", [cover_id])[0]
    return read_cover(catalog.read(sha256), name)
