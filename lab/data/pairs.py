"""Aligned pairs: a shot's rectified photo, and the picture that was shown."""

from collections.abc import Sequence
from typing import NamedTuple

from captures.catalog import (
    Catalog,
    CurrentCapture,
    Run,
    Selection,
    StoredMark,
    cover_pixels,
    current_captures,
    find_mark,
    find_method,
    rectified_picture,
)
from captures.rectify import square
from lab.data.marks import shown_pixels
from lab.data.selection import select_shots
from lab.methods.messages import bits_as_text, message_bits
from rigs.protocols import Pixels


class Marking(NamedTuple):
    method: str
    bits: str
    """Empty if an older catalog did not record them, until `decode` loads their method."""
    mark: StoredMark | None


class Pair(CurrentCapture):
    def photo(self, catalog: Catalog) -> Pixels:
        return rectified_picture(catalog, self.rectification_id)

    def shown(self, catalog: Catalog) -> Pixels:
        """Return the cover, or its marked copy, stretched to the photo's 512×512."""
        return square(shown_pixels(catalog, self.shot_id))

    def cover(self, catalog: Catalog) -> Pixels:
        return square(cover_pixels(catalog, self.cover_id))

    def marking(self, catalog: Catalog) -> Marking | None:
        """Say which method marked the picture that was shown, and with which bits."""
        if not (maker := find_method(catalog, self.marked_by) if self.marked_by else None):
            return None
        mark = find_mark(catalog, maker.hash, self.message)
        seeded = bits_as_text(message_bits(self.message, maker.message_bits))
        return Marking(maker.name, seeded if not mark or mark.bits is None else mark.bits, mark)


def list_pairs(
    catalog: Catalog, runs: Sequence[Run], selection: Selection, *, excluded: bool = False
) -> list[Pair]:
    """List the pairs that count, or only the excluded ones. Each photo is listed once."""
    captures = current_captures(catalog, select_shots(catalog, runs, selection), excluded=excluded)
    return [Pair(**vars(capture)) for capture in captures]
