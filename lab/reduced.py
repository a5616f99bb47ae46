"""Reading a photo no larger than it is needed."""

from captures.photo import Photo, PhotoFile, read_photo, sniff


def read_reduced(data: bytes, longest_px: int, name: str) -> Photo:
    """At least that large if the photo is. Only a JPEG is cheaper to decode small."""
    reduce = max(PhotoFile(data, name).size_px) // longest_px if sniff(data) == "jpeg" else 1
    return read_photo(data, name=name, reduce=reduce)
