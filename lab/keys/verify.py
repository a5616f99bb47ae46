"""`verify`: checks a photo, or a folder of them, against a key file."""

import json
import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from captures import store
from captures.corners import Corners, as_corners, check_corners, parse_corners
from captures.errors import CapturesError
from captures.file_names import printable
from captures.photo import read_file, read_reduced
from lab.data.covers import list_pictures
from lab.default_folder import lab_path
from lab.errors import LabError
from lab.keys.candidates import LARGEST_PX, find_candidates
from lab.keys.key_method import method_for
from lab.keys.matching import GivenCorners, best_attempt
from lab.keys.result import FolderVerification, PhotoVerification, Verification, format_corners
from lab.methods import Method
from lab.methods.registry import MethodChoice
from lab.progress import track
from nimark.key_file import Key, read_key_file

_OUTLINE_SUFFIXES = (".png", ".jpg", ".jpeg", ".json", ".txt")
_GREEN = (0, 255, 0)

_log = logging.getLogger(__name__)


def verify(
    photo: str | Path,
    key: str | Path,
    *,
    corners: str | ArrayLike | None = None,
    method: MethodChoice | None = None,
    save_outline: str | Path | None = None,
    lab: str | Path | None = None,
) -> Verification | FolderVerification:
    """Say whether a photo, or any photo of a folder, shows a registered image, and read its text.

    `corners` is "whole", or four (x, y) pairs or their text, clockwise from the picture's top left.
    Without it the photo is searched, which needs a wide key. `save_outline` is written only for a
    match. The result is true if there is a match.
    """
    photo, key, given = Path(photo), Path(key), _parse_corners(corners)
    outline_path = Path(save_outline) if save_outline else None
    if outline_path:
        _check_outline_path(outline_path, photo)
    if photo.is_dir():
        file = read_key_file(key)
        return _verify_folder(photo, file.keys, method_for(file, key, method, lab_path(lab)), given)

    data, file = read_file(photo), read_key_file(key)
    # The candidates need no torch, so they are found while it is imported.
    with ThreadPoolExecutor(1) as thread:
        pending = None if given else thread.submit(find_candidates, data, str(photo))
        loaded = method_for(file, key, method, lab_path(lab))
    candidates = pending.result() if pending else None
    attempt = best_attempt(data, str(photo), file.keys, loaded, given, candidates)
    if outline_path and attempt.match:
        store.write_atomically(outline_path, _outline_file(outline_path, attempt.corners, data))
    result = Verification.from_attempt(attempt, loaded, len(file.keys), given)
    for warning in result.warnings:
        _log.warning(warning)
    return result


def _verify_folder(
    folder: Path, keys: list[Key], method: Method, corners: GivenCorners | None
) -> FolderVerification:
    if not (paths := list_pictures(folder)):
        raise LabError(f"{folder} holds no photo. Name a photo, or a folder of them.")
    photos, problems = [], []
    for path in track("Verifying", paths):
        try:
            attempt = best_attempt(read_file(path), str(path), keys, method, corners)
        except CapturesError as error:
            problems.append(str(error))
        else:
            result = Verification.from_attempt(attempt, method, len(keys), corners)
            name = printable(path.relative_to(folder).as_posix())
            photos.append(PhotoVerification(photo=name, **vars(result)))
    for each in photos:
        for warning in each.warnings:
            _log.warning("%s: %s", each.photo, warning)
    for problem in problems:
        _log.error(problem)
    return FolderVerification(any(photos), photos, problems)


def _parse_corners(corners: str | ArrayLike | None) -> GivenCorners | None:
    if corners is None:
        return None
    if isinstance(corners, str):
        return parse_corners(corners)
    try:
        points = as_corners(corners)
    except (TypeError, ValueError) as error:
        raise LabError(f'corners = {corners!r:.120}. Give four (x, y) pairs or "whole".') from error
    check_corners(points)
    return points


def _check_outline_path(path: Path, photo: Path) -> None:
    if photo.is_dir():
        raise LabError("--save-outline takes one photo. For a folder, --json has the corners.")
    if path.suffix.lower() not in _OUTLINE_SUFFIXES:
        raise LabError(f"{path}: end the outline's name in one of {', '.join(_OUTLINE_SUFFIXES)}.")
    if path.exists():
        raise LabError(f"{path} exists, and may be a photo or a key. Remove it or name another.")


def _outline_file(path: Path, corners: Corners, data: bytes) -> bytes:
    """Encode the corners as numbers, or draw them on the photo with a dot at the first."""
    if (suffix := path.suffix.lower()) == ".json":
        return json.dumps({"corners": np.round(corners, 1).tolist()}).encode() + b"\n"
    if suffix == ".txt":
        return format_corners(corners).encode() + b"\n"
    photo = read_reduced(data, LARGEST_PX, "the photo")
    canvas = cv2.cvtColor(photo.pixels, cv2.COLOR_RGB2BGR)
    points = (np.array(corners) * canvas.shape[1] / photo.size_px[0]).round().astype(np.int32)
    width_px = max(2, max(canvas.shape) // 400)
    cv2.polylines(canvas, [points], True, _GREEN, width_px, cv2.LINE_AA)
    cv2.circle(canvas, points[0].tolist(), 4 * width_px, _GREEN, -1, cv2.LINE_AA)
    return cv2.imencode(suffix, canvas)[1].tobytes()
