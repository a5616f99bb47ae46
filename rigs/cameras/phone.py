"""Any phone with a browser: a web page takes the photos, so no app is needed."""

import secrets
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from rigs.cameras.files import size_of, suffix_for
from rigs.drivers import Context
from rigs.errors import DeviceError, SettingsError
from rigs.protocols import DeviceInfo, PhotoFile
from rigs.web import Link, WebSettings
from rigs.web.server import MAX_PHOTO_BYTES


class PhoneCamera:
    class Settings(WebSettings):
        facing: Literal["back", "front"] = "back"
        lens: str | None = None
        capture: Literal["auto", "still", "canvas"] = "auto"
        min_megapixels: float = Field(default=0.9, ge=0)
        warmup_s: float = Field(default=1.5, ge=0, le=20)

        @model_validator(mode="after")
        def _check_https(self) -> Self:
            if not (self.https or self.on_loopback):
                raise ValueError("browsers give no camera to a plain page. Remove https = false.")
            return self

    def __init__(self, settings: Settings, context: Context) -> None:
        self._settings = settings
        self._operator = context.operator
        self._name = f"camera {context.name!r}"
        self._link = Link("camera", settings, context)
        self._options = settings.model_dump(include={"facing", "lens", "capture", "warmup_s"})
        self._size: dict[str, int] = {}
        self._shot: tuple[str, dict[str, Any]] | None = None

    def open(self) -> DeviceInfo:
        """Connect and take one test photo, since only a photo shows the browser's picture size."""
        self._shot = None
        shot = secrets.token_hex(6)
        details = self._link.open({"do": "describe", "shot": shot, "wishes": self._options})
        try:
            self._size = size_of(self._download(shot))
            self._check_size()
        except BaseException:
            self.close()
            raise
        # All photos of a run use the same capture method, also after a reload or a reopening.
        self._options["capture"] = "still" if details.get("capture") == "still" else "canvas"
        if not details.get("wake_lock"):
            self._operator.tell(
                f"{self._name} may fall asleep. Tap its page, or turn off auto-lock."
            )
        return DeviceInfo("phone", details=details | self._size)

    def trigger(self) -> None:
        self._shot = None
        shot = secrets.token_hex(6)
        self._shot = shot, self._link.ask({"do": "shoot", "shot": shot, "wishes": self._options})

    def fetch(self) -> list[PhotoFile]:
        if self._shot is None:
            raise DeviceError(f"{self._name}: there is no photo to fetch. Trigger first.")
        shot, details = self._shot
        data = self._download(shot)
        if not data:
            raise DeviceError(f"{self._name}: the photo is empty. Bring the page to the front.")
        size = size_of(data)
        if size and sorted(size.values()) != sorted(self._size.values()):
            now, before = _size_text(size), _size_text(self._size)
            self._operator.tell(f"{self._name} now gives {now} pixels instead of {before}.")
            self._size = size
        return [PhotoFile(f"phone-{shot}{suffix_for(data)}", data, details | size)]

    def close(self) -> None:
        self._shot = None
        self._link.close()

    def _download(self, shot: str) -> bytes:
        return self._link.ask_photo({"do": "send", "shot": shot, "max_bytes": MAX_PHOTO_BYTES})

    def _check_size(self) -> None:
        if not self._size:
            raise DeviceError(
                f'{self._name}: the trial photo cannot be read. Reload, or set capture = "canvas".'
            )
        minimum = self._settings.min_megapixels
        if self._size["width_px"] * self._size["height_px"] < minimum * 1e6:
            raise SettingsError(
                f"{self._name}: the browser gives only {_size_text(self._size)} pixels, less than "
                f"min_megapixels = {minimum:g}. Update it, choose another lens, or lower the limit."
            )


def _size_text(size: dict[str, int]) -> str:
    return f"{size['width_px']}x{size['height_px']}"
