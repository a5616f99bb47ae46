"""The photometric calibrations that a fine-tuned method carries, and applies before its restorer.

They are copies inside the weights file and part of the method's hash, so calibrating again
changes no result.
"""

import hashlib
import json
from collections.abc import Iterable
from typing import Any, Protocol

from captures.calibration import PhotometricResponse
from captures.catalog import Catalog
from captures.catalog.calibrations import find_calibration
from lab.errors import LabError
from lab.methods.protocol import Method
from rigs.protocols import Pixels

KIND = "response"

_SHOT = """
SELECT display, camera, captures.simulated, shown_width_mm, shown_height_mm FROM shots
JOIN captures ON captures.id = shots.capture_id
LEFT JOIN showings ON showings.id = showing_id WHERE shots.id = ?
"""


class _Taken(Protocol):
    @property
    def display(self) -> str | None: ...
    @property
    def camera(self) -> str | None: ...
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

    def names(self, shots: Iterable[_Taken]) -> list[str]:
        """The pairs among these shots' devices whose photos are corrected."""
        used = self._records.keys() & {(s.display, s.camera, s.simulated) for s in shots}
        return sorted(f"{camera} on {display}" for display, camera, _ in used)

    def renewed(self, catalog: Catalog, shots: Iterable[_Taken]) -> "Corrections":
        """These, and in their place the calibrations now in force for these shots."""
        records = self.records()
        for display, camera, simulated in {(s.display, s.camera, s.simulated) for s in shots}:
            names = {"display": display, "camera": camera, "simulated": simulated}
            found = find_calibration(
                catalog, KIND, camera=camera, display=display, simulated=simulated
            )
            if found:
                records.append(names | {"calibration": found.hash, "data": dict(found.data)})
        return Corrections(records)

    def method_hash(self, model_hash: str) -> str:
        text = json.dumps([model_hash, self.records()], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest() if self else model_hash

    def apply(self, catalog: Catalog, shot_id: int, photo: Pixels) -> Pixels:
        """A photo from a pair without a calibration comes back as it is."""
        if not self:
            return photo
        display, camera, simulated, width_mm, height_mm = catalog.rows(_SHOT, [shot_id])[0]
        response = self._responses.get((display, camera, bool(simulated)))
        shown_mm = (width_mm, height_mm) if width_mm else None
        return response.correct(photo, shown_mm) if response else photo


def corrections_of(method: Method) -> Corrections:
    found = getattr(method, "corrections", None)
    return found if isinstance(found, Corrections) else Corrections()
