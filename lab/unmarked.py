"""Locating the picture in a photo that has neither markers nor given corners."""

from captures.errors import CapturesError
from captures.locate import Located, Rejected
from captures.outline import detect_outline
from captures.photo import MissingDecoder, read_photo
from captures.rectify import rectify


def locate_unmarked(data: bytes, name: str) -> Located:
    """Uses the photo alone. The picture is taken to be upright in it."""
    try:
        pixels = read_photo(data, name=name).pixels
    except MissingDecoder:
        raise
    except CapturesError as error:
        raise Rejected("broken file", str(error)) from error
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
