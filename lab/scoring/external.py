"""Handing a run's photos to a method that runs elsewhere, and gives its bits back later."""

from collections.abc import Callable, Sequence

from captures.catalog import Run, ShownMark, UndecodedShot
from lab.errors import LabError
from lab.methods.folder import DECODED
from lab.methods.protocol import ExternalMethod, Pictures
from lab.prefetch import read_ahead


def check_folder(run: Run, method: ExternalMethod, shown: Sequence[ShownMark]) -> None:
    """Refuse a folder whose marks have changed."""
    if not shown and str(method.folder.resolve()) in run.plan.get("methods", ()):
        raise LabError(
            f"the marked pictures or messages in {method.folder} are no longer those that the run "
            f"{run.name!r} showed. Put the earlier ones back, or start a new run."
        )


def export_photos(
    method: ExternalMethod,
    photo_of: Callable[[UndecodedShot], Pictures | str],
    shots: Sequence[UndecodedShot],
    *,
    unmarked: bool,
) -> list[UndecodedShot]:
    """Export the photos. Return the shots whose bits are back, or whose photo does not open."""
    return [
        shot
        for (shot,), photo in read_ahead(lambda one: photo_of(one[0]), shots, 1)
        if isinstance(photo, str) or method.export(photo, unmarked=unmarked)
    ]


def waiting_line(run: Run, method: ExternalMethod, count: int, channel: str) -> str:
    after = f" --after {channel}" if channel else ""
    return (
        f"{count} photos of {run.name} have no bits from {method.name} yet. "
        f"Decode {method.folder / 'photos'} into {method.folder / DECODED} (columns photo,bits), "
        f"then run `nimark-lab decode{after}`. Bits for the photos in unmarked/ add wrong pairs."
    )
