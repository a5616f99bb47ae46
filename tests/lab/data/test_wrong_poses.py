"""A photo from another pose than the planned one, on each route into a lab."""

import json
import subprocess

import pytest
from PIL import Image

from captures.frame import Layout, lay_out, render_frame
from rigs.pose import Pose
from rigs.virtual.covers import builtin_cover
from tests.captures.pinhole import Pinhole, encode
from tests.lab.cli_runner import COMMAND, cli, query, write_bench, write_plan


def photograph(path, layout, code, cover, pose, *, exif, **aim):
    camera = Pinhole(pose, layout.screen_px, layout.screen_width_mm, **aim)
    tags = Image.Exif()
    if exif:
        tags.get_ifd(0x8769)[0xA405] = 26
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(encode(camera.pixels(render_frame(cover, layout, code)), exif=tags))


def flags(lab, run):
    cells = cli("table", run, "--method", "pdq", "--json", "--lab", lab).json["cells"]
    return {cell["pan_deg"]: "wrong pose" in (cell["flags"] or "") for cell in cells}


def lens_poses(lab, run):
    records = cli("table", run, "--method", "pdq", "--captures", "--json", "--lab", lab).json
    keys = "pan_deg", "lens_pan_deg", "lens_distance_cm", "lens_pose_from"
    return [tuple(record[key] for key in keys) for record in records]


def test_a_slideshows_photo_is_flagged_until_a_right_one_replaces_it(tmp_path):
    lab, folder = tmp_path / "lab", tmp_path / "photos"
    plan = write_plan(tmp_path, top="count = 1", sweep="pan_deg = [0, 30]\ndistance_cm = 45")
    (bench := tmp_path / "bench.toml").write_text('[displays.d]\ndriver = "virtual"\n')

    def show_and_import(pans, *options):
        command = [*COMMAND, "slideshow", plan, "--bench", bench, "--lab", lab, *options]
        subprocess.run(command, input=b"\n" * 9, check=True, capture_output=True)
        showings = query(lab, "SELECT * FROM showings ORDER BY id")[-len(pans) :]
        for showing, pan in zip(showings, pans, strict=True):
            layout = Layout.from_json(json.loads(showing["layout"]))
            frame = layout, showing["code"], builtin_cover(0)
            photograph(folder / f"at{pan}.jpg", *frame, Pose(pan, 0, 45), exif=True, roll_deg=20)
        return cli("import", folder, "--name", "trial", "--lab", lab)

    imported = show_and_import([0, -50])
    assert imported.status == 0
    assert "at-50.jpg (shot 2) from about pan -50°, tilt 0°, 45 cm" in imported.err
    assert "at0.jpg" not in imported.err
    assert flags(lab, "trial") == {0: False, 30: True}
    assert "(p) has photos" in cli("table", "trial", "--lab", lab).out
    assert lens_poses(lab, "trial") == [(0, 0, 45, "plan"), (30, -50, 45, "photo")]

    assert "Wrong pose" not in show_and_import([30], "--again").err
    assert flags(lab, "trial") == {0: False, 30: False}


@pytest.mark.parametrize("cached_from", [1, 1000])
def test_a_manifests_angle_is_checked_without_exif_and_can_be_corrected(
    tmp_path, monkeypatch, cached_from
):
    monkeypatch.setattr("lab.data.wrong_poses._CACHED_FROM", cached_from)
    lab, cover = tmp_path / "lab", builtin_cover(0, 256)[:192]
    Image.fromarray(cover).save(tmp_path / "cover.png")
    layout = lay_out((1280, 800), 345.0, (256, 192))
    photograph(tmp_path / "a.jpg", layout, 5, cover, Pose(-35, 20, 45), exif=False, aim_cm=(6, 3))

    def import_as(pan_deg):
        text = f"photo,cover,pan_deg,distance_cm\na.jpg,cover.png,{pan_deg},90\n"
        (manifest := tmp_path / "pairs.csv").write_text(text)
        return cli("import", manifest, "--name", "old", "--json", "--lab", lab).json["warnings"]

    assert "pan 35°, 90 cm was stated" in import_as(35)[0]
    assert lens_poses(lab, "old") == [(35, pytest.approx(-35, abs=2), None, "photo")]
    assert import_as(-35) == []
    assert flags(lab, "old") == {-35: False}
    assert cli("catalog", "check", "--lab", lab).status == 0


def test_a_sweep_tells_at_once_that_its_stage_lost_steps(tmp_path):
    lab, plan = tmp_path / "lab", write_plan(tmp_path, top="count = 1", sweep="pan_deg = [0, 20]")
    stage = "faults = { lost_steps = [2], lost_deg = 30 }"
    bench = write_bench(tmp_path, display='model = "tn"', camera='model = "webcam"', stage=stage)
    ran = cli("run", plan, "--bench", bench, "--lab", lab)
    assert ran.status == 0
    (event,) = query(lab, "SELECT message FROM events WHERE kind = 'wrong pose'")
    assert "pan 20°, tilt 0°, 30 cm was planned" in event["message"]
    assert "about pan 50°" in ran.err
    assert flags(lab, "trial") == {0: False, 20: True}
    cli("exclude", "trial", "--pan", 20, "--reason", "lost steps", "--lab", lab)
    assert "Wrong pose" not in cli("decode", "trial", "--lab", lab).err
