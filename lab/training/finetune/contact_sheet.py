"""A contact sheet of test photos: each photo, restored before and after, and its cover."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from captures.catalog import Catalog
from lab.training.finetune.compare import BeforeAndAfter, ScoredPhoto, restore

_ROWS = 6
_SIDE_PX = 256
_LINE_PX = 26
_GAP_PX = 6


def draw_contact_sheet(
    catalog: Catalog, photos: Sequence[ScoredPhoto], methods: BeforeAndAfter
) -> bytes:
    """Draw a PNG of photos at even steps from the worst BER to the best, so none is hand-picked."""
    worst_first = sorted(photos, key=lambda photo: -photo.errors[1])
    ranks = np.unique(np.linspace(0, len(worst_first) - 1, _ROWS).round().astype(int))
    step_x, step_y = _SIDE_PX + _GAP_PX, _SIDE_PX + _LINE_PX + _GAP_PX
    sheet = Image.new("RGB", (4 * step_x + _GAP_PX, len(ranks) * step_y + _LINE_PX), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(15)
    draw.text((_GAP_PX, 5), "Test photos, from the worst BER to the best", "black", font)
    for row, (pair, errors) in enumerate(worst_first[rank] for rank in ranks):
        simulated = ", SIMULATED" if pair.simulated else ""
        pictures = {f"photo of shot {pair.shot_id}{simulated}": pair.photo(catalog)}
        for when, method, count in zip(("before", "after"), methods, errors, strict=True):
            label = f"restored, {when}: BER {count / method.message_bits:.2%}"
            pictures[label] = restore(catalog, method, pair)
        pictures["cover"] = pair.shown(catalog)
        for column, (label, picture) in enumerate(pictures.items()):
            x, y = _GAP_PX + column * step_x, _LINE_PX + row * step_y
            draw.text((x, y + 5), label, "black", font)
            sheet.paste(Image.fromarray(picture).resize((_SIDE_PX, _SIDE_PX)), (x, y + _LINE_PX))
    file = io.BytesIO()
    sheet.save(file, "PNG")
    return file.getvalue()
