"""The photos: read, locate, rectify, store and catalog."""

from captures.catalog import Catalog
from captures.errors import CapturesError
from captures.photo import Photo, read_photo

__all__ = ["CapturesError", "Catalog", "Photo", "read_photo"]
