"""Lets a driver that waits for a person notice that the person has asked to stop."""

from rigs.errors import Stopped
from rigs.protocols import Operator


def raise_if_stopped(operator: Operator) -> None:
    """An operator who can ask for that has the event `stopping`; an agent's has none."""
    stopping = getattr(operator, "stopping", None)
    if stopping is not None and stopping.is_set():
        raise Stopped("Stopped by the operator.")
