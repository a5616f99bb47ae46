"""Real stages: GRBL and Marlin boards on a serial port, and a tripod that is moved by hand."""

from rigs.stages.discovery import discover

__all__ = ["discover"]
