"""retake, exclude, export, the dataset, backup and merge."""

import shutil

import pytest
from PIL import ExifTags, Image
from torch.utils.data import DataLoader

from lab import CaptureDataset
from tests.lab.cli_runner import (
    cli,
    count,
    query,
    spawn,
    wait_until,
    write_bench,
    write_pairs,
    write_plan,
)

TABLES = [
    "runs",
    "shots",
    "showings",
    "captures",
    "capture_files",
    "rectifications",
    "results",
    "events",
    "files",
]


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("swept")
    plan = write_plan(folder, top="count = 3", sweep="pan_deg = [0, 30]")
    assert cli("run", plan, "--bench", write_bench(folder), "--lab", folder / "lab").status == 0
    return folder / "lab"


@pytest.fixture
def lab(swept, tmp_path):
    return shutil.copytree(swept, tmp_path / "lab")


def summary(lab, run="trial"):
    return cli("decode", run, "--method", "pdq", "--lab", lab, "--json").json


def sizes(lab):
    return {table: count(lab, table) for table in TABLES}


def whole(lab):
    return cli("catalog", "check", "--lab", lab).status == 0


def test_retake_redoes_only_the_chosen_shots_and_keeps_their_photos(lab):
    assert cli("retake", "trial", "--pan", 30, "--cover", "builtin-1.png", "--lab", lab).status == 0
    replaced = query(lab, "SELECT cover, pan_deg FROM capture_list WHERE verdict = 'replaced'")
    assert replaced == [{"cover": "builtin-1.png", "pan_deg": 30}]
    assert (count(lab, "captures"), summary(lab)["n"], summary(lab)["retakes"]) == (7, 6, 1)
    assert whole(lab)


def test_excluded_captures_are_counted_and_can_come_back(lab):
    before = summary(lab)
    assert cli("exclude", "trial", "--shot", 2, "--reason", "a pop-up", "--lab", lab).status == 0
    after = summary(lab)
    assert (after["n"], after["excluded"], after["wrong_pairs"]) == (5, 1, 8)
    assert query(lab, "SELECT shot FROM capture_list WHERE excluded = 'a pop-up'") == [{"shot": 2}]
    assert cli("exclude", "trial", "--shot", 2, "--undo", "--lab", lab).status == 0
    assert summary(lab) == before


@pytest.mark.parametrize(
    ("command", "wanted"),
    [
        (["retake", "trial"], "choose shots"),
        (["retake", "trail", "--shot", "1"], "Did you mean 'trial'"),
        (["retake", "trial", "--camera", "phon"], "Did you mean 'phone'"),
        (["retake", "trial", "--shot", "1", "--pan", "30"], "no shot meets"),
        (["exclude", "trial", "--shot", "1"], "--reason"),
        (["catalog", "merge", "nowhere"], "not a lab folder"),
    ],
)
def test_a_mistake_changes_nothing(lab, command, wanted):
    before, done = sizes(lab), cli(*command, "--lab", lab)
    assert done.status == 2
    assert wanted in done.err
    assert sizes(lab) == before


def test_an_export_reads_back_with_its_labels_and_stays_simulated(lab, tmp_path):
    assert cli("export", "trial", "--out", tmp_path / "out", "--lab", lab).status == 0
    manifest, other = tmp_path / "out" / "pairs.csv", tmp_path / "other"
    assert cli("import", manifest, "--name", "trial", "--lab", other).status == 0
    ours, theirs = summary(lab), summary(other)
    assert (theirs["ber"], theirs["u_ber"], theirs["simulated"]) == (
        ours["ber"],
        ours["u_ber"],
        True,
    )
    labels = "SELECT camera, display, pan_deg, distance_cm FROM shot_list ORDER BY shot"
    assert query(other, labels) == query(lab, labels)

    bare = [",".join(line.split(",")[:3]) for line in manifest.read_text().splitlines()]
    manifest.write_text("\n".join(bare))
    cli("import", manifest, "--name", "trial", "--lab", tmp_path / "third")
    assert summary(tmp_path / "third")["simulated"] is True
    assert "not empty" in cli("export", "trial", "--out", tmp_path / "out", "--lab", lab).err


