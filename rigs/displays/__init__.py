"""Real displays: a monitor through Qt, and any screen with a browser."""

from rigs.displays.discovery import discover

__all__ = ["discover"]
