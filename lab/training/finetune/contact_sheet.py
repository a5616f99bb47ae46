"""A picture of what fine-tuning did: photo, restored before and after, and cover."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from captures.catalog import Catalog
from lab.data.pairs import Pair
from lab.methods.torch_adapter import NimarkMethod
from lab.training.finetune.compare import restored

_ROWS = 6
_SIDE_PX = 256
_LINE_PX = 26
_GAP_PX = 6
_HEADS = ("photo", "restored, before", "restored, after", "cover")
_ERRORS = (
    "SELECT errors FROM results WHERE rectification_id = ? AND method_hash = ? AND message = ?"
)


def draw_sheet(
    catalog: Catalog, worst_first: Sequence[Pair], methods: tuple[NimarkMethod, NimarkMethod]
) -> bytes:
    """A PNG of test photos at even steps from the worst to the best, so none is hand-picked."""
    ranks = np.unique(np.linspace(0, len(worst_first) - 1, _ROWS).round().astype(int))
    step_x, step_y = _SIDE_PX + _GAP_PX, _SIDE_PX + _LINE_PX + _GAP_PX
    sheet = Image.new("RGB", (4 * step_x + _GAP_PX, len(ranks) * step_y + _LINE_PX), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(15)
    draw.text((_GAP_PX, 5), "Test photos, from the worst BER to the best", "black", font)
    for row, pair in enumerate(worst_first[rank] for rank in ranks):
        pictures = [pair.photo(catalog), *(restored(catalog, m, pair) for m in methods)]
        errors = (
            catalog.value(_ERRORS, [pair.rectification_id, m.hash, pair.message]) / m.message_bits
            for m in methods
        )
        facts = [
            f" of shot {pair.shot_id}{', SIMULATED' if pair.simulated else ''}",
            *(f": BER {share:.2%}" for share in errors),
            "",
        ]
        for column, picture in enumerate([*pictures, pair.shown(catalog)]):
            x, y = _GAP_PX + column * step_x, _LINE_PX + row * step_y
            draw.text((x, y + 5), _HEADS[column] + facts[column], "black", font)
            sheet.paste(Image.fromarray(picture).resize((_SIDE_PX, _SIDE_PX)), (x, y + _LINE_PX))
    file = io.BytesIO()
    sheet.save(file, "PNG")
    return file.getvalue()
