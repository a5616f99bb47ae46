"""Generated pages, slides, spreadsheets and source code, and simulated photos of them.

Documents of one kind and layout share everything but their words or numbers.
"""

import functools
import random
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from rigs.pose import Pose
from rigs.virtual.covers import builtin_cover
from rigs.virtual.models import DISPLAYS
from rigs.virtual.optics import photograph, project

_FONTS = Path(matplotlib.get_data_path(), "fonts", "ttf")
_TEXT_FONTS = ("DejaVuSans", "DejaVuSerif", "STIXGeneral")
_LETTERS = "eeeeetttaaaooiinnsshhrrdlcumwfgypbvk"


@functools.cache
def _font(name, size_px):
    return ImageFont.truetype(_FONTS / f"{name}.ttf", size_px, layout_engine=ImageFont.Layout.BASIC)


def _word(rng, length=None):
    return "".join(rng.choices(_LETTERS, k=length or rng.randint(2, 9)))


def _line(rng, font, width_px):
    words, space_px = [], font.getlength(" ")
    while (width_px := width_px - font.getlength(word := _word(rng)) - space_px) > 0 or not words:
        words.append(word)
    return " ".join(words).capitalize()


def page(style, line_rng):
    width, height = style.choice([(794, 1123), (850, 1100), (1240, 1754), (1024, 1024)])
    name, size = style.choice(_TEXT_FONTS), round(height / style.uniform(45, 80))
    image = Image.new("RGB", (width, height), style.choice(["white", "white", "#f6f1e4"]))
    draw, font, margin = ImageDraw.Draw(image), _font(name, size), width // 10
    top = margin
    if style.random() < 0.6:  # a letterhead
        image.paste(Image.fromarray(builtin_cover(style.randrange(99), 5 * size)), (margin, top))
        head = _font(name, 2 * size)
        draw.text((margin + 6 * size, top), _line(style, head, width // 2), "navy", head)
        top += 7 * size
    columns = style.choice([1, 1, 2])
    column_px = (width - 2 * margin) // columns
    for column in range(columns):
        for y in range(top, height - margin, round(size * 1.45)):
            if style.random() > 0.12:
                text = _line(line_rng(), font, column_px - size)
                draw.text((margin + column * column_px, y), text, "#111111", font)
    return image


def slide(style, line_rng):
    width, height = style.choice([(1280, 720), (1920, 1080), (1024, 768)])
    ground, ink = style.choice([("white", "#202020"), ("#10284a", "white"), (None, "white")])
    image = Image.new("RGB", (width, height), ground or "black")
    if ground is None:
        image = Image.fromarray(builtin_cover(style.randrange(99))).resize((width, height))
    else:
        picture = Image.fromarray(builtin_cover(style.randrange(99), height // style.randint(2, 6)))
        image.paste(picture, (width - picture.width - 30, height // 3))
    draw, name = ImageDraw.Draw(image), style.choice(_TEXT_FONTS)
    draw.rectangle((0, 0.92 * height, width, height), "#b03030")
    small, body, title = (_font(name, height // share) for share in (40, style.randint(20, 30), 13))
    draw.text((30, 0.94 * height), _line(style, small, width // 2), "white", small)
    outline = {"stroke_width": style.choice([0, 2]), "stroke_fill": "black"} if not ground else {}
    heading = _line(line_rng(), title, 0.6 * width)
    draw.text((width // 14, height // 10), heading, ink, title, **outline)
    for row in range(style.choice([0, 1, 3, 5])):
        xy = width // 11, height // 3 + row * height // 10
        draw.text(xy, "• " + _line(line_rng(), body, 0.45 * width), ink, body, **outline)
    return image


def sheet(style, line_rng):
    width, height = style.choice([(1280, 720), (1600, 900), (1920, 1080), (1024, 768)])
    font = _font("DejaVuSans", round(height / style.uniform(40, 70)))
    image = Image.new("RGB", (width, height), "white")
    draw = ImageDraw.Draw(image)
    row_px, column_px = round(1.7 * font.size), round(style.uniform(6, 9) * font.size)
    draw.rectangle((0, 0, width, 2 * row_px), "#217346")
    draw.text((10, row_px // 2), _line(style, font, 0.7 * width), "white", font)
    draw.rectangle((0, 2 * row_px, width, 3 * row_px), "#e4e4e4")
    # With numbers of one width, nothing differs but the digits.
    least = style.choice([1, 1000])
    rows = range(2 * row_px, height, row_px)
    filled = style.choice([len(rows), len(rows) // 2])
    for row, y in enumerate(rows):
        draw.line((0, y, width, y), "#b8b8b8")
        numbers = line_rng() if 0 < row < filled else None
        for column, x in enumerate(range(0, width, column_px)):
            draw.line((x, y, x, y + row_px), "#b8b8b8")
            if row < filled:
                label = not (row and column)
                text = (
                    _word(style) if label else f"{least * (9999 / least) ** numbers.random():.2f}"
                )
                draw.text((x + column_px - 5, y + row_px // 2), text, "black", font, "rm")
    return image


def code(style, line_rng):
    width, height = style.choice([(1280, 720), (1920, 1080), (1000, 1000)])
    font = _font("DejaVuSansMono", round(height / style.uniform(40, 65)))
    ground, side, keyword, ink = style.choice(
        [("#1e1e1e", "#333333", "#569cd6", "#d4d4d4"), ("white", "#e8e8e8", "#0000ff", "#202020")]
    )
    image = Image.new("RGB", (width, height), ground)
    draw, left, depth = ImageDraw.Draw(image), style.choice([0, width // 6]), 0
    draw.rectangle((0, 0, left, height), side)
    # With names of one length, nothing differs but the letters.
    same_lengths, letter_px = style.random() < 0.5, font.getlength("m")
    for number, y in enumerate(range(8, height - font.size, round(1.4 * font.size)), 1):
        if left:
            draw.text((12, y), f"{_word(style)}.py", ink, font)
        draw.text((left + 8, y), f"{number:3}", "#858585", font)
        first, depth = style.choice(["def", "if", "for", "return", "assert"]), style.randint(0, 3)
        lengths, names = [style.randint(3, 10) for _ in range(style.randint(2, 5))], line_rng()
        words = [_word(names, length if same_lengths else None) for length in lengths]
        x = left + (6 + 4 * depth) * letter_px
        draw.text((x, y), first, keyword, font)
        draw.text(
            (x + (len(first) + 1) * letter_px, y), f"{words[0]}({', '.join(words[1:])})", ink, font
        )
    return image


KINDS = {kind.__name__: kind for kind in (page, slide, sheet, code)}


def document(kind, layout, content, *, changed_line=None):
    """Draw RGB pixels. With `changed_line`, only that line or row has other words."""
    lines = iter(range(10**6))

    def line_rng():
        line = next(lines)
        return random.Random(f"{kind} {layout} {content} {line} {line == changed_line}")

    return np.array(KINDS[kind](random.Random(f"{kind} {layout}"), line_rng))


def photo_of(pixels, display="ips", camera="phone", pose=None, share=0.9, surround="#404040"):
    """Simulate a JPEG of the picture on a screen. Also return its true corners in the photo."""
    screen = DISPLAYS[display].width_px, DISPLAYS[display].height_px
    picture, pose = Image.fromarray(pixels), pose or Pose(0, 0, 30)
    zoom = share * min(np.divide(screen, picture.size))
    size = np.round(zoom * np.array(picture.size)).astype(int)
    xy = (screen - size) // 2
    frame = Image.new("RGB", screen, surround)
    frame.paste(picture.resize(size.tolist(), Image.Resampling.LANCZOS), xy.tolist())
    corners = xy + size * np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) - 0.5
    return (
        photograph(np.array(frame), display, camera, pose),
        project(corners, screen, display, camera, pose) + 0.5,
    )
