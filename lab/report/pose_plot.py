"""The plot of the commanded pose against the pose that the markers give."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from captures.catalog import Catalog, Run
from captures.factors import POSE_FACTORS
from lab.report.drawing import Plot, plot_text, render_plot, series_style
from lab.report.measured_poses import PoseSource, measured_poses
from lab.tables.labels import UNKNOWN


def pose_plots(catalog: Catalog, runs: Sequence[Run]) -> list[Plot]:
    """Return one plot, or none if no pose was measured."""
    cameras = measured_poses(catalog, runs)
    if not cameras:
        return []
    figure = Figure((9.6, 3.2 + 0.17 * (len(cameras) // 3)), layout="constrained")
    panels = figure.subplots(1, 3)
    for number, poses in enumerate(cameras.values()):
        for axis, axes in enumerate(panels):
            _draw_errors(axes, poses[:, axis], poses[:, 3 + axis], number)
    labels = [_label(source, len(poses)) for source, poses in cameras.items()]
    figure.legend(list(panels[0].lines), labels, loc="outside lower center", ncols=3)
    for axes, factor in zip(panels, POSE_FACTORS, strict=True):
        name, unit = factor.name, factor.unit
        if axes.dataLim.width == 0:
            axes.set_xticks([axes.dataLim.x0])
        axes.axhline(0, color="#888888", linewidth=0.8, zorder=0)
        limit = max(1, *map(abs, axes.get_ylim()))
        axes.set(xlabel=f"commanded {name} ({unit})", ylabel=f"measured − commanded ({unit})")
        axes.set_ylim(-limit, limit)
    title = f"Commanded against measured pose: {', '.join(run.name for run in runs)}"
    caption = "The pose that the markers gave, less the commanded one: the median and the range."
    if not all(source.calibrated for source in cameras):
        caption += (
            " Without a calibration, the focal length is from EXIF and distortion is ignored, so "
            "part of the error is the estimate's own. The calibrate command removes that part."
        )
    return [render_plot(figure, "pose", title, caption, [source.simulated for source in cameras])]


def _label(source: PoseSource, count: int) -> str:
    facts = [
        source.camera or UNKNOWN,
        "simulated" if source.simulated else "",
        "calibrated" if source.calibrated else "not calibrated",
        f"n = {count:,}",
    ]
    return plot_text(", ".join(filter(None, facts)), 52)


def _draw_errors(
    axes: Axes, commanded: NDArray[np.float64], measured: NDArray[np.float64], number: int
) -> None:
    known = np.isfinite(commanded + measured)
    levels = np.unique(commanded[known])
    errors = [measured[known & (commanded == level)] - level for level in levels]
    style = series_style(number)
    axes.vlines(levels, [e.min() for e in errors], [e.max() for e in errors], style["color"])
    axes.plot(levels, [np.median(e) for e in errors], style["marker"], color=style["color"], ms=4)
