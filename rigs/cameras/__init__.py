"""Real cameras: gphoto2, webcams and streams, Android by adb, a phone's browser, a folder."""

from rigs.cameras.discovery import discover

__all__ = ["discover"]
