"""What a motor stage asks of each firmware's driver."""

from typing import Any, Protocol

Coordinates = dict[str, float]
"""Machine units by axis letter."""

RELEASED = "The motors are released. Leave their supply on, or their drivers forget their settings."


class Board(Protocol):
    """One firmware's dialect. An alarm or a reboot raises `PositionLost` from any call."""

    def connect(self) -> dict[str, Any]:
        """Leave the board at rest and listening, and return what it says of itself.

        `not_ready` says why homing would fail. `homes_distance_first` is true if that is known.
        """

    def release(self) -> str:
        """Get ready for a zero that is set by hand, and say what to do about the motors."""

    def engage(self) -> None:
        """Get ready to move from that zero. Like `release`, it raises if the board would not."""

    def home(self) -> None: ...

    def check_room(self, letter: str, homed: float, low: float, high: float) -> None:
        """Raise if this span of machine coordinates cannot be right after homing."""

    def where(self) -> Coordinates:
        """The position of a board at rest."""

    def go(self, goal: Coordinates, feed_per_min: float, duration_s: float) -> None:
        """Return once the motion has ended."""

    def halt(self) -> bool:
        """Stop and forget all motion. True if no step was lost in that."""

    def resolution(self, letter: str) -> float | None: ...


def move_words(goal: Coordinates, feed: float, feed_decimals: int = 2) -> str:
    """In fixed point: firmware takes the e of 1e-05 for a word of its own."""
    axes = (f"{letter}{value:.4f}" for letter, value in sorted(goal.items()))
    return " ".join([*axes, f"F{feed:.{feed_decimals}f}"])
