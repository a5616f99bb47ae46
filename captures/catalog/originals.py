"""Finding the copies and crops of one picture. `picture_id` also joins look-alikes."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from captures.catalog.covers import cover_pixels
from captures.catalog.database import AMONG, Catalog
from captures.catalog.results import cached
from captures.copies import find_copies
from captures.errors import CapturesError
from captures.photo.crops import crop_source

# Raise it when `find_copies` changes, so that cached answers are not used.
_VERSION = 1
_ALIKE = f"""
SELECT picture_id, id, sha256 FROM covers
WHERE picture_id IN (SELECT picture_id FROM covers GROUP BY picture_id HAVING count(*) > 1)
    AND +id IN (SELECT cover_id FROM shots WHERE run_id {AMONG})
ORDER BY sha256
"""


def original_ids(catalog: Catalog, run_ids: Sequence[int]) -> dict[int, int]:
    """Return a number for each of the runs' covers that only its true copies and crops share.

    A cover that is not listed has its `picture_id` as that number.
    """
    alike: dict[int, dict[int, str]] = defaultdict(dict)
    for picture_id, cover_id, sha256 in catalog.tuples(_ALIKE, [json.dumps(list(run_ids))]):
        alike[picture_id][cover_id] = sha256
    numbers: dict[int, int] = {}
    for covers in (covers for covers in alike.values() if len(covers) > 1):
        try:
            found = _find_originals(catalog, covers)
        except CapturesError:
            # A damaged cover counts as unique. That can add wrong pairs, but never hides one.
            intact = {key: sha256 for key, sha256 in covers.items() if _opens(catalog, key)}
            found = {key: key for key in covers} | _find_originals(catalog, intact)
        if len(set(found.values())) > 1:
            numbers |= found
    return numbers


def _find_originals(catalog: Catalog, covers: dict[int, str]) -> dict[int, int]:
    """Compare covers, given with their hashes. The answer is cached with the wrong pairs."""
    ids = list(covers)
    digest = hashlib.sha256(f"copies {_VERSION} {list(covers.values())}".encode()).hexdigest()
    return cached(
        catalog,
        digest,
        lambda: {"copies": _find_copies_and_crops(catalog, covers)},
        lambda data: {key: ids[index] for key, index in zip(ids, data["copies"], strict=True)},
    )


def _find_copies_and_crops(catalog: Catalog, covers: dict[int, str]) -> list[int]:
    """Return for each cover the index of the one that stands for its picture."""
    ids, hashes = list(covers), list(covers.values())
    sources = [crop_source(catalog.read(sha256)) for sha256 in hashes]
    whole = [index for index, source in enumerate(sources) if source is None]
    copies = find_copies([partial(cover_pixels, catalog, ids[index]) for index in whole])
    by_hash = {hashes[index]: whole[copy] for index, copy in zip(whole, copies, strict=True)}
    return [
        by_hash.setdefault(source.sha256 if source else hashes[index], index)
        for index, source in enumerate(sources)
    ]


def _opens(catalog: Catalog, cover_id: int) -> bool:
    try:
        cover_pixels(catalog, cover_id)
    except CapturesError:
        return False
    return True
