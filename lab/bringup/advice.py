"""Advice from an aiming shot, in words and drawn on the photo."""

import io
import math
import textwrap
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from captures.locate import Located
from captures.photo import read_photo

_OFF_CENTRE = 0.1
_ROLL_DEG = 3.0
_BLUR_PX = 1.5
_CLIPPED = 0.05  # The target's white cross alone is 1.6%.
_DARK = 50
_SIDE_PX = 1600
_FOUND, _AXIS = (0, 230, 90), (255, 60, 200)


def describe(located: Located) -> str:
    (width, height), quality = located.size_px, located.quality
    scale = f"{quality.camera_px_per_cover_px:.2f} camera px per cover px"
    return f"{width}×{height} px, {scale}, blur {quality.blur_px or 0:.1f} px"


def advise(located: Located) -> list[str]:
    """Return a line for each thing to improve. The limits are rules of thumb."""
    quality, corners = located.quality, np.array(located.corners)
    advice = []
    right, down = corners.mean(axis=0) / located.size_px - 0.5
    turns = [(right, "to the right", "to the left"), (down, "down", "up")]
    if ways := [more if off > 0 else less for off, more, less in turns if abs(off) > _OFF_CENTRE]:
        advice.append(f"The picture is off centre. Turn the camera {' and '.join(ways)}.")
    across, along = corners[1] + corners[2] - corners[0] - corners[3]
    roll_deg = (math.degrees(math.atan2(along, across)) + 45) % 90 - 45
    if abs(roll_deg) > _ROLL_DEG:
        way = "clockwise" if roll_deg > 0 else "anticlockwise"
        advice.append(f"Roll the camera {abs(roll_deg):.0f}° {way}, as seen from behind it.")
    if quality.camera_px_per_cover_px < 1:
        advice.append("The picture spans under 512 pixels. Raise the resolution, or come closer.")
    if (quality.blur_px or 0) > _BLUR_PX:
        advice.append("The photo is soft. Focus on the screen, lock the focus, steady the mount.")
    if quality.clipped_bright > _CLIPPED:
        advice.append("Highlights are clipped. Lower the exposure, or look for glare.")
    if quality.brightness < _DARK:
        advice.append("The photo is dark. Raise the exposure or the display's brightness.")
    return advice


def mark_up(photo: bytes, located: Located | None, lines: Sequence[str]) -> bytes:
    """Return a JPEG of the photo with its centre, the picture's outline, and the lines below it."""
    image = Image.fromarray(read_photo(photo).pixels)
    scale = _SIDE_PX / max(image.size)
    width, height = (max(1, round(side * scale)) for side in image.size)
    wrapped = [part for line in lines for part in textwrap.wrap(line, max(width // 14, 20))]
    canvas = Image.new("RGB", (width, height + 34 * len(wrapped) + 24))
    canvas.paste(image.resize((width, height), Image.Resampling.LANCZOS))
    draw = ImageDraw.Draw(canvas)
    draw.line((width / 2, 0, width / 2, height), _AXIS, 2)
    draw.line((0, height / 2, width, height / 2), _AXIS, 2)
    if located:
        a, b, c, d = ((x * scale, y * scale) for x, y in located.corners)
        draw.line([a, b, c, d, a, c], _FOUND, 3)
        draw.line([b, d], _FOUND, 3)
    font = ImageFont.load_default(26)
    for number, line in enumerate(wrapped):
        draw.text((16, height + 12 + 34 * number), line.replace("×", "x"), (255, 255, 255), font)
    file = io.BytesIO()
    canvas.save(file, "JPEG", quality=90)
    return file.getvalue()
