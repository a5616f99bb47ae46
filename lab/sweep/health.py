"""When to retake a shot, when to give it up, and when to suspend a device."""

from collections import Counter
from dataclasses import dataclass, field

from lab.plan import Checks

_LONGEST_WAIT_S = 60.0

DeviceKey = tuple[str, str]
"""A device's kind and name."""


@dataclass
class Health:
    checks: Checks
    suspended: dict[DeviceKey, str] = field(default_factory=dict)
    _faults_in_a_row: Counter[DeviceKey] = field(default_factory=Counter)
    _tries: Counter[int] = field(default_factory=Counter)

    def record_success(self, device: DeviceKey) -> None:
        self._faults_in_a_row.pop(device, None)

    def record_fault(self, device: DeviceKey) -> bool:
        """Count a fault, and return whether the device is to be suspended."""
        self._faults_in_a_row[device] += 1
        return self._faults_in_a_row[device] >= self.checks.suspend_after

    def may_retake(self, shot_id: int) -> bool:
        """Count a failed attempt, and return whether the shot gets another."""
        self._tries[shot_id] += 1
        return self._tries[shot_id] <= self.checks.retakes

    def wait_s(self, device: DeviceKey) -> float:
        """Return the wait before reopening a device: none after one fault, then doubling."""
        faults = min(self._faults_in_a_row[device], 30)
        if faults < 2:
            return 0.0
        return min(self.checks.retry_wait_s * 2.0 ** (faults - 2), _LONGEST_WAIT_S)
