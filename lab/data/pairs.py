"""Aligned pairs: a shot's rectified photo, and the picture that was shown."""

from collections.abc import Sequence

from captures.catalog import (
    Catalog,
    CurrentCapture,
    Run,
    Selection,
    current_captures,
    rectified_picture,
)
from captures.rectify import square
from lab.data.marks import shown_pixels
from lab.data.selection import select_shots
from rigs.protocols import Pixels


class Pair(CurrentCapture):
    def photo(self, catalog: Catalog) -> Pixels:
        return rectified_picture(catalog, self.rectification_id)

    def shown(self, catalog: Catalog) -> Pixels:
        """Return the cover, or its marked copy, stretched to the photo's 512×512."""
        return square(shown_pixels(catalog, self.shot_id))


def list_pairs(
    catalog: Catalog, runs: Sequence[Run], selection: Selection, *, excluded: bool = False
) -> list[Pair]:
    """List the pairs that count, or only the excluded ones. Each photo is listed once."""
    captures = current_captures(catalog, select_shots(catalog, runs, selection), excluded=excluded)
    return [Pair(**vars(capture)) for capture in captures]
