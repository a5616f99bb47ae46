"""Locates the picture in a photo that has neither markers nor given corners."""

from contextlib import suppress

from captures.errors import CapturesError
from captures.locate.rejections import Rejected, reject_unreadable
from captures.locate.search import refuse_mirrored
from captures.outline import detect_outline
from captures.photo import PhotoReader
from captures.reasons import Reason
from captures.rectify import Located, rectify


def locate_unmarked(data: bytes, name: str) -> Located:
    """Detect the picture's outline and rectify it. The picture is assumed to be upright."""
    with reject_unreadable():
        reader = PhotoReader(data, name)
        pixels = reader.read().pixels
    # A mirrored frame has a clear outline too, and would decode as noise.
    refuse_mirrored(reader)
    if corners := detect_outline(pixels):
        with suppress(CapturesError):  # The outline lies too far outside the photo.
            return rectify(data, corners, name=name)
    raise Rejected(
        Reason.NOTHING_FOUND,
        f"{name} shows no clear outline of a picture. Give its corners, or `whole` if it is "
        "already cropped.",
    )
