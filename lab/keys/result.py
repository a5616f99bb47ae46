"""What `verify` tells: as data, as lines for a person, and as a saved outline."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np

from captures import store
from captures.corners import Corners
from captures.photo import read_reduced
from lab.errors import LabError
from lab.keys.candidates import LARGEST_PX
from lab.keys.false_accepts import false_accepts
from lab.keys.verify import Attempt
from lab.methods import Method

_OUTLINE_SUFFIXES = (".png", ".jpg", ".jpeg", ".json", ".txt")
_GREEN = (0, 255, 0)
TOO_SIMPLE = "is too blank or simple to bind: unrelated pictures can match its key"
_DETAIL = {
    "agrees": "agrees",
    "differs": "differs: the layout is that of a registered image, but the content is not, or "
    "the photo does not show it clearly",
    "unchecked": "not checked: this key was made without it",
}


def answer(
    attempt: Attempt, method: Method, keys: int, corners: Corners | Literal["whole"] | None
) -> dict[str, Any]:
    """Rates are in percent. Only a match gives away the text, the image's name and its outline."""
    corners_from = "searched" if corners is None else "whole" if corners == "whole" else "given"
    has_detail = attempt.key.detail is not None
    measured = false_accepts(method, searched=corners is None, detail=has_detail)
    match, reading = attempt.match, attempt.reading
    return {
        "match": match,
        "text": reading.text if match else None,
        "image": attempt.key.image if match else None,
        "corners": np.round(attempt.corners, 1).tolist() if match else None,
        "corners_from": corners_from,
        "ber": 100 * reading.ber,
        "ber_exact": reading.exact,
        "threshold": 100 * attempt.threshold,
        "margin": None if attempt.blank else 100 * (attempt.threshold - reading.ber),
        "blank": attempt.blank,
        "weak": attempt.key.weak,
        "detail": _detail(attempt),
        "warnings": _warnings(attempt),
        "keys": keys,
        "false_accepts": measured and asdict(measured),
        "method": method.name,
        "method_hash": method.hash,
        "simulated": method.simulated,
    }


def _detail(attempt: Attempt) -> str | None:
    if attempt.detail is None:
        return "unchecked" if attempt.bits_match else None
    return "agrees" if attempt.detail.agrees else "differs"


def _warnings(attempt: Attempt) -> list[str]:
    warnings = []
    if attempt.match and attempt.key.weak:
        warnings.append(f"{attempt.key.image!r} {TOO_SIMPLE}, so this match proves little.")
    if attempt.unchecked_text:
        warnings.append(
            "This looks like a document. If it is one, this match proves little: its key is an old "
            "one without fine detail, and cannot tell apart pages or slides of one layout. To "
            "upgrade it, run `nimark-lab register IMAGE --key FILE --add` with the original image."
        )
    return warnings


def describe(found: dict[str, Any]) -> list[str]:
    how = "searched" if found["corners_from"] == "searched" else "corners given"
    lines = {}
    if found["match"]:
        no_text = "none" if found["ber_exact"] else "not readable: too many bits are wrong"
        # repr keeps a key's or a text's control characters away from the terminal.
        lines["image"] = repr(found["image"])
        lines["text"] = no_text if found["text"] is None else repr(found["text"])
        lines["corners"] = _as_typed(found["corners"])
    if found["blank"]:
        lines["reason"] = "the picture is blank, and a blank picture never matches"
    else:
        side = "within" if found["margin"] >= 0 else "beyond"
        lines["BER"] = f"{found['ber']:.2f}%" + ("" if found["ber_exact"] else " (estimated)")
        lines["margin"] = (
            f"{abs(found['margin']):.2f} points {side} the threshold of "
            f"{found['threshold']:.2f}% ({how})"
        )
    if found["detail"]:
        lines["fine detail"] = _DETAIL[found["detail"]]
    verdict = "Match" if found["match"] else "No match"
    return [verdict, *_aligned(lines), *describe_grounds(found)]


def describe_briefly(found: dict[str, Any]) -> str:
    """Return one line, for a photo among many."""
    if not found["match"]:
        return "No match (the fine detail differs)" if found["detail"] == "differs" else "No match"
    text = "no text" if found["ber_exact"] else "text not readable"
    text = text if found["text"] is None else f"text {found['text']!r}"
    return f"Match with {found['image']!r}, {text}, BER {found['ber']:.2f}%"


def describe_grounds(found: dict[str, Any]) -> list[str]:
    """Return the lines on the false accepts and the method."""
    method = f"{found['method']} ({found['method_hash'][:12]})"
    method += ", trained on SIMULATED photos" if found["simulated"] else ""
    return _aligned({"false accepts": _false_accepts(found), "method": method})


def _aligned(lines: dict[str, str]) -> list[str]:
    return [f"  {label:14} {value}" for label, value in lines.items()]


def _false_accepts(found: dict[str, Any]) -> str:
    if (measured := found["false_accepts"]) is None:
        return "not measured for these weights"
    each = f"; that is for each key, and this file has {found['keys']:,}" * (found["keys"] > 1)
    documents = measured["documents"]
    return f"\n{'':17}".join(
        [
            f"{measured['accepted']:,} in {measured['wrong_pairs']:,} wrong pairs, the closest at "
            f"{measured['closest_wrong']:.1f}%",
            f"({measured['measured_on']}{each})",
            f"{documents['accepted']:,} in {documents['wrong_pairs']:,} wrong pairs of one layout",
            f"({documents['measured_on']})",
        ]
    )


def _as_typed(corners: Any) -> str:
    return " ".join(f"{number:.1f}" for number in np.ravel(corners))


def check_outline_path(path: Path) -> None:
    if path.suffix.lower() not in _OUTLINE_SUFFIXES:
        raise LabError(f"{path}: end the outline's name in one of {', '.join(_OUTLINE_SUFFIXES)}.")
    if path.exists():
        raise LabError(f"{path} exists, and may be a photo or a key. Remove it or name another.")


def save_outline(path: Path, corners: Corners, data: bytes, name: str) -> None:
    """As numbers, or drawn on the photo with a dot at the picture's top-left corner."""
    if (suffix := path.suffix.lower()) == ".json":
        content = json.dumps({"corners": np.round(corners, 1).tolist()}).encode() + b"\n"
    elif suffix == ".txt":
        content = _as_typed(corners).encode() + b"\n"
    else:
        photo = read_reduced(data, LARGEST_PX, name)
        canvas = cv2.cvtColor(photo.pixels, cv2.COLOR_RGB2BGR)
        points = (np.array(corners) * canvas.shape[1] / photo.size_px[0]).round().astype(np.int32)
        width_px = max(2, max(canvas.shape) // 400)
        cv2.polylines(canvas, [points], True, _GREEN, width_px, cv2.LINE_AA)
        cv2.circle(canvas, points[0].tolist(), 4 * width_px, _GREEN, -1, cv2.LINE_AA)
        content = cv2.imencode(suffix, canvas)[1].tobytes()
    store.write_atomically(path, content)
