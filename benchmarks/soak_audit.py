"""Compares the lab after a soak test with the camera's log of what each photo shows."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.soak_devices import truth_path
from captures.catalog import Catalog
from captures.catalog.maintenance.check import check_catalog
from captures.frame import lay_out, render_frame
from captures.photo import read_photo


def stored_photos(lab: Path) -> set[str]:
    return {path.stem for path in (lab / "photos").glob("*/[!.]*")}


def audit(folder: Path, lab: Path, shots: int, seen: set[str]) -> dict:
    """Check the lab. `seen` has every photo that was in the store at any time."""
    with Catalog(lab) as catalog:
        captures = [dict(row) for row in catalog.rows("SELECT * FROM capture_list")]
        findings = check_catalog(catalog)
    accepted = [capture for capture in captures if capture["verdict"] == "accepted"]
    listed = Counter(Path(capture["photo_path"]).stem for capture in captures)
    violations = [
        *findings.problems,
        *(f"{digest} was stored, and has no capture" for digest in seen - listed.keys()),
        *(f"{path} has no row" for path in findings.unlisted),
        *(f"{digest} is listed {n} times" for digest, n in listed.items() if n > 1),
        *_mislabelled(folder, lab, accepted),
        *(
            f"a traceback in {log}"
            for log in folder.glob("*.log")
            if "Traceback" in log.read_text()
        ),
    ]
    distinct = {(capture["cover"], capture["pan_deg"]) for capture in accepted}
    if not len(accepted) == len(distinct) == shots:
        violations.append(f"{len(accepted)} captures count, for {len(distinct)} of {shots} shots")
    verdicts = Counter(capture["reason"] or capture["verdict"] for capture in captures)
    return {"captures": dict(verdicts), "violations": violations}


def _mislabelled(folder: Path, lab: Path, accepted: list[dict]) -> Iterator[str]:
    centres = {}
    for capture in accepted:
        truth = json.loads(
            truth_path(folder, (lab / capture["photo_path"]).read_bytes()).read_text()
        )
        if truth["pose"] != [capture[axis] for axis in ("pan_deg", "tilt_deg", "distance_cm")]:
            yield f"capture {capture['capture']} was taken at {truth['pose']}"
        if (path := capture["cover_path"]) not in centres:
            frame = render_frame(
                read_photo(lab / path).pixels, lay_out((960, 600), 340, (512, 512)), 0
            )
            centres[path] = frame[200:400:20, 380:580:20].mean(2)
        if not np.array_equal(truth["centre"], centres[path]):
            yield f"capture {capture['capture']} shows another cover than {capture['cover']}"
