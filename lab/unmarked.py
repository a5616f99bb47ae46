"""Locating the picture in a photo that has neither markers nor given corners."""

from captures.errors import CapturesError
from captures.locate import Located, Rejected
from captures.locate_search import broken_files, refuse_mirrored
from captures.outline import detect_outline
from captures.photo import PhotoFile
from captures.rectify import rectify


def locate_unmarked(data: bytes, name: str) -> Located:
    """Uses the photo alone. The picture is taken to be upright in it."""
    with broken_files():
        file = PhotoFile(data, name)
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
        "nothing found",
        f"{name} shows no clear outline of a picture. Give its corners, or `whole` if it is "
        "already cropped.",
    )
