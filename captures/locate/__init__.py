"""Finding the picture in a photo, and the pose that it was taken from."""

from captures.locate.known_layout import locate
from captures.locate.pose_check import (
    GROSS_DEG,
    GROSS_PERCENT,
    PartialPose,
    Sighting,
    Tolerance,
    are_far,
    contradictions,
)
from captures.locate.search import Rejected, refuse_mirrored
from captures.locate.unknown_layout import locate_any
from captures.locate.unmarked import locate_unmarked
from captures.reasons import Reason
from captures.rectify import Located

__all__ = ["Located", "Reason", "Rejected", "locate"]
