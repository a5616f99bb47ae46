"""Photographing the charts from which a pair's response and shading are fitted."""

import secrets

from captures.calibration import PhotometricResponse, chart_colours, fit_response, render_chart
from captures.errors import CapturesError
from captures.frame import CODE_BITS, render_frame
from captures.locate import locate
from lab.bench.aiming import DevicePair, lens_calibration
from lab.plan import Frame
from rigs.errors import DeviceError
from rigs.protocols import Pixels

_TRIES = 3


def measure_response(pair: DevicePair) -> tuple[PhotometricResponse, float, float]:
    """Return the response, and the RMS error of the charts before and after it, in levels."""
    screen, charts = pair.display.size(), chart_colours()
    layout = screen.lay_out((4, 3) if screen.width_px >= screen.height_px else (3, 4), Frame())
    intrinsics = lens_calibration(pair.catalog, pair.camera)

    def take(name: str, cells: Pixels) -> Pixels:
        for _ in range(_TRIES):
            pair.station.operator.between_shots()
            code = secrets.randbits(CODE_BITS)
            frame = render_frame(render_chart(cells, layout.shown_px), layout, code)
            try:
                pair.station.open_display(pair.display.name)
                file = pair.photograph(frame)
                located = locate(file.data, [layout], name=file.name, intrinsics=intrinsics)
            except (DeviceError, CapturesError) as error:
                problem = str(error)
                continue
            if located.code == code:
                return located.picture
            problem = "The photo shows an earlier frame. Raise settle_s."
        raise CapturesError(f"No usable photo of the chart {name!r} in {_TRIES} tries. {problem}")

    photos = [take(name, cells) for name, cells in charts.items()]
    return fit_response(list(charts.values()), photos, layout.shown_mm)
