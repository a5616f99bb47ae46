"""The frame: an unchanged picture, centred on the screen, between two strips of markers."""

import bisect
import math
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
from PIL import Image

from captures.arrays import Pixels, Points
from captures.errors import CapturesError
from captures.frame import strip

DEFAULT_SURROUND = 118  # 18% grey, which leaves auto exposure where a typical cover puts it.

_VERSION = 1
_MIN_PICTURE_PX = 16
_MIN_CELL_PX = 4
_SMALL_CELL_MM = 2.0
# To make room for a picture of a given size, cells may shrink to this share of their size.
_MIN_CELL_SHARE = 0.6

Strips = Literal["left-right", "top-bottom"]
Size = tuple[int, int]


@dataclass(frozen=True)
class Layout:
    """Where everything is on the screen. Sizes are (width, height)."""

    screen_px: Size
    screen_width_mm: float
    shown_px: Size
    surround: int
    strips: Strips | None
    cell_px: int
    version: int = _VERSION

    @property
    def markers(self) -> bool:
        return self.strips is not None

    @property
    def origin_px(self) -> Size:
        """The picture's top-left corner."""
        (screen_w, screen_h), (width, height) = self.screen_px, self.shown_px
        return (screen_w - width) // 2, (screen_h - height) // 2

    @property
    def shown_mm(self) -> tuple[float, float]:
        pixel_mm = self.screen_width_mm / self.screen_px[0]
        return self.shown_px[0] * pixel_mm, self.shown_px[1] * pixel_mm

    def to_json(self) -> dict[str, Any]:
        return {**asdict(self), "screen_px": [*self.screen_px], "shown_px": [*self.shown_px]}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Layout":
        try:
            if stored["version"] != _VERSION:
                raise CapturesError(
                    f"The frame's layout has version {stored['version']}, and this program knows "
                    f"only {_VERSION}. Update nimark-lab."
                )
            return cls(**{**stored, **{k: tuple(stored[k]) for k in ("screen_px", "shown_px")}})
        except (KeyError, TypeError) as error:
            raise CapturesError(f"The frame's stored layout is damaged: {error!r}.") from error


def lay_out(
    screen_px: Size,
    screen_width_mm: float,
    picture_px: Size,
    *,
    size: Literal["fit", "native"] | float = "fit",
    surround: int = DEFAULT_SURROUND,
    markers: bool = True,
) -> Layout:
    """Place the picture. `size` is "fit" (largest), "native" (pixel for pixel) or a width in cm."""
    screen_px = int(screen_px[0]), int(screen_px[1])
    if min(*screen_px, *picture_px) < 1 or not 0 < screen_width_mm < math.inf:
        raise CapturesError("The sizes of the screen and the picture must be above 0.")
    if not 0 <= surround <= 255:
        raise CapturesError(f"The surround is {surround}. Give a grey level from 0 to 255.")
    pixel_mm = screen_width_mm / screen_px[0]

    def try_width(width_px: int, cell_share: float) -> Layout | None:
        shown_px = width_px, max(1, round(width_px * picture_px[1] / picture_px[0]))
        if shown_px[0] > screen_px[0] or shown_px[1] > screen_px[1]:
            return None
        found = _choose_strips(screen_px, shown_px, pixel_mm, cell_share) if markers else (None, 0)
        return found and Layout(screen_px, float(screen_width_mm), shown_px, surround, *found)

    def largest(cell_share: float) -> Layout:
        widths = range(1, screen_px[0] + 1)
        widest = bisect.bisect(widths, False, lo=1, key=lambda w: try_width(w, cell_share) is None)
        found = try_width(widest, cell_share)
        if found is None or min(found.shown_px) < _MIN_PICTURE_PX:
            raise CapturesError(
                f"A {picture_px[0]}×{picture_px[1]} picture and its frame do not fit a "
                f"{screen_px[0]}×{screen_px[1]} screen. Use a larger screen or a squarer cover."
            )
        return found

    if size == "fit":
        return largest(1.0)
    width_px = int(picture_px[0]) if size == "native" else _width_px(size, pixel_mm)
    layout = try_width(width_px, _MIN_CELL_SHARE)
    if layout is None:
        max_cm = math.floor(largest(_MIN_CELL_SHARE).shown_mm[0]) / 10
        raise CapturesError(
            f"A picture {width_px * pixel_mm / 10:.1f} cm ({width_px} px) wide does not fit this "
            f'{screen_px[0]}×{screen_px[1]} screen. Set its size to "fit" or at most {max_cm} cm.'
        )
    if min(layout.shown_px) < _MIN_PICTURE_PX:
        raise CapturesError(
            f"The picture would be under {_MIN_PICTURE_PX} pixels wide or high. Set a larger size."
        )
    return layout


