"""A whole sweep through real libgphoto2, whose virtual camera photographs what a display shows."""

import hashlib
import json
import os
from pathlib import Path

from rigs.pose import Pose
from rigs.virtual.display import VirtualDisplay
from rigs.virtual.optics import photograph
from tests.lab.cli_runner import cli, query, write_plan
from tests.rigs.cameras.vcamera import PADDED_BYTES, Scene

SHOTS = 28  # the virtual card is full after 26


class WatchedDisplay(VirtualDisplay):
    """Puts a photo of each frame where the virtual camera finds its scene."""

    def show(self, frame):
        super().show(frame)
        jpeg = photograph(frame, "tn", "webcam", Pose(0, 0, 40))
        assert len(jpeg) <= PADDED_BYTES
        Path(os.environ["VCAMERADIR"], "scene.jpg").write_bytes(jpeg.ljust(PADDED_BYTES, b"\0"))


def test_a_sweep_survives_a_full_card_with_every_shot_once(tmp_path, monkeypatch):
    Scene(tmp_path, monkeypatch, b"")
    plan = write_plan(
        tmp_path, top=f"count = {SHOTS // 4}\nrepeats = 4", sweep="distance_cm = [40]"
    )
    bench, lab = tmp_path / "bench.toml", tmp_path / "lab"
    bench.write_text(
        f'[displays.screen]\ndriver = "{__name__}:WatchedDisplay"\nmodel = "tn"\nsettle_s = 0\n'
        '[cameras.body]\ndriver = "gphoto2"\nserial = "0.1"\nconfig = { f-number = 8 }\n'
        '[stage]\ndriver = "virtual"\n'
    )
    done = cli("run", plan, "--bench", bench, "--lab", lab)
    assert done.status == 0, done.err
    (fault,) = query(lab, "SELECT * FROM events WHERE kind = 'fault'")
    assert "card or memory is full" in str(fault)

    captures = query(lab, "SELECT * FROM captures JOIN files USING (sha256)")
    assert len({row["shot_id"] for row in captures}) == len(captures) == SHOTS
    assert {(row["verdict"], row["route"], row["simulated"]) for row in captures} == {
        ("accepted", "gphoto2", 1)
    }
    for row in captures:
        assert hashlib.sha256((lab / row["path"]).read_bytes()).hexdigest() == row["sha256"]
        assert json.loads(row["details"])["file"]["settings"]["f-number"] == "f/8"

    summary = cli("decode", "trial", "--lab", lab, "--json").json
    assert (summary["decoded"], summary["simulated"]) == (SHOTS, True)
    assert summary["ber"] < 15 < 35 < summary["u_ber"]
