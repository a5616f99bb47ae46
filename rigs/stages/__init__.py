"""Stages: GRBL and Marlin boards on a serial port, and a person with a tripod."""

from rigs.stages.ports import discover

__all__ = ["discover"]
