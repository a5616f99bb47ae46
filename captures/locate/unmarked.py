"""Locating the picture in a photo that has neither markers nor given corners."""

from captures.errors import CapturesError
from captures.locate.search import Rejected, broken_files, refuse_mirrored
from captures.outline.detect import detect_outline
from captures.photo.reader import PhotoReader
from captures.reasons import Reason
from captures.rectify.warp import Located, rectify


def locate_unmarked(data: bytes, name: str) -> Located:
    """Uses the photo alone. The picture is taken to be upright in it."""
    with broken_files():
        file = PhotoReader(data, name)
        pixels = file.read().pixels
    # A mirrored frame has a clear outline too, and would decode as noise.
    refuse_mirrored(file)
    corners = detect_outline(pixels)
    try:
        if corners is not None:
            return rectify(data, corners, name=name)
    except CapturesError:
        pass  # an outline that lies mostly outside the photo is none
    raise Rejected(
        Reason.NOTHING_FOUND,
        f"{name} shows no clear outline of a picture. Give its corners, or `whole` if it is "
        "already cropped.",
    )
