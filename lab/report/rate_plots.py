"""Plots of the cells of tables: BER along each axis of the pose, and heat maps."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from lab.report.drawing import Plot, finish, legible, series_style
from lab.tables.layout import Key
from lab.tables.notes import setting
from lab.tables.output.table import MISSING, shown
from lab.tables.results import ResultGrid

_MOST_CURVES = 10
_MOST_HEAT_COLUMNS = 12
_AXIS_NAMES = {
    "pan": "pan (°), negative to the left",
    "tilt": "tilt (°), negative below",
    "distance": "distance (cm)",
}


def curves(results: ResultGrid) -> Iterator[Plot]:
    """BER against the factor of the columns, with a curve for each row that has two points."""
    grid, axis = results.grid, results.grid.factors[-1]
    points = {
        row: [
            (*row, value)
            for value in grid.columns
            if value is not None and (cell := results.cells.get((*row, value))) and cell.decoded
        ]
        for row in grid.rows
    }
    drawn = [keys for keys in points.values() if len(keys) > 1]
    for number, start in enumerate(range(0, len(drawn), _MOST_CURVES), 1):
        part = drawn[start : start + _MOST_CURVES]
        figure = Figure((4.8, 4.6 + 0.17 * len(part)), layout="constrained")
        upper, lower = figure.subplots(2, sharex=True, height_ratios=(3, 2))
        handles = [_curve(results, keys, n, upper, lower) for n, keys in enumerate(part)]
        labels = [legible(_name(results, keys[0][:-1]), 70) for keys in part]
        figure.legend(handles, labels, loc="outside lower center")
        _dress(upper, lower, axis, sorted({key[-1] for keys in part for key in keys}))
        yield finish(
            figure,
            _numbered(f"ber-{axis}", number),
            f"BER against {axis}: {setting(results.evidence, grid)}",
            f"BER against {axis}, with 95% intervals over covers. Below: U-BER (solid) and the "
            "closest wrong image (dotted), which should stay far above the BER.",
            [results.cells[key].summary.simulated for keys in part for key in keys],
        )


def _curve(
    results: ResultGrid, keys: Sequence[Key], number: int, upper: Axes, lower: Axes
) -> Line2D:
    cells, places = [results.cells[key] for key in keys], [key[-1] for key in keys]
    ber, low, high, u_ber, closest = np.array(
        [(c.summary.ber, *c.bounds, c.summary.u_ber, c.summary.closest_wrong) for c in cells], float
    ).T
    look = series_style(number)
    colour, marker = look["color"], look["marker"]
    upper.fill_between(places, low, high, color=colour, alpha=0.14, linewidth=0)
    lower.plot(places, u_ber, color=colour, marker=marker, markersize=3, linewidth=1.2)
    lower.plot(places, closest, ":", color=colour, marker=marker, markersize=3, fillstyle="none")
    upper.vlines(places, low, high, colour, alpha=0.35, linewidth=1)
    return upper.plot(places, ber, color=colour, marker=marker, markersize=4, clip_on=False)[0]


def _dress(upper: Axes, lower: Axes, axis: str, places: Sequence[float]) -> None:
    upper.set(ylabel="BER (%)", ylim=(0, 1.1 * upper.get_ylim()[1]))
    lower.set(ylabel="wrong images (%)", xlabel=_AXIS_NAMES[axis])
    lower.set_ylim(0, max(60, lower.get_ylim()[1] + 3))
    kinds = [Line2D([], [], color="#555555", linestyle=line) for line in ("-", ":")]
    lower.legend(kinds, ["U-BER", "closest wrong image"], loc="lower center", ncols=2)
    if len(places) <= 13:
        lower.set_xticks(places)
    for axes in (upper, lower):
        axes.grid(axis="y")


def heat_maps(results: ResultGrid) -> Iterator[Plot]:
    """One map for each group of rows, all on one scale of colour."""
    grid = results.grid
    top = max((cell.summary.ber or 0 for cell in results.cells.values()), default=0) or 1
    columns = grid.columns[:_MOST_HEAT_COLUMNS]
    groups = itertools.groupby(grid.rows, lambda row: row[:-1])
    for number, (shared, group) in enumerate(groups, 1):
        keys = [[(*row, column) for column in columns] for row in group]
        size = (max(4.8, 2.4 + 0.95 * len(columns)), 1.5 + 0.7 * len(keys))
        figure = Figure(size, layout="constrained")
        _heat(results, keys, top, figure.subplots())
        by = " and ".join(grid.factors[-2:])
        facts = "; ".join(filter(None, [setting(results.evidence, grid), _name(results, shared)]))
        cut = f" The first {len(columns)} columns only." if columns != grid.columns else ""
        flags = " Letters are the table's flags." if any(results.flags.values()) else ""
        cells = [results.cells[key] for row in keys for key in row if key in results.cells]
        if cells:
            yield finish(
                figure,
                _numbered("heat-map", number),
                f"BER (%) by {by}: {facts}",
                f"BER by {by}, with U-BER and n.{flags}{cut}",
                [cell.summary.simulated for cell in cells],
            )


def _heat(results: ResultGrid, keys: list[list[Key]], top: float, axes: Axes) -> None:
    cells = [[results.cells.get(key) for key in row] for row in keys]
    bers = np.array([[cell.summary.ber if cell else None for cell in row] for row in cells], float)
    mesh = axes.pcolormesh(bers, cmap="Blues", vmin=0, vmax=top, edgecolors="white", linewidth=2)
    axes.figure.colorbar(mesh, ax=axes, label="BER (%)", aspect=5 * len(keys) + 3, pad=0.02)
    for (y, x), ber in np.ndenumerate(bers):
        cell, ink = cells[y][x], "white" if ber > 0.6 * top else "black"
        if cell is None or not cell.decoded:
            axes.text(x + 0.5, y + 0.5, MISSING, ha="center", va="center")
            continue
        flags = f" ({results.flags[keys[y][x]]})" if results.flags[keys[y][x]] else ""
        beside = f"U-BER {shown(cell.summary.u_ber)}\nn = {cell.summary.n:,}"
        axes.text(x + 0.5, y + 0.4, shown(float(ber)) + flags, ha="center", color=ink, size=10)
        axes.text(x + 0.5, y + 0.5, beside, ha="center", va="top", color=ink, size=7)
    *_, row_factor, column_factor = results.grid.factors
    across = [legible(results.label(column_factor, key[-1]), 14) for key in keys[0]]
    down = [legible(results.label(row_factor, row[0][-2]), 16) for row in keys]
    axes.set_xticks(np.arange(len(across)) + 0.5, across)
    axes.set_yticks(np.arange(len(down)) + 0.5, down)
    axes.set(xlabel=column_factor, ylabel=row_factor)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.invert_yaxis()


def _name(results: ResultGrid, row: Key) -> str:
    return ", ".join(map(results.label, results.grid.factors, row))


def _numbered(name: str, number: int) -> str:
    return name if number == 1 else f"{name}-{number}"