def test_an_export_carries_no_location(tmp_path):
    manifest, exif = write_pairs(tmp_path, 1), Image.Exif()
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSAreaInformation] = "Secretville"
    for name in ("photo0.jpg", "cover0.png"):
        Image.open(tmp_path / name).copy().save(tmp_path / name, exif=exif.tobytes())
        assert b"Secretville" in (tmp_path / name).read_bytes()
    cli("import", manifest, "--name", "old", "--lab", tmp_path / "lab")
    cli("export", "old", "--out", tmp_path / "out", "--lab", tmp_path / "lab")
    pictures = list((tmp_path / "out").rglob("*.png"))
    assert [dict(Image.open(path).getexif()) for path in pictures] == [{}, {}]


def test_the_dataset_feeds_a_loader_with_workers(lab):
    cli("exclude", "trial", "--shot", 1, "--reason", "glare", "--lab", lab)
    (batch,) = DataLoader(CaptureDataset(lab, ["trial"]), batch_size=8, num_workers=1)
    assert batch["photo"].shape == batch["cover"].shape == (5, 3, 512, 512)
    assert batch["pose"][:, 0].tolist() == [0, 0, 30, 30, 30]
    distances = (batch["photo"][2:, None] - batch["cover"][2:]).abs().mean((2, 3, 4))
    assert distances.argmin(1).tolist() == [0, 1, 2]


def test_a_backup_during_a_run_is_whole(tmp_path):
    lab, copy = tmp_path / "lab", tmp_path / "copy"
    plan, bench = (
        write_plan(tmp_path, top="count = 8"),
        write_bench(tmp_path, camera="exposure_s = 0.3"),
    )
    with spawn("run", plan, "--bench", bench, "--lab", lab) as process:
        wait_until(lambda: count(lab, "captures"), process)
        assert cli("catalog", "backup", copy, "--lab", lab).status == 0
        assert whole(copy)
        assert count(copy, "captures")
        process.communicate()
    assert process.returncode == 0
    assert cli("catalog", "backup", copy, "--lab", lab).status == 0
    assert sizes(copy) == sizes(lab)


def test_a_backup_never_overwrites_captures(lab, tmp_path):
    cli("import", write_pairs(tmp_path, 1), "--name", "old", "--lab", tmp_path / "other")
    refused = cli("catalog", "backup", tmp_path / "other", "--lab", lab)
    assert (refused.status, count(tmp_path / "other", "captures")) == (2, 1)


def test_merging_twice_adds_nothing_and_keeps_the_figures(lab, tmp_path):
    target = tmp_path / "target"
    cli("import", write_pairs(tmp_path, 2, first=7), "--name", "trial", "--lab", target)
    assert "'trial-2'" in cli("catalog", "merge", lab, "--lab", target).out
    once = sizes(target)
    assert "0 runs and 0 captures" in cli("catalog", "merge", lab, "--lab", target).out
    assert sizes(target) == once
    assert summary(target, "trial-2") == summary(lab) | {"run": "trial-2"}
    assert whole(target)


def test_merging_a_copy_brings_its_retakes_and_exclusions(lab, tmp_path):
    copy = shutil.copytree(lab, tmp_path / "copy")
    cli("retake", "trial", "--shot", 1, "--lab", copy)
    cli("exclude", "trial", "--shot", 2, "--reason", "glare", "--lab", copy)
    cli("retake", "trial", "--shot", 3, "--lab", lab)
    assert "0 runs and 1 captures" in cli("catalog", "merge", copy, "--lab", lab).out
    cli("catalog", "merge", lab, "--lab", copy)
    counted = "SELECT uid FROM captures WHERE verdict = 'accepted' ORDER BY shot_id"
    assert query(lab, counted) == query(copy, counted)
    assert [summary(lab)[key] for key in ("planned", "retakes", "excluded")] == [6, 2, 1]
    assert whole(lab)
    assert whole(copy)


def test_one_manifest_imported_in_two_labs_merges_into_one_run(tmp_path):
    for name, n in (("a", 2), ("b", 3)):
        cli("import", write_pairs(tmp_path, n), "--name", "old", "--lab", tmp_path / name)
    cli("catalog", "merge", tmp_path / "b", "--lab", tmp_path / "a")
    assert [count(tmp_path / "a", table) for table in ("runs", "shots", "captures")] == [1, 3, 3]
    assert summary(tmp_path / "a", "old")["n"] == 3
