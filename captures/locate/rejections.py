"""The errors for a photo in which no frame can be located."""

from collections.abc import Iterator
from contextlib import contextmanager

from captures.errors import CapturesError
from captures.photo import MissingDecoder, UnsupportedPhoto
from captures.reasons import Reason


class Rejected(CapturesError):
    """The photo does not show a whole, readable frame. `code` is set if it could be read."""

    def __init__(self, reason: Reason, message: str, code: int | None = None) -> None:
        super().__init__(reason, message, code)
        self.reason, self.code = reason, code

    def __str__(self) -> str:
        return str(self.args[1])


@contextmanager
def reject_unreadable() -> Iterator[None]:
    """Convert the reader's errors to `Rejected`. A missing decoder is no fault of the photo."""
    try:
        yield
    except MissingDecoder:
        raise
    except UnsupportedPhoto as error:
        raise Rejected(Reason.UNSUPPORTED_FILE, str(error)) from error
    except CapturesError as error:
        raise Rejected(Reason.BROKEN_FILE, str(error)) from error


def no_markers(name: str) -> Rejected:
    return Rejected(
        Reason.NOTHING_FOUND,
        f"{name} shows no markers. Check that the display is awake and in view, then focus "
        "and exposure. If the picture fills the photo, step back; if it is tiny, come closer.",
    )


def mirrored(name: str) -> Rejected:
    return Rejected(
        Reason.MIRRORED,
        f"{name} is mirrored: its markers read only when it is flipped. Turn off mirroring in the "
        "camera or its app (front cameras and webcams often mirror), or flip the photo back.",
    )


def cut_off(name: str, what: str, code: int | None) -> Rejected:
    hint = "Aim at the picture's centre, step back, or show it smaller."
    return Rejected(Reason.CUT_OFF, f"{name} lacks {what}. {hint}", code)
