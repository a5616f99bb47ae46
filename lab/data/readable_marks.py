"""Which of a run's marks a method reads: those that it would show itself, whoever made them."""

from collections.abc import Sequence

import numpy as np

from captures.catalog import (
    Catalog,
    Run,
    ShownMark,
    StoredMethod,
    cover_pixels,
    find_mark,
    get_cover,
    mark_makers,
    marks_with_results,
    shown_marks,
)
from lab.data.marks import UNNAMED_MARKS, marked_picture, marked_pixels
from lab.errors import LabError
from lab.formatting import format_names
from lab.methods import EmbeddingMethod, Method
from lab.methods.protocol import ExternalMethod, marked_by
from lab.methods.recorded import is_named
from lab.methods.variants import StatedReader


def readable_marks(catalog: Catalog, run: Run, method: Method) -> str | None:
    """Return `marked_by` of the shots that a method decodes. None means the plain covers.

    If the run has no marks for an embedding method, this is a hash that none of its shots has.
    """
    if (own := marked_by(method)) is None:
        return None
    makers = mark_makers(catalog, run)
    if any(maker.hash == own for maker in makers):
        return own
    if isinstance(method, StatedReader):
        return _stated(catalog, run, method, makers) or own
    return (
        marks_with_results(catalog, run, method.hash)
        or same_marks(catalog, run, method, makers)
        or _given_for(method, makers)
        or own
    )


def same_marks(
    catalog: Catalog, run: Run, method: Method, makers: Sequence[StoredMethod]
) -> str | None:
    """Return the first of the makers whose every marked picture this method would make too."""
    if isinstance(method, ExternalMethod) or not isinstance(method, EmbeddingMethod):
        return None
    for maker in (maker for maker in makers if maker.message_bits == method.message_bits):
        if all(_would_show(catalog, method, one) for one in shown_marks(catalog, run, maker.hash)):
            return maker.hash
    return None


def _would_show(catalog: Catalog, method: EmbeddingMethod, shown: ShownMark) -> bool:
    if shown.mark is None or shown.mark.bits is not None:
        return False
    if own := find_mark(catalog, marked_by(method), shown.message):
        pixels = marked_pixels(catalog, own)
    else:
        cover, name = cover_pixels(catalog, shown.cover_id), get_cover(catalog, shown.cover_id).name
        pixels = marked_picture(method, cover, name, shown.message)
    return np.array_equal(pixels, marked_pixels(catalog, shown.mark))


def _given_for(method: Method, makers: Sequence[StoredMethod]) -> str | None:
    """Choose the marks for which a manifest names this method or its base, or else names none."""
    given = {m.name: m.hash for m in makers if m.imported and m.message_bits == method.message_bits}
    names = method.name, *getattr(method, "earlier_names", ()), UNNAMED_MARKS
    return next((given[name] for name in names if name in given), None)


def _stated(
    catalog: Catalog, run: Run, method: StatedReader, makers: Sequence[StoredMethod]
) -> str | None:
    named = [maker for maker in makers if is_named(maker, method.maker)]
    fitting = [maker for maker in named if maker.message_bits == method.message_bits]
    if not named:
        return None
    if not fitting:
        raise LabError(
            f"{method.base.name!r} reads {method.message_bits} bits, and the marks of "
            f"{named[0].name!r} in {run.name} have {named[0].message_bits}. Name other marks."
        )
    if len(fitting) > 1:
        raise LabError(
            f"{run.name} has marks of several methods named {method.maker!r}. Give one's hash "
            f"after @marks=: {format_names([maker.hash for maker in fitting])}."
        )
    (maker,) = fitting
    if any(one.mark and one.mark.bits is not None for one in shown_marks(catalog, run, maker.hash)):
        raise LabError(
            f"{maker.name!r} is a folder, which has its own messages. Write the decoder's bits to "
            "its decoded.csv, or export the run and import it."
        )
    return maker.hash


def why_no_marks(catalog: Catalog, runs: Sequence[Run], method: Method) -> str:
    """Explain what to do about runs in which a method has nothing to read."""
    makers = [maker for run in runs for maker in mark_makers(catalog, run)]
    if marked_by(method) is None:
        return "Every photo there shows a marked picture. Name an embedding method with --method."
    if not makers:
        return (
            "A method that embeds into pixels must be in the plan's `methods`, or a manifest must "
            "give each photo's `message`. `run --extend` adds a method's shots to a sweep."
        )
    listed = dict.fromkeys(f"{maker.name} ({maker.message_bits} bits)" for maker in makers)
    there = f"The marks there are those of {format_names(list(listed))}."
    fitting = [maker for maker in makers if maker.message_bits == method.message_bits]
    if isinstance(method, StatedReader):
        return f"{there} Give one of these names after @marks=."
    if not fitting:
        return f"{there} This method has {method.message_bits} bits, so it needs its own photos."
    return (
        f"{there} This method would show other pictures. If its decoder reads those anyway, add "
        f"@marks={fitting[0].name} to its name."
    )
