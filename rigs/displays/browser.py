"""A tablet, phone or TV that shows frames on a web page."""

import io

from PIL import Image

from rigs.displays.frames import check_frame
from rigs.drivers import Context
from rigs.errors import DeviceError
from rigs.protocols import DisplayInfo, Pixels
from rigs.web import Link, WebSettings

_MAX_SIDE_PX = 8192


class BrowserDisplay:
    Settings = WebSettings

    def __init__(self, settings: WebSettings, context: Context) -> None:
        self._name, self._operator = f"display {context.name!r}", context.operator
        self._link = Link("display", settings, context)
        self._info: DisplayInfo | None = None

    def open(self) -> DisplayInfo:
        details = self._link.open({"do": "describe"})
        width_px, height_px = details.pop("width_px", 0), details.pop("height_px", 0)
        if not all(
            type(side) is int and 0 < side <= _MAX_SIDE_PX for side in (width_px, height_px)
        ):
            self.close()
            raise DeviceError(
                f"{self._name}: the page reports no size from 1 to {_MAX_SIDE_PX} pixels a "
                "side. Reset the browser's zoom, and reload it."
            )
        if not details.get("wake_lock"):
            self._operator.tell(
                f"{self._name} cannot keep itself awake. Turn off its screen timeout."
            )
        if not details.get("full_screen"):
            self._operator.tell(
                f"{self._name} does not fill its screen: its width_cm must be the page's width."
            )
        if height_px > width_px:
            self._operator.tell(
                f"{self._name} stands upright: its width_cm must be its short side."
            )
        details["only_screen"] = False
        self._info = DisplayInfo("browser", details=details, width_px=width_px, height_px=height_px)
        return self._info

    def show(self, frame: Pixels) -> None:
        if (info := self._info) is None:
            raise DeviceError(f"{self._name} is not open.")
        check_frame(self._name, frame, info.width_px, info.height_px)
        png = io.BytesIO()
        Image.fromarray(frame).save(png, "PNG", compress_level=1)
        self._link.ask({"do": "show"}, png.getvalue())

    def close(self) -> None:
        self._info = None
        self._link.close()
