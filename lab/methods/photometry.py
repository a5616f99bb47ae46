"""The photometric calibrations that a fine-tuned method carries, and applies before its restorer.

They are copies inside the weights file and part of the method's hash, so calibrating again
changes no result.
"""

import hashlib
import json
from collections.abc import Iterable
from typing import Any, Protocol

from captures.calibration import PhotometricResponse
from captures.catalog import CalibrationKind, Catalog, capture_setup, find_calibration
from captures.factors import Levels
from lab.errors import LabError
from lab.methods.protocol import Method
from rigs.protocols import Pixels


class _Shot(Protocol):
    @property
    def levels(self) -> Levels: ...
    @property
    def simulated(self) -> bool: ...


class Corrections:
    def __init__(self, records: Any = ()) -> None:
        try:
            self._records = {(r["display"], r["camera"], r["simulated"]): r for r in records}
            self._responses = {
                k: PhotometricResponse.from_json(r["data"]) for k, r in self._records.items()
            }
        except (KeyError, TypeError) as error:
            raise LabError(
                "the model's photometric calibrations are damaged. Copy it again."
            ) from error

    def __bool__(self) -> bool:
        return bool(self._records)

    def records(self) -> list[dict[str, Any]]:
        return [self._records[key] for key in sorted(self._records, key=str)]

    def names(self, shots: Iterable[_Shot]) -> list[str]:
        """Name the pairs of devices, among those of these shots, whose photos are corrected."""
        used = self._records.keys() & _devices(shots)
        return sorted(f"{camera} on {display}" for display, camera, _ in used)

    def renewed(self, catalog: Catalog, shots: Iterable[_Shot]) -> "Corrections":
        """Return a copy that has the current calibrations of these shots' devices."""
        records = self.records()
        for display, camera, simulated in _devices(shots):
            names: dict[str, Any] = {"display": display, "camera": camera, "simulated": simulated}
            found = find_calibration(catalog, CalibrationKind.RESPONSE, **names)
            if found:
                records.append(names | {"calibration": found.hash, "data": dict(found.data)})
        return Corrections(records)

    def method_hash(self, model_hash: str) -> str:
        text = json.dumps([model_hash, self.records()], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest() if self else model_hash

    def apply(self, catalog: Catalog, shot_id: int, photo: Pixels) -> Pixels:
        """Correct a shot's photo, if its pair of devices has a calibration."""
        if not self:
            return photo
        display, camera, simulated, shown_mm = capture_setup(catalog, shot_id)
        response = self._responses.get((display, camera, simulated))
        return response.correct(photo, shown_mm) if response else photo


def _devices(shots: Iterable[_Shot]) -> set[tuple[str | None, str | None, bool]]:
    return {(shot.levels.display, shot.levels.camera, shot.simulated) for shot in shots}


def corrections_of(method: Method) -> Corrections:
    found = getattr(method, "corrections", None)
    return found if isinstance(found, Corrections) else Corrections()
