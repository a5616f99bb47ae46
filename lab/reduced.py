"""Reading a photo no larger than it is needed."""

from captures.photo import Photo, PhotoFile


def read_reduced(data: bytes, longest_px: int, name: str) -> Photo:
    """At least that large if the photo is. Only a JPEG is cheaper to decode small."""
    file = PhotoFile(data, name)
    return file.read(max(file.size_px) // longest_px if file.format == "jpeg" else 1)
