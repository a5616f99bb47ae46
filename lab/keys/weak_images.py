"""Detects pictures that are too blank or simple for a key, from the detail that a model sees."""

import cv2
import numpy as np
from numpy.typing import NDArray

from captures.photo import Pixels

TOO_SIMPLE = "is too blank or simple: unrelated pictures can match its key"

_SIDE_PX = 64
# In grey levels, RMS. The least among the 500 covers of coco/val is 2.2.
_BLANK = 0.5
_FAINT = 1.0
# A horizon or one shape on a plain ground fails one of these, as do 2% of coco/val.
_MIN_RANK = 5
_MIN_SPREAD = 0.26


def is_blank(picture: Pixels) -> bool:
    return bool(_detail(picture).std() < _BLANK)


def is_weak(picture: Pixels) -> bool:
    """Say whether a picture is blank, or so simple that unrelated things look the same."""
    detail = _detail(picture)
    if detail.std() < _FAINT:
        return True
    return bool(
        _effective_count(np.linalg.svd(detail, compute_uv=False)) < _MIN_RANK
        or _effective_count(np.abs(detail)) < _MIN_SPREAD * detail.size
    )


def _effective_count(sizes: NDArray[np.floating]) -> float:
    """Return the participation ratio, which is n if n sizes are equal and the others zero."""
    return float(sizes.sum() ** 2 / np.square(sizes).sum())


def _detail(picture: Pixels) -> NDArray[np.float32]:
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32)
    small = cv2.resize(grey, (_SIDE_PX, _SIDE_PX), interpolation=cv2.INTER_AREA)
    fine = cv2.GaussianBlur(small, (0, 0), 0.9, borderType=cv2.BORDER_REPLICATE)
    coarse = cv2.GaussianBlur(fine, (0, 0), 2, borderType=cv2.BORDER_REPLICATE)
    return np.asarray(fine, np.float32) - np.asarray(coarse, np.float32)
