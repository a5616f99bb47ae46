"""A lab of any size, made by copying the rows of one small virtual sweep.

The copies share that sweep's files. Each is still read and decoded as a separate capture.
"""

import json
import subprocess
import sys
from pathlib import Path

from captures.catalog import Catalog

COVERS = 100
PANS = list(range(-45, 50, 10))
DISPLAYS, CAMERAS = ["d1", "d2"], ["c1", "c2", "c3", "c4", "c5"]
PER_REPEAT = COVERS * len(PANS) * len(DISPLAYS) * len(CAMERAS)


def small_lab(folder: Path) -> Path:
    """Create a lab whose run "seed" has one capture of each cover."""
    plan, bench = folder / "plan.toml", folder / "bench.toml"
    plan.write_text(f'name = "seed"\ncovers = "builtin"\ncount = {COVERS}\nmethods = ["pdq"]')
    tables = [*(f"displays.{n}" for n in DISPLAYS), *(f"cameras.{n}" for n in CAMERAS), "stage"]
    bench.write_text("".join(f'[{table}]\ndriver = "virtual"\n' for table in tables))
    plan.write_text(plan.read_text() + '\ndisplays = ["d1"]\ncameras = ["c1"]')
    command = [sys.executable, "-m", "lab", "run", plan, "--bench", bench, "--lab", folder / "lab"]
    subprocess.run(command, check=True, capture_output=True)
    return folder / "lab"


def add_run(lab: Path, name: str, captures: int, *, distinct: bool = False) -> None:
    """Add a run over 100 treatments, with enough repeats for that many captures.

    Training takes each photo once, so with `distinct` the copies claim hashes of their own.
    """
    with Catalog(lab) as catalog, catalog.transaction():
        seed = dict(catalog.rows("SELECT * FROM runs WHERE name = 'seed'")[0])
        plan = json.loads(seed["plan"]) | {"displays": DISPLAYS, "cameras": CAMERAS}
        plan |= {"name": name, "methods": ["paper"], "sweep": plan["sweep"] | {"pan_deg": PANS}}
        unique = {"id": None, "uid": name, "name": name, "plan": json.dumps(plan)}
        run_id = catalog.insert("runs", seed | unique)
        templates = [_rows_of(catalog, shot) for shot in catalog.rows(_SEED_SHOTS, [seed["id"]])]
        for number in range(captures):
            rest, cover = divmod(number, COVERS)
            rest, pan = divmod(rest, len(PANS))
            rest, camera = divmod(rest, len(CAMERAS))
            repeat, display = divmod(rest, len(DISPLAYS))
            labels = {"display": DISPLAYS[display], "camera": CAMERAS[camera], "repeat": repeat}
            labels |= {"pan_deg": PANS[pan], "stage_pan_deg": PANS[pan], "run_id": run_id}
            shot, showing, capture, rectification = templates[cover]
            if distinct:
                capture = capture | {"sha256": f"{number:064x}"}
                file = {"sha256": capture["sha256"], "path": f"photos/{number}", "size_bytes": 0}
                catalog.insert("files", file)
            _copy(catalog, [shot, showing, capture, rectification], labels, f"{name}-{number}")


_SEED_SHOTS = "SELECT * FROM shots WHERE run_id = ? AND state = 'captured'"


def _rows_of(catalog: Catalog, shot) -> list[dict]:
    capture = catalog.rows("SELECT * FROM captures WHERE id = ?", [shot["capture_id"]])[0]
    showing = catalog.rows("SELECT * FROM showings WHERE id = ?", [capture["showing_id"]])[0]
    found = catalog.rows("SELECT * FROM rectifications WHERE id = ?", [capture["rectification_id"]])
    return [dict(row) | {"id": None} for row in (shot, showing, capture, found[0])]


def _copy(catalog: Catalog, rows: list[dict], labels: dict, uid: str) -> None:
    shot, showing, capture, rectification = rows
    shot_id = catalog.insert("shots", shot | labels | {"state": "pending", "capture_id": None})
    showing_id = catalog.insert("showings", showing | {"run_id": labels["run_id"]})
    unique = {"uid": uid, "shot_id": shot_id, "showing_id": showing_id}
    capture_id = catalog.insert("captures", capture | unique)
    file = {"capture_id": capture_id, "position": 0, "name": "IMG.JPG", "sha256": capture["sha256"]}
    catalog.insert("capture_files", file)
    current = catalog.insert("rectifications", rectification | {"capture_id": capture_id})
    catalog.update("captures", capture_id, {"rectification_id": current})
    catalog.update("shots", shot_id, {"state": "captured", "capture_id": capture_id})
