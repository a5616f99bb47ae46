"""12 MP JPEGs of a frame: the virtual phone's photo, enlarged and with new sensor noise."""

import functools

import cv2
import numpy as np

from rigs.pose import Pose
from rigs.protocols import Pixels
from rigs.virtual.optics import photograph

SIZE_PX = 4032, 3024


@functools.cache
def _noise() -> Pixels:
    return np.random.default_rng(0).integers(0, 7, (*SIZE_PX[::-1], 1), np.uint8).repeat(3, 2)


def large_photo(frame: Pixels, pose: Pose) -> bytes:
    small = cv2.imdecode(np.frombuffer(photograph(frame, "ips", "phone", pose), np.uint8), 1)
    large = cv2.add(cv2.resize(small, SIZE_PX), _noise())
    return cv2.imencode(".jpg", large, [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()
