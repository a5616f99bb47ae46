"""The style that all plots share, and their output as SVG and PDF."""

import io
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

from matplotlib import font_manager, style
from matplotlib.figure import Figure

from lab.tables.output.table import escape_controls

RIGHT, WRONG = "#0072b2", "#d55e00"
_COLOURS = (RIGHT, WRONG, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
_MARKERS = "os^DvP"  # one fewer than the colours, so that 42 series all differ

_STYLE = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": 9,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "text.parse_math": False,  # a $ in a device's name is a dollar
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.hashsalt": "nimark-lab",
}


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    svg: bytes
    pdf: bytes


@contextmanager
def plot_style() -> Iterator[None]:
    """Override the user's matplotlibrc. Draw and render each plot within this block."""
    with style.context(["default", _STYLE]):
        yield


def series_style(number: int) -> dict[str, str]:
    return {"color": _COLOURS[number % len(_COLOURS)], "marker": _MARKERS[number % len(_MARKERS)]}


def numbered(name: str, number: int) -> str:
    return name if number == 1 else f"{name}-{number}"


def plot_text(text: str, width: int = 60) -> str:
    """Wrap text, and show a character that the font lacks by its number, so names still differ."""
    known = (c if ord(c) in _glyphs() else f"[U+{ord(c):04X}]" for c in escape_controls(text))
    return textwrap.fill("".join(known), width, max_lines=4, break_on_hyphens=False)


@cache
def _glyphs() -> frozenset[int]:
    return frozenset(font_manager.get_font(font_manager.findfont("DejaVu Sans")).get_charmap())


def render_plot(figure: Figure, name: str, title: str, caption: str, simulated: list[bool]) -> Plot:
    """Render the figure with its title in it, since a PDF is used without the page."""
    mark = "SIMULATED. " if all(simulated) else "Partly SIMULATED. " if any(simulated) else ""
    figure.suptitle(plot_text(mark + title, int(figure.get_figwidth() * 13)), fontsize=9)
    figure.draw_without_rendering()
    figure.set_layout_engine("none")  # laid out once for both formats
    svg, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None, "Title": mark + title})
    return Plot(name, escape_controls(mark + caption), svg.getvalue(), pdf.getvalue())
