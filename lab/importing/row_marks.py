"""Storing the messages and marked pictures that a manifest gives."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence

from captures.catalog import (
    Catalog,
    Cover,
    StoredMethod,
    add_mark,
    add_method,
    cover_pixels,
    find_mark,
)
from captures.errors import CapturesError
from captures.manifest import Row, RowMark
from captures.photo import encode_png, read_cover
from lab.data.marks import UNNAMED_MARKS, fidelity_of
from lab.methods.messages import given_message
from rigs.protocols import Pixels

_NOTES = ("its messages and marked pictures are those that a manifest gave.",)


class GivenMark:
    """A row's mark, read and checked. Nothing is written before `store`."""

    def __init__(self, mark: RowMark, cover: Cover) -> None:
        self._mark, self._cover = mark, cover
        self._name = mark.method or UNNAMED_MARKS
        self._pixels = self._read()
        content = b"" if self._pixels is None else self._pixels.tobytes()
        self.message = given_message(mark.message, cover.sha256, _sha256(content))
        self.marked_by = _sha256(f"manifest {len(mark.message)} {self._name}".encode())

    def store(self, catalog: Catalog) -> None:
        facts = self.marked_by, self._name, len(self._mark.message), None, False, True
        add_method(catalog, StoredMethod(*facts, notes=_NOTES, imported=True))
        if self._pixels is not None and not find_mark(catalog, self.marked_by, self.message):
            fidelity = fidelity_of(cover_pixels(catalog, self._cover.id), self._pixels)
            # A picture that is its own cover was given for lack of one, and has no PSNR.
            if fidelity.psnr_db is not None:
                add_mark(catalog, self.marked_by, self.message, encode_png(self._pixels), fidelity)

    def _read(self) -> Pixels | None:
        if (path := self._mark.marked) is None:
            return None
        pixels, cover = read_cover(path), self._cover
        if pixels.shape[:2] != (cover.height_px, cover.width_px):
            raise CapturesError(
                f"{path} is {pixels.shape[1]}×{pixels.shape[0]}, and its cover {cover.width_px}×"
                f"{cover.height_px}. Give the cover at the size at which it was marked."
            )
        return pixels


def mark_warnings(rows: Sequence[Row]) -> Iterator[str]:
    """Name what would make a method's results misleading."""
    by_method: dict[str, dict[str, set[object]]] = defaultdict(lambda: defaultdict(set))
    for row in rows:
        if row.mark:
            by_method[row.mark.method or UNNAMED_MARKS][row.mark.message].add(row.cover)
    for name, covers_of in by_method.items():
        if len(lengths := sorted(set(map(len, covers_of)))) > 1:
            yield (
                f"The messages of {name} have {lengths[0]} to {lengths[-1]} bits, and a method "
                "reads only those of its own length. Give every bit, leading zeros too."
            )
        if any(len(covers) > 1 for covers in covers_of.values()):
            yield (
                f"Several covers of {name} have the same message, so their wrong pairs will match "
                "and count as false accepts. Give each cover its own random message."
            )


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
