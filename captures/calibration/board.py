"""Finds a camera's intrinsics from photos of a ChArUco board on the display."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from captures.arrays import Pixels, Points, sample
from captures.calibration.intrinsics import Intrinsics
from captures.errors import CapturesError
from captures.photo import PhotoReader, ScaledPhoto

MIN_VIEWS = 4

_ROWS = 6
_MAX_COLUMNS = 14
_LIGHT = 200
_MIN_CORNERS = 12
_MIN_ANGLE_DEG = 20
_MAX_FOCAL_ERROR = 0.005
_MAX_RMS_SHARE = 0.001  # of the photo's diagonal
# Not the frame's dictionary, so that a board and a frame are never confused.
_DICTIONARY = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_5X5_50)
_MORE_VIEWS = "Photograph the board from near, 20 to 40° from the left, right, above and below."


@dataclass(frozen=True)
class Board:
    squares: tuple[int, int]
    square_mm: float


@dataclass(frozen=True, eq=False)
class View:
    """The board's inner corners that one photo shows."""

    size_px: tuple[int, int]
    board_mm: Points
    photo_px: Points


def render_board(screen_px: tuple[int, int], screen_width_mm: float) -> tuple[Pixels, Board]:
    """Return the screen's RGB pixels, and the description of the board for `find_board`."""
    square_px = int(min(screen_px) / (_ROWS + 0.5))
    if square_px < 18 or not 0 < screen_width_mm < math.inf:
        raise CapturesError(
            f"A screen of {screen_px[0]}×{screen_px[1]} pixels and {screen_width_mm:g} mm is too "
            "small for the calibration board. Use a larger display."
        )
    columns, rows = (min(int(side / square_px - 0.49), _MAX_COLUMNS) for side in screen_px)
    board = Board((columns, rows), square_px * screen_width_mm / screen_px[0])
    width, height = columns * square_px, rows * square_px
    left, top = (screen_px[0] - width) // 2, (screen_px[1] - height) // 2
    screen = np.full((screen_px[1], screen_px[0], 3), _LIGHT, np.uint8)
    pattern = _charuco(board).generateImage((width, height))
    screen[top : top + height, left : left + width][pattern < 128] = 0
    return screen, board


def _charuco(board: Board) -> cv2.aruco.CharucoBoard:
    return cv2.aruco.CharucoBoard(board.squares, 1.0, 0.7, _DICTIONARY)


def find_board(data: bytes, board: Board, *, name: str = "") -> View | None:
    """Find the board's corners in a photo. Return None if too few of them are visible."""
    reader = PhotoReader(data, name)
    # Beyond about 2,000 pixels the screen's own pixel grid only disturbs the corners.
    photo = ScaledPhoto(reader, max(reader.size_px) // 1600)
    pattern = _charuco(board)
    detector = cv2.aruco.CharucoDetector(pattern)
    tries = [detector.detectBoard(cv2.GaussianBlur(photo.grey, (0, 0), s))[:2] for s in (0.5, 1.2)]
    rough, ids = max(tries, key=lambda found: 0 if found[1] is None else len(found[1]))
    if ids is None or len(ids) < _MIN_CORNERS or pattern.checkCharucoCornersCollinear(ids):
        return None
    squares = np.asarray(pattern.getChessboardCorners(), float)[ids.ravel().astype(int), :2]
    corners = _refine_corners(photo, squares, rough.reshape(-1, 2).astype(float))
    return View(reader.size_px, squares * board.square_mm, photo.from_index(corners))


def _refine_corners(photo: ScaledPhoto, squares: Points, rough: Points) -> Points:
    """Move each corner to the point about which its surroundings are symmetric.

    Unlike a search for gradients, that is not biased by blur, bloom or a steep view.
    """
    homography, _ = cv2.findHomography(squares, rough)
    steps = np.linspace(-0.13, 0.13, 14)  # The markers begin 0.15 of a square from a corner.
    patch = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    around = cv2.perspectiveTransform(squares[:, None] + patch, homography)
    offsets = (around - around[:, ::-1]) / 2
    smooth = cv2.GaussianBlur(photo.grey.astype(np.float32), (0, 0), 1.0)

    def asymmetry(corners: Points) -> Points:
        points = (corners[:, None] + offsets).astype(np.float32)
        levels = sample(smooth, points[..., 0], points[..., 1])
        return np.asarray(levels - levels[:, ::-1], float)

    corners = rough
    for _ in range(4):
        slopes = [asymmetry(corners + step) - asymmetry(corners - step) for step in np.eye(2) / 2]
        move = np.linalg.pinv(np.stack(slopes, axis=-1)) @ asymmetry(corners)[..., None]
        corners = corners - np.clip(move[..., 0], -1, 1)
    return corners


def fit_intrinsics(views: Sequence[View]) -> Intrinsics:
    """Fit a lens to the views. An uncertain focal length is refused: it would bias every pose."""
    if len(views) < MIN_VIEWS:
        raise CapturesError(
            f"Calibration needs {MIN_VIEWS} photos that show the board, and has {len(views)}. "
            + _MORE_VIEWS
        )
    sizes = sorted({view.size_px for view in views})
    if len(sizes) > 1:
        raise CapturesError(
            f"The calibration photos differ in size ({', '.join(f'{w}×{h}' for w, h in sizes)}). "
            "Take them all at one resolution, with the camera the same way up."
        )
    too_similar = CapturesError(f"The calibration photos are too much alike. {_MORE_VIEWS}")
    try:
        rms_px, matrix, distortion, rotations, _, deviations, _, _ = cv2.calibrateCameraExtended(
            [np.pad(view.board_mm, ((0, 0), (0, 1))).astype(np.float32) for view in views],
            [(view.photo_px - 0.5).astype(np.float32) for view in views],
            sizes[0],
            np.array(Intrinsics.ideal(sizes[0], max(sizes[0])).matrix, float),
            np.zeros(5),
            # A board fills too little of the photo to fix more than two terms of distortion.
            flags=cv2.CALIB_USE_INTRINSIC_GUESS | cv2.CALIB_FIX_ASPECT_RATIO
            | cv2.CALIB_ZERO_TANGENT_DIST | cv2.CALIB_FIX_K3,
        )  # fmt: skip
    except cv2.error as error:
        raise too_similar from error
    if rms_px > _MAX_RMS_SHARE * math.hypot(*sizes[0]):
        raise CapturesError(
            f"The calibration photos fit no single lens ({rms_px:.1f} px off). Use a flat screen "
            "and one camera, fix its focus and zoom, and turn stabilisation off."
        )
    normals = np.array([cv2.Rodrigues(rotation)[0][:, 2] for rotation in rotations])
    varied = (normals @ normals.T).min() < math.cos(math.radians(_MIN_ANGLE_DEG))
    if not (varied and deviations.ravel()[:2].max() < _MAX_FOCAL_ERROR * matrix[0, 0]):
        raise too_similar
    rows = tuple(tuple(row) for row in matrix.tolist())
    return Intrinsics(sizes[0], rows, tuple(distortion.ravel()[:5].tolist()), float(rms_px))
