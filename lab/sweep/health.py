"""When to retake a shot, when to give it up, and when to suspend a device."""

from collections import Counter
from dataclasses import dataclass, field

from lab.plan import Checks

_LONGEST_WAIT_S = 60.0

Device = tuple[str, str]
"""Its kind and its name."""


@dataclass
class Health:
    checks: Checks
    suspended: dict[Device, str] = field(default_factory=dict)
    _faults_in_a_row: Counter[Device] = field(default_factory=Counter)
    _tries: Counter[int] = field(default_factory=Counter)

    def worked(self, device: Device) -> None:
        self._faults_in_a_row.pop(device, None)

    def faulted(self, device: Device) -> bool:
        """Count a fault, and say whether it is the one that should suspend the device."""
        self._faults_in_a_row[device] += 1
        return self._faults_in_a_row[device] >= self.checks.suspend_after

    def may_retake(self, shot_id: int) -> bool:
        """Count a failed attempt, and say whether the shot gets another."""
        self._tries[shot_id] += 1
        return self._tries[shot_id] <= self.checks.retakes

    def wait_s(self, device: Device) -> float:
        """Before reopening a device: nothing after one fault, then twice as long each time."""
        faults = min(self._faults_in_a_row[device], 30)
        return min(self.checks.retry_wait_s * 2.0 ** (faults - 2), _LONGEST_WAIT_S) * (faults > 1)
