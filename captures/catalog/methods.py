"""The methods that have results, and the marked pictures of those that embed into pixels."""

from typing import NamedTuple

from captures.catalog.database import Catalog
from captures.catalog.runs import Run


class StoredMethod(NamedTuple):
    hash: str
    name: str
    message_bits: int
    threshold: float | None
    simulated: bool
    embeds: bool


class Fidelity(NamedTuple):
    """How close a marked picture is to its cover."""

    psnr_db: float | None
    """None if no pixel changed."""
    ssim: float


def add_method(catalog: Catalog, method: StoredMethod) -> None:
    """Store a method unless it is there already."""
    # Reading first avoids the write lock, which a sweep may hold.
    if not catalog.value("SELECT 1 FROM methods WHERE hash = ?", [method.hash]):
        catalog.insert("methods", method._asdict(), ignore=True)


def add_mark(
    catalog: Catalog, marked_by: str | None, message: str, png: bytes, fidelity: Fidelity
) -> None:
    sha256 = catalog.keep(png, "covers", "marked.png")
    row = {"method_hash": marked_by, "message": message, "sha256": sha256}
    catalog.insert("marks", row | fidelity._asdict(), ignore=True)


def find_mark(catalog: Catalog, marked_by: str | None, message: str) -> str | None:
    """Return the hash of a marked picture's file."""
    sql = "SELECT sha256 FROM marks WHERE method_hash = ? AND message = ?"
    sha256: str | None = catalog.value(sql, [marked_by, message])
    return sha256


def mark_fidelities(catalog: Catalog, marked_by: str) -> dict[str, Fidelity]:
    """Return the fidelity of each of a method's marked pictures, by message."""
    sql = "SELECT message, psnr_db, ssim FROM marks WHERE method_hash = ?"
    return {message: Fidelity(*rest) for message, *rest in catalog.tuples(sql, [marked_by])}


def has_marked_shots(catalog: Catalog, run: Run, marked_by: str) -> bool:
    sql = "SELECT 1 FROM shots WHERE run_id = ? AND marked_by = ?"
    return bool(catalog.value(sql, [run.id, marked_by]))
