"""A contact sheet of test photos: each photo, restored before and after, and its cover."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from captures.catalog import Catalog
from lab.methods.protocol import RestoringMethod
from lab.training.finetune.compare import BeforeAndAfter, ScoredPhoto, restore
from rigs.protocols import Pixels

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
    columns = 4 if isinstance(methods[0], RestoringMethod) else 2
    sheet = Image.new("RGB", (columns * step_x + _GAP_PX, len(ranks) * step_y + _LINE_PX), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(15)
    draw.text((_GAP_PX, 5), "Test photos, from the worst BER to the best", "black", font)
    for row, photo in enumerate(worst_first[rank] for rank in ranks):
        for column, (label, picture) in enumerate(_pictures(catalog, photo, methods).items()):
            x, y = _GAP_PX + column * step_x, _LINE_PX + row * step_y
            draw.text((x, y + 5), label, "black", font)
            sheet.paste(Image.fromarray(picture).resize((_SIDE_PX, _SIDE_PX)), (x, y + _LINE_PX))
    file = io.BytesIO()
    sheet.save(file, "PNG")
    return file.getvalue()


def _pictures(catalog: Catalog, photo: ScoredPhoto, methods: BeforeAndAfter) -> dict[str, Pixels]:
    pair, simulated = photo.pair, ", SIMULATED" if photo.pair.simulated else ""
    before, after = (f"{count / methods[0].message_bits:.2%}" for count in photo.errors)
    pictures = {f"photo of shot {pair.shot_id}{simulated}": pair.photo(catalog)}
    if not (isinstance(methods[0], RestoringMethod) and isinstance(methods[1], RestoringMethod)):
        return pictures | {f"shown. BER {before}, then {after}": pair.shown(catalog)}
    return pictures | {
        f"restored, before: BER {before}": restore(catalog, methods[0], pair),
        f"restored, after: BER {after}": restore(catalog, methods[1], pair),
        "cover": pair.shown(catalog),
    }
