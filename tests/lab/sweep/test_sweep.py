import json
import shutil

import pytest

from tests.lab.cli_runner import cli, count, query, write_bench, write_plan


@pytest.fixture
def lab(tmp_path):
    return tmp_path / "lab"


def run(tmp_path, *extra, plan=None, **bench):
    files = write_plan(tmp_path, **plan or {}), "--bench", write_bench(tmp_path, **bench)
    return cli("run", *files, "--lab", tmp_path / "lab", "--json", *extra)


def verdicts(lab):
    rows = query(lab, "SELECT verdict, reason FROM capture_list ORDER BY capture")
    return sorted(row["reason"] or row["verdict"] for row in rows)


def test_the_starter_files_run_and_decode_with_nimark(tmp_path, lab):
    assert cli("init", tmp_path).status == 0
    done = cli("run", tmp_path / "plan.toml", "--bench", tmp_path / "bench.toml", "--lab", lab)
    assert done.status == 0, done.err
    assert "SIMULATED" in done.out

    moved = shutil.move(lab, tmp_path / "moved elsewhere")
    summary = cli("decode", "angles", "--lab", moved, "--json").json
    assert summary["method"] == "paper"
    assert summary["simulated"] is True
    assert [summary[key] for key in ("planned", "captured", "failed", "decoded")] == [16, 16, 0, 16]
    assert 0 < summary["ber"] < 15
    assert 40 < summary["u_ber"] < 60
    assert summary["false_accepts"] == 0
    assert cli("catalog", "check", "--lab", moved).status == 0
    assert cli("runs", "--lab", moved, "--json").json[0]["captured"] == 16


def test_init_leaves_existing_files_alone(tmp_path):
    (tmp_path / "plan.toml").write_text("mine", "utf-8")
    assert "left as it is" in cli("init", tmp_path).err
    assert (tmp_path / "plan.toml").read_text("utf-8") == "mine"


def test_a_run_records_its_snapshots_and_the_shown_size(tmp_path, lab):
    assert run(tmp_path, camera='note = "room light off"').status == 0
    stored = query(lab, "SELECT * FROM runs")[0]
    assert json.loads(stored["plan"])["cameras"] == ["phone"]
    assert json.loads(stored["bench"])["data"]["stage"] == {"driver": "virtual"}
    assert json.loads(stored["versions"])["methods"]["pdq"]
    capture = query(lab, "SELECT * FROM capture_list")[0]
    assert capture["shown_width_px"] > 500
    assert 100 < capture["shown_width_mm"] < 400
    assert json.loads(capture["details"])["camera"]["note"] == "room light off"


def test_a_dry_run_counts_and_creates_nothing(tmp_path, lab):
    plan = {"sweep": 'mode = "grid"\npan_deg = [0, 30]\ndistance_cm = [30, 40, 50]'}
    done = run(tmp_path, "--dry-run", plan=plan)
    assert (done.status, done.json["shots"], done.json["poses"]) == (0, 12, 6)
    assert done.json["time_s"] > 0
    assert done.json["disk_mb"] > 0
    assert not lab.exists()


def test_a_pose_out_of_reach_is_named_and_nothing_is_stored(tmp_path, lab):
    plan = {"sweep": "distance_cm = [30, 2000]"}
    dry = run(tmp_path, "--dry-run", plan=plan)
    assert dry.status == 1
    assert "2000 cm" in dry.json["out_of_reach"][0]
    refused = run(tmp_path, plan=plan)
    assert refused.status == 2
    assert "out of reach" in refused.err
    assert count(lab, "runs") == 0


@pytest.mark.parametrize(
    ("fault", "kept"),
    [
        ("stale = [2]", ["stale frame"]),
        ("half_file = [1]", ["broken file"]),
        ("timeout = [1]", []),
        ("disconnect = [2]", []),
    ],
)
def test_a_fault_is_retaken_and_its_photo_kept(tmp_path, lab, fault, kept):
    done = run(tmp_path, camera=f"faults.{fault}")
    assert done.status == 0, done.err
    assert done.json["summaries"][0]["retakes"] == 1
    assert verdicts(lab) == ["accepted", "accepted", *kept]
    assert cli("catalog", "check", "--lab", lab).status == 0


