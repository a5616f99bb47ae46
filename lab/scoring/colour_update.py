"""Updating old photos: version 1 of the rectifier ignored their colour space."""

import hashlib
import logging
from collections.abc import Sequence
from contextlib import suppress

from captures.catalog import (
    Catalog,
    Run,
    cached,
    get_capture,
    photos_under_version,
    renew_rectification,
)
from captures.errors import CapturesError
from captures.photo import HEADER_BYTES, PhotoReader, may_have_colour_tags, sniff
from lab.formatting import format_names
from lab.prefetch import map_ahead

_log = logging.getLogger(__name__)


def apply_colour_tags(catalog: Catalog, run: Run) -> None:
    """Rectify such photos again, so that no table pools converted and unconverted pixels."""
    photos = photos_under_version(catalog, run, 1)
    candidates = _candidates(catalog, list(photos.values())) if photos else set()

    def convert(capture_id: int) -> str | None:
        with suppress(CapturesError):  # Decoding and `catalog check` name a lost photo.
            if _is_tagged(catalog, photos[capture_id]):
                renew_rectification(catalog, capture_id)
                return get_capture(catalog, capture_id).name
        return None

    chosen = (capture_id for capture_id, sha256 in photos.items() if sha256 in candidates)
    converted = [name for each in map_ahead(convert, chosen) if (name := each.result())]
    if converted:
        _log.warning(
            f"Photos of {run.name} mark a colour space that was ignored when they were stored. "
            f"They are converted to sRGB and decoded again: {format_names(converted)}."
        )


def _candidates(catalog: Catalog, photos: Sequence[str]) -> set[str]:
    """Find the photos that are tagged or unreadable. It opens every file, so it is cached."""

    def is_candidate(sha256: str) -> bool:
        try:
            with catalog.file_path(sha256).open("rb") as file:
                head = file.read(HEADER_BYTES)
            return may_have_colour_tags(head, sniff(head)) and _is_tagged(catalog, sha256)
        except (OSError, CapturesError):
            return True

    def scan() -> dict[str, list[str]]:
        return {"suspects": [sha256 for sha256 in photos if is_candidate(sha256)]}

    digest = hashlib.sha256(" ".join(["colour marks", *photos]).encode()).hexdigest()
    return cached(catalog, digest, scan, lambda found: set(found["suspects"]))


def _is_tagged(catalog: Catalog, sha256: str) -> bool:
    space = PhotoReader(catalog.read(sha256)).tagged_space
    return space is not None and space.profile is not None