def _width_px(size: object, pixel_mm: float) -> int:
    if not isinstance(size, int | float) or not 0 < size < 1e6:
        raise CapturesError(f'The size is {size!r}. Give "fit", "native" or a width in cm.')
    return round(size * 10 / pixel_mm)


def _choose_strips(
    screen_px: Size, shown_px: Size, pixel_mm: float, cell_share: float
) -> tuple[Strips, int] | None:
    """Choose the sides with more room, and cells that make strips about as long as the picture."""
    options: list[tuple[float, bool, Strips, int]] = []
    sides: tuple[Strips, ...] = ("left-right", "top-bottom")
    for across, strips in enumerate(sides):
        along = 1 - across
        length_px = max(shown_px[along], math.sqrt(shown_px[0] * shown_px[1]))
        needed = max(length_px / strip.LENGTH_CELLS, _MIN_CELL_PX)
        wanted = max(needed, _SMALL_CELL_MM / pixel_mm)
        room = min(
            (screen_px[across] - shown_px[across]) // 2 / strip.DEPTH_CELLS,
            screen_px[along] / strip.LENGTH_CELLS,
        )
        if room >= max(cell_share * needed, _MIN_CELL_PX):
            cell_px = int(min(wanted, room)) // 2 * 2  # Even, since quiet zones are 1.5 cells.
            wide = screen_px[across] >= screen_px[along]
            options.append((min(room / needed, 1), wide, strips, cell_px))
    return max(options)[2:] if options else None


def strip_to_screen(layout: Layout, side: int, cells: Points) -> Points:
    """Map (..., 2) of (across, along) in the cells of strip 0 or 1 to screen pixels (x, y)."""
    across = int(layout.strips == "top-bottom")
    offset_px = layout.shown_px[across] if side else -strip.DEPTH_CELLS * layout.cell_px
    start_px = (
        layout.origin_px[across] + offset_px,
        (layout.screen_px[1 - across] - strip.LENGTH_CELLS * layout.cell_px) // 2,
    )
    points = cells * layout.cell_px + start_px
    return points[..., ::-1] if across else points


def marker_origins(layout: Layout) -> dict[int, Points]:
    """Return each marker's top-left corner on the screen, by ArUco id. A strip has three."""
    first_id = 6 if layout.strips == "top-bottom" else 0
    starts = np.array([(strip.QUIET_CELLS, along) for along in strip.MARKER_STARTS])
    origins = np.concatenate([strip_to_screen(layout, side, starts) for side in (0, 1)])
    return dict(enumerate(origins, first_id))


def code_cells() -> Points:
    """Return (48, 2): the start of each bit's cell in a strip."""
    rows = [start + row for start in strip.CODE_STARTS for row in range(strip.CODE_ROWS)]
    columns = strip.QUIET_CELLS + np.arange(strip.MARKER_CELLS)
    return np.array([(across, along) for along in rows for across in columns])


def render_frame(picture: Pixels, layout: Layout, code: int) -> Pixels:
    """Draw the screen's RGB pixels. The picture is only resized, to `layout.shown_px`."""
    if not 0 <= code < 1 << strip.CODE_BITS:
        raise CapturesError(f"The frame code {code} is not between 0 and {2**strip.CODE_BITS - 1}.")
    screen = np.full((*layout.screen_px[::-1], 3), layout.surround, np.uint8)
    (left, top), (width, height) = layout.origin_px, layout.shown_px
    shown = Image.fromarray(picture).resize(layout.shown_px, Image.Resampling.BICUBIC)
    screen[top : top + height, left : left + width] = np.asarray(shown)
    if layout.markers:
        _draw_strips(screen, layout, code)
    return screen


def _draw_strips(screen: Pixels, layout: Layout, code: int) -> None:
    dark = code_cells()[~strip.code_to_bits(code)]
    whole = np.array([(0.0, 0.0), (strip.DEPTH_CELLS, strip.LENGTH_CELLS)])
    dark_px = []
    for side in (0, 1):
        (left, top), (right, bottom) = strip_to_screen(layout, side, whole).astype(int)
        screen[top:bottom, left:right] = strip.LIGHT
        dark_px.append(strip_to_screen(layout, side, dark))
    for marker_id, origin in marker_origins(layout).items():
        cells = np.argwhere(~strip.marker_cells(marker_id))[:, ::-1]
        dark_px.append(origin + cells * layout.cell_px)
    for left, top in np.concatenate(dark_px).astype(int):
        screen[top : top + layout.cell_px, left : left + layout.cell_px] = 0
