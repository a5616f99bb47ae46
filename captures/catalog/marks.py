"""Marks: marked pictures with their messages.

A picture is stored under the hash of its content. A shot's `marked_by` only says who made it
first, and does not limit which methods may read it.
"""

from typing import NamedTuple

from captures.catalog.database import Catalog
from captures.catalog.methods import StoredMethod, find_method
from captures.catalog.runs import Run

_MAKERS = """
SELECT marked_by FROM shots WHERE run_id = ? AND marked_by IS NOT NULL
GROUP BY marked_by ORDER BY min(id)
"""
_SHOWN = """
SELECT DISTINCT shots.message, cover_id, sha256, psnr_db, ssim, bits FROM shots
LEFT JOIN marks ON method_hash = marked_by AND marks.message = shots.message
WHERE run_id = ? AND marked_by = ?
"""
_ALREADY_READ = """
SELECT marked_by FROM shots
CROSS JOIN captures ON captures.id = shots.capture_id
CROSS JOIN results ON results.rectification_id = captures.rectification_id
    AND method_hash = ? AND results.message = shots.message
WHERE run_id = ? AND marked_by IS NOT NULL LIMIT 1
"""


class Fidelity(NamedTuple):
    """How close a marked picture is to its cover."""

    psnr_db: float | None
    """None if no pixel changed."""
    ssim: float


class StoredMark(NamedTuple):
    sha256: str
    fidelity: Fidelity
    bits: str | None
    """The picture's bits, if they do not follow from its message. Empty if not known yet."""


class ShownMark(NamedTuple):
    message: str
    cover_id: int
    mark: StoredMark | None
    """None if a manifest gave only the message."""


def add_mark(
    catalog: Catalog,
    marked_by: str,
    message: str,
    png: bytes,
    fidelity: Fidelity,
    bits: str | None = None,
) -> None:
    sha256 = catalog.keep(png, "covers", "marked.png")
    row = {"method_hash": marked_by, "message": message, "sha256": sha256, "bits": bits}
    catalog.insert("marks", row | fidelity._asdict(), ignore=True)


def set_mark_bits(catalog: Catalog, marked_by: str, message: str, bits: str | None) -> None:
    sql = "UPDATE marks SET bits = ? WHERE method_hash = ? AND message = ?"
    catalog.execute(sql, [bits, marked_by, message])


def find_mark(catalog: Catalog, marked_by: str | None, message: str) -> StoredMark | None:
    sql = "SELECT sha256, psnr_db, ssim, bits FROM marks WHERE method_hash = ? AND message = ?"
    row = catalog.row(sql, [marked_by, message])
    return StoredMark(row[0], Fidelity(row[1], row[2]), row[3]) if row else None


def mark_makers(catalog: Catalog, run: Run) -> list[StoredMethod]:
    """Return the methods that made the run's marks. Each one's `hash` is a `marked_by`."""
    found = (find_method(catalog, digest) for (digest,) in catalog.tuples(_MAKERS, [run.id]))
    return [method for method in found if method]


def shown_marks(catalog: Catalog, run: Run, marked_by: str) -> list[ShownMark]:
    return [
        ShownMark(message, cover_id, sha256 and StoredMark(sha256, Fidelity(psnr_db, ssim), bits))
        for message, cover_id, sha256, psnr_db, ssim, bits in catalog.tuples(
            _SHOWN, [run.id, marked_by]
        )
    ]


def marks_with_results(catalog: Catalog, run: Run, method_hash: str) -> str | None:
    """Return the `marked_by` of the run's marks that this method has decoded before."""
    marked_by: str | None = catalog.value(_ALREADY_READ, [method_hash, run.id])
    return marked_by
