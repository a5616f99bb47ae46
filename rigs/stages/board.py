"""The interface between a motor stage and the driver of its board's firmware."""

from typing import Any, Protocol

from rigs.errors import SettingsError

Coordinates = dict[str, float]
"""Machine units by axis letter."""

RELEASED = "The motors are released. Leave their supply on, or their drivers forget their settings."


class MotorBoard(Protocol):
    """A board with one firmware. An alarm or a reboot raises `PositionLost` from any call."""

    def connect(self) -> dict[str, Any]:
        """Stop the board, make it ready for commands, and return the details that it reports.

        `not_ready` says why homing would fail. `homes_distance_first` is true if that is known.
        """

    def release(self) -> str:
        """Prepare for setting the zero by hand, and return what to do about the motors."""

    def engage(self) -> None:
        """Prepare to move from that zero. Like `release`, raise if the board would refuse."""

    def home(self) -> None: ...

    def check_travel(self, letter: str, homed: float, low: float, high: float) -> None:
        """Raise if this span of machine coordinates cannot be right after homing."""

    def position(self) -> Coordinates:
        """Return the position of a board at rest."""

    def move(self, goal: Coordinates, feed_per_min: float, duration_s: float) -> None:
        """Return once the motion has ended."""

    def halt(self) -> bool:
        """Stop and discard all queued motion. Return True if no step was lost."""

    def resolution(self, letter: str) -> float | None: ...


def check_letter(label: str, letters: str, name: str, letter: str) -> None:
    if letter not in letters:
        raise SettingsError(
            f"{label} has the axes {letters}, but {name} uses {letter}. Change its letter."
        )


def move_words(goal: Coordinates, feed: float, feed_decimals: int = 2) -> str:
    """Format G-code words in fixed point: firmware reads the e of 1e-05 as another word."""
    axes = (f"{letter}{value:.4f}" for letter, value in sorted(goal.items()))
    return " ".join([*axes, f"F{feed:.{feed_decimals}f}"])