def test_blur_causes_a_retake_only_under_a_limit(tmp_path, lab):
    camera = "faults.blur = [1]"
    assert run(tmp_path, camera=camera).json["summaries"][0]["retakes"] == 0
    limited = run(tmp_path, camera=camera, plan={"name": "sharp", "checks": "max_blur_px = 1.6"})
    assert limited.json["summaries"][0]["retakes"] == 1
    assert "blurred" in verdicts(lab)


def test_a_failed_shot_is_a_false_reject_until_resume_retries_it(tmp_path, lab):
    done = run(tmp_path, camera="faults.half_file = [1]", plan={"checks": "retakes = 0"})
    assert done.status == 1
    assert (done.json["captured"], done.json["failed"]) == (1, 1)
    assert done.json["summaries"][0]["false_rejects"] == 50
    assert cli("resume", "trial", "--lab", lab, "--json").json["failed"] == 1

    mended = write_bench(tmp_path)
    again = cli("resume", "trial", "--retry-failed", "--bench", mended, "--lab", lab, "--json")
    assert (again.status, again.json["captured"]) == (0, 2)
    assert verdicts(lab) == ["accepted", "accepted", "broken file"]


def test_a_failing_camera_is_suspended_while_the_other_goes_on(tmp_path, lab):
    more = '[cameras.spare]\ndriver = "virtual"'
    plan = {"top": "count = 4", "checks": "retakes = 0\nsuspend_after = 3"}
    done = run(tmp_path, camera="faults.timeout = 1.0", more=more, plan=plan)
    assert done.status == 1
    assert list(done.json["suspended"]) == ["phone"]
    states = query(lab, "SELECT DISTINCT camera, state FROM shot_list ORDER BY camera")
    assert [tuple(row.values()) for row in states] == [("phone", "pending"), ("spare", "captured")]
    assert done.json["summaries"][0]["false_rejects"] == 0

    mended = write_bench(tmp_path, more=more)
    assert cli("resume", "trial", "--bench", mended, "--lab", lab).status == 0
    assert count(lab, "captures") == 8


def test_a_display_that_drops_out_is_reopened(tmp_path, lab):
    done = run(tmp_path, display="faults.disconnect = [2]")
    assert (done.status, done.json["captured"]) == (0, 2)
    assert query(lab, "SELECT device FROM events WHERE kind = 'fault'") == [{"device": "screen"}]


def test_a_stage_alarm_stops_the_run(tmp_path, lab):
    done = run(tmp_path, stage="faults.alarm = [2]", plan={"sweep": "pan_deg = [0, 20, 40]"})
    assert done.status == 1
    assert done.json["stopped"]
    assert (done.json["captured"], done.json["pending"]) == (2, 4)


def test_a_run_with_photos_is_never_replaced(tmp_path, lab):
    assert run(tmp_path).status == 0
    again = run(tmp_path)
    assert again.status == 2
    assert "resume" in again.err
    assert run(tmp_path, "--name", "second").status == 0
    assert count(lab, "captures") == 4


def test_a_run_without_photos_is_replaced(tmp_path, lab):
    assert run(tmp_path, camera="faults.timeout = 1.0").status == 1
    assert run(tmp_path).status == 0
    assert (count(lab, "runs"), count(lab, "shots")) == (1, 2)


def test_resume_refuses_a_bench_with_other_geometry(tmp_path, lab):
    run(tmp_path, display="width_cm = 34", camera="faults.timeout = 1.0")
    other = write_bench(tmp_path, display="width_cm = 50")
    refused = cli("resume", "trial", "--bench", other, "--lab", lab)
    assert refused.status == 2
    assert "width_cm" in refused.err


def test_a_cover_too_large_for_the_screen_is_refused_before_any_photo(tmp_path, lab):
    done = run(tmp_path, plan={"top": "count = 2\nframe.size = 90"})
    assert done.status == 2
    assert "builtin-0.png" in done.err
    assert count(lab, "captures") == 0


def test_the_codes_in_the_frames_are_those_of_the_first_release(tmp_path):
    """They are in every photo, so simulated results change with them."""
    plan = write_plan(tmp_path, top="count = 1\nrepeats = 2", sweep="pan_deg = [0, 20]")
    assert cli("run", plan, "--bench", write_bench(tmp_path), "--lab", tmp_path / "lab").status == 0
    codes = query(tmp_path / "lab", "SELECT code FROM showings ORDER BY id")
    assert [row["code"] for row in codes] == [9200855, 4109650, 13991047, 11604105]
