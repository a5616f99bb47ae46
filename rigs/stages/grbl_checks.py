"""Checks before and after a GRBL board is homed, with advice that fits the cause."""

from collections.abc import Mapping
from dataclasses import dataclass

from rigs.errors import PositionLost, SettingsError
from rigs.stages.axes import MotorSettings
from rigs.stages.grbl_homing import HOMING, Homing
from rigs.stages.grbl_replies import MEANINGS, Status, explain

_ADD_TO_CYCLE = {
    "GRBL": "a HOMING_CYCLE in its config.h",
    "grblHAL": "a pass, $44 to $49",
    "FluidNC": "a homing cycle in its config.yaml",
}


@dataclass(frozen=True)
class HomingChecks:
    label: str
    settings: MotorSettings
    firmware: str
    letters: str
    """All of the board's axes."""
    values: Mapping[int, float]
    axes: Mapping[str, Homing]
    """The motors that are homed on switches."""

    def check_ready(self, status: Status) -> None:
        """Raise if the stage cannot be homed in the way that the bench file asks for."""
        if self.settings.homing == "switches":
            if self.values.get(HOMING) == 0:
                reason = explain("error:5", MEANINGS[self.firmware])
                raise PositionLost(f"{self.label} would refuse `$H`: {reason}.")
            for letter, homing in self.axes.items():
                if homing.cycle == 0:
                    raise self._not_homed(letter, "its homing cycle leaves it out")
            # Homing backs off a pressed switch, and so pushes into one at the far end.
            if pressed := pressed_switches(status, "".join(self.axes)):
                raise PositionLost(f"{self.label} cannot be homed: {pressed}")
        elif status.state.startswith("Alarm"):
            cure = "Find the cause, then switch the board off and on."
            if pressed := pressed_switches(status, self.letters):
                cure = f"At present {pressed} Then switch the board off and on."
            if self.values.get(HOMING):
                off = "must_home: false" if self.firmware == "FluidNC" else "$22=0"
                cure = f'Write homing = "switches", or turn its homing off with {off}.'
            raise PositionLost(f"{self.label} is locked, and is never unlocked for you. {cure}")

    def why_no_switch(self) -> str | None:
        """Name the likely cause, should homing find no switch."""
        motors = {str(axis.letter): axis for axis in self.settings.motors().values()}
        causes = (homing.short_travel(motors[letter]) for letter, homing in self.axes.items())
        cause = "; ".join(filter(None, causes))
        if not cause and self.firmware == "GRBL" and "Z" not in self.axes:
            cause = "stock GRBL homes Z first, so Z needs one too; else check the switches and $23"
        return f"homing found no switch: {cause}" if cause else None

    def check_homed(
        self, letter: str, homed: float, step: float, reported: tuple[int, ...] | None
    ) -> None:
        """Raise if homing left this axis out.

        `reported` is grblHAL's H: field: whether the whole cycle is homed, and perhaps which axes.
        """
        homing = self.axes[letter]
        if reported:
            whole, *masks = reported
            if not whole or not all(mask >> self.letters.index(letter) & 1 for mask in masks):
                raise self._not_homed(letter, "its status report says so")
            if masks or homing.cycle:
                return
        if reason := homing.missed_end(homed, step):
            raise self._not_homed(letter, reason)

    def check_room(self, letter: str, homed: float, low: float, high: float) -> None:
        if reason := self.axes[letter].lack_of_room(homed, low, high):
            raise SettingsError(
                f"{self.label}: the limits reach from {letter}{low:g} to {letter}{high:g}, but "
                f"homing ended at {letter}{homed:g} and {reason}. "
                "Check that axis's direction, home and limits."
            )

    def _not_homed(self, letter: str, reason: str) -> SettingsError:
        return SettingsError(
            f"{self.label} does not home {letter}: {reason}. Add it to "
            f'{_ADD_TO_CYCLE[self.firmware]}, or write homing = "confirm".'
        )


def pressed_switches(status: Status, letters: str) -> str | None:
    """Say which of these axes stand on a limit switch, and what to do."""
    pressed = " and ".join(letter for letter in letters if letter in status.pins)
    if not pressed:
        return None
    return (
        f"the limit switch of {pressed} is pressed. Move that axis off it by hand. If it still "
        "reads as pressed, it is stuck, or wrongly wired or inverted."
    )
