"""Plots of the cells of tables: BER against each numeric factor, and heat maps."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from captures.factors import FACTORS
from lab.report.drawing import Plot, numbered, plot_text, render_plot, series_style
from lab.tables.layout import CellKey
from lab.tables.notes import setting
from lab.tables.output.table import MISSING, format_cell
from lab.tables.results import ResultGrid

_MAX_CURVES = 10
_MAX_HEAT_COLUMNS = 12
_SIGN_HINTS = {"pan": ", negative to the left", "tilt": ", negative below"}


def curves(results: ResultGrid) -> Iterator[Plot]:
    """Plot BER against the factor of the columns, with a curve for each row that has two points."""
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
    for number, start in enumerate(range(0, len(drawn), _MAX_CURVES), 1):
        part = drawn[start : start + _MAX_CURVES]
        figure = Figure((4.8, 4.6 + 0.17 * len(part)), layout="constrained")
        upper, lower = figure.subplots(2, sharex=True, height_ratios=(3, 2))
        handles = [_draw_curve(results, keys, n, upper, lower) for n, keys in enumerate(part)]
        labels = [plot_text(_row_label(results, keys[0][:-1]), 70) for keys in part]
        figure.legend(handles, labels, loc="outside lower center")
        _label_axes(upper, lower, axis, sorted({key[-1] for keys in part for key in keys}))
        yield render_plot(
            figure,
            numbered(f"ber-{axis}", number),
            f"BER against {axis}: {setting(results.data, grid)}",
            f"BER against {axis}, with 95% intervals over covers. Below: U-BER (solid) and the "
            "closest wrong image (dotted), which should stay far above the BER.",
            [results.cells[key].summary.simulated for keys in part for key in keys],
        )


def _draw_curve(
    results: ResultGrid, keys: Sequence[CellKey], number: int, upper: Axes, lower: Axes
) -> Line2D:
    cells, levels = [results.cells[key] for key in keys], [key[-1] for key in keys]
    ber, low, high, u_ber, closest = np.array(
        [(c.summary.ber, *c.bounds, c.summary.u_ber, c.summary.closest_wrong) for c in cells], float
    ).T
    style = series_style(number)
    colour, marker = style["color"], style["marker"]
    upper.fill_between(levels, low, high, color=colour, alpha=0.14, linewidth=0)
    lower.plot(levels, u_ber, color=colour, marker=marker, markersize=3, linewidth=1.2)
    lower.plot(levels, closest, ":", color=colour, marker=marker, markersize=3, fillstyle="none")
    upper.vlines(levels, low, high, colour, alpha=0.35, linewidth=1)
    return upper.plot(levels, ber, color=colour, marker=marker, markersize=4, clip_on=False)[0]


def _label_axes(upper: Axes, lower: Axes, axis: str, levels: Sequence[float]) -> None:
    upper.set(ylabel="BER (%)", ylim=(0, 1.1 * upper.get_ylim()[1]))
    label = f"{axis} ({FACTORS[axis].unit}){_SIGN_HINTS.get(axis, '')}"
    lower.set(ylabel="wrong images (%)", xlabel=label)
    lower.set_ylim(0, max(60, lower.get_ylim()[1] + 3))
    kinds = [Line2D([], [], color="#555555", linestyle=line) for line in ("-", ":")]
    lower.legend(kinds, ["U-BER", "closest wrong image"], loc="lower center", ncols=2)
    if len(levels) <= 13:
        lower.set_xticks(levels)
    for axes in (upper, lower):
        axes.grid(axis="y")


def heat_maps(results: ResultGrid) -> Iterator[Plot]:
    """Plot one heat map for each group of rows, all on the same colour scale."""
    grid = results.grid
    top = max((cell.summary.ber or 0 for cell in results.cells.values()), default=0) or 1
    columns = grid.columns[:_MAX_HEAT_COLUMNS]
    groups = itertools.groupby(grid.rows, lambda row: row[:-1])
    for number, (shared, group) in enumerate(groups, 1):
        keys = [[(*row, column) for column in columns] for row in group]
        size = (max(4.8, 2.4 + 0.95 * len(columns)), 1.5 + 0.7 * len(keys))
        figure = Figure(size, layout="constrained")
        _draw_heat_map(results, keys, top, figure.subplots())
        by = " and ".join(grid.factors[-2:])
        labels = [setting(results.data, grid), _row_label(results, shared)]
        facts = "; ".join(filter(None, labels))
        cut = f" The first {len(columns)} columns only." if columns != grid.columns else ""
        flags = " Letters are the table's flags." if any(results.flags.values()) else ""
        cells = [results.cells[key] for row in keys for key in row if key in results.cells]
        if cells:
            yield render_plot(
                figure,
                numbered("heat-map", number),
                f"BER (%) by {by}: {facts}",
                f"BER by {by}, with U-BER and n.{flags}{cut}",
                [cell.summary.simulated for cell in cells],
            )


def _draw_heat_map(results: ResultGrid, keys: list[list[CellKey]], top: float, axes: Axes) -> None:
    cells = [[results.cells.get(key) for key in row] for row in keys]
    bers = np.array([[cell.summary.ber if cell else None for cell in row] for row in cells], float)
    mesh = axes.pcolormesh(bers, cmap="Blues", vmin=0, vmax=top, edgecolors="white", linewidth=2)
    axes.figure.colorbar(mesh, ax=axes, label="BER (%)", aspect=5 * len(keys) + 3, pad=0.02)
    for (y, x), ber in np.ndenumerate(bers):
        cell, colour = cells[y][x], "white" if ber > 0.6 * top else "black"
        if cell is None or not cell.decoded:
            axes.text(x + 0.5, y + 0.5, MISSING, ha="center", va="center")
            continue
        flags = f" ({results.flags[keys[y][x]]})" if results.flags[keys[y][x]] else ""
        details = f"U-BER {format_cell(cell.summary.u_ber)}\nn = {cell.summary.n:,}"
        rate = format_cell(float(ber)) + flags
        axes.text(x + 0.5, y + 0.4, rate, ha="center", color=colour, size=10)
        axes.text(x + 0.5, y + 0.5, details, ha="center", va="top", color=colour, size=7)
    *_, row_factor, column_factor = results.grid.factors
    x_labels = [plot_text(results.label(column_factor, key[-1]), 14) for key in keys[0]]
    y_labels = [plot_text(results.label(row_factor, row[0][-2]), 16) for row in keys]
    axes.set_xticks(np.arange(len(x_labels)) + 0.5, x_labels)
    axes.set_yticks(np.arange(len(y_labels)) + 0.5, y_labels)
    axes.set(xlabel=column_factor, ylabel=row_factor)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.invert_yaxis()


def _row_label(results: ResultGrid, row: CellKey) -> str:
    return ", ".join(map(results.label, results.grid.factors, row))
