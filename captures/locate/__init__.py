"""Finding the picture in a photo, and the pose that it was taken from."""

from captures.locate.known_layout import locate
from captures.locate.pose_check import (
    DISTANCE_TOLERANCE_PERCENT,
    POSE_TOLERANCE_DEG,
    PoseObservation,
    PoseTolerance,
    find_wrong_poses,
    outside_tolerance,
)
from captures.locate.rejections import Rejected
from captures.locate.search import refuse_mirrored
from captures.locate.unknown_layout import locate_unknown_layout
from captures.locate.unmarked import locate_unmarked
from captures.reasons import Reason
from captures.rectify import Located

__all__ = ["Located", "Reason", "Rejected", "locate"]
