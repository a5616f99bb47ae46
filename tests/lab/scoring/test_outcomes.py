"""Retakes, given corners, exclusions and pooled runs: what counts, and what is said about it."""

import shutil

import pytest

from captures.catalog import Catalog
from tests.lab import small_lab
from tests.lab.cli_runner import cli, count, query, write_pairs
from tests.lab.small_lab import RIGHT, SHIFTED, UNLOCATABLE, bench, click, decode, import_photos

RATES = ("n", "failed", "ber", "u_ber", "closest_wrong", "false_accepts", "false_rejects")


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    lab = tmp_path_factory.mktemp("start") / "lab"
    small_lab.sweep(lab)
    small_lab.write_photos(lab.parent)
    import_photos(lab)
    return lab


@pytest.fixture
def lab(start, tmp_path):
    return shutil.copytree(start.parent, tmp_path / "copy") / "lab"


def rates(summary):
    return {name: summary[name] for name in RATES}


def shoot(lab, *args, **devices):
    return cli(*args, "--bench", bench(lab.parent, **devices), "--lab", lab, "--json")


def cells(lab, *args):
    return small_lab.table(lab, *args, "--json").json["cells"]


def words(lab, *args):
    return " ".join(small_lab.table(lab, *args).out.split())


def change(lab, *statements):
    with Catalog(lab) as catalog:
        for sql in statements:
            catalog.execute(sql)


def test_an_interrupted_retake_changes_nothing_and_resume_finishes_it(lab):
    before = rates(decode(lab, "trial"))
    stopped = shoot(lab, "retake", "trial", "--camera", "phone", stage="faults.alarm = [1]")
    assert (stopped.status, stopped.json["not_retaken"]) == (1, 3)
    assert "nimark-lab resume trial" in stopped.err
    assert rates(decode(lab, "trial")) == before

    done = shoot(lab, "resume", "trial")
    assert (done.status, done.json["captured"], count(lab, "captures")) == (0, 3, 9)
    assert (shoot(lab, "resume", "trial").status, count(lab, "captures")) == (0, 9)


def test_a_retake_with_only_rejected_photos_keeps_the_earlier_one_and_ends(lab):
    before = decode(lab, "trial")
    done = shoot(lab, "retake", "trial", "--shot", 1, camera=UNLOCATABLE)
    assert (done.status, done.json["not_retaken"]) == (1, 1)
    assert "keeps its earlier one" in done.err
    assert decode(lab, "trial") == before | {
        "retakes": 1,
        "by_corners": {"markers": before["by_corners"]["markers"] | {"retakes": 1}},
    }
    shoot(lab, "resume", "trial")
    assert count(lab, "captures") == 7


def test_shots_that_the_first_release_reopened_get_their_outcomes_back(lab):
    before = rates(decode(lab, "trial"))
    change(
        lab,
        "UPDATE captures SET verdict = 'replaced' WHERE verdict = 'accepted' AND shot_id <= 3",
        "UPDATE shots SET state = 'pending', capture_id = NULL WHERE id <= 3",
    )
    assert rates(decode(lab, "trial")) == before
    assert (shoot(lab, "resume", "trial").json["captured"], count(lab, "captures")) == (3, 9)


@pytest.mark.parametrize(("run", "route"), [("trial", "markers"), ("old", "detected")])
def test_a_clicked_photo_stays_a_failure_of_its_route_even_if_excluded(lab, run, route):
    before = rates(decode(lab, run))
    assert click(lab, run)
    after = decode(lab, run)
    assert rates(after) == rates(after["by_corners"][route]) == before
    assert (after["by_corners"]["given"]["n"], after["corners_added"]) == (1, 1)
    assert [rates(cell) for cell in cells(lab, run) if cell["corners_from"] == route] == [before]
    assert "In all: 1 failed" in words(lab, run)
    assert "given after the automatic search: 1." in words(lab, run)

    shot = {"trial": 2, "old": 6}[run]
    assert cli("exclude", run, "--shot", shot, "--reason", "blur", "--lab", lab).status == 0
    assert rates(decode(lab, run)) == before


def test_only_a_new_photo_clears_a_clicked_failure(lab):
    click(lab, "trial")
    assert shoot(lab, "resume", "trial", "--retry-failed").status == 0
    summary = decode(lab, "trial")
    assert (list(summary["by_corners"]), summary["n"], summary["failed"]) == (["markers"], 3, 0)


@pytest.mark.parametrize("by_first_release", [False, True])
def test_corners_in_a_manifest_leave_the_automatic_results_in_place(start, lab, by_first_release):
    before = rates(decode(start, "old"))
    assert before["false_rejects"] == pytest.approx(200 / 3)
    if by_first_release:
        change(lab, "DELETE FROM events WHERE kind = 'not located'")
    turned = "260 200 60 200 60 40 260 40"
    import_photos(lab, (RIGHT, turned, RIGHT))
    after = decode(lab, "old")
    assert rates(after) == rates(after["by_corners"]["detected"]) == before
    assert (after["by_corners"]["given"]["n"], after["revised"]) == (3, 0)
    assert after["by_corners"]["given"]["ber"] < before["ber"]

    import_photos(lab, (SHIFTED, turned, RIGHT))
    assert rates(decode(lab, "old")) == before
    assert "revised without a new photo: 1." in words(lab, "old")


def test_changed_labels_are_disclosed_and_logged(lab):
    import_photos(lab, (None, None, ""), camera="other")
    assert (decode(lab, "old")["revised"], decode(lab, "old")["failed"]) == (1, 1)
    logged = query(lab, "SELECT message FROM events WHERE kind = 'corrected'")
    assert logged == [{"message": "camera from 'phone' to 'other'"}]


def test_an_exclusion_is_shown_with_the_rates_that_it_changed(lab):
    before = decode(lab, "old")
    cli("exclude", "old", "--shot", 5, "--reason", "upside down", "--lab", lab)
    for after in (decode(lab, "old"), *cells(lab, "old")):
        assert (after["n"], after["excluded"], after["false_rejects"]) == (1, 1, 50)
        for rate in ("ber", "false_accepts", "false_rejects"):
            assert after[f"{rate}_with_excluded"] == before[rate]
    printed = cli("decode", "old", "--method", "pdq", "--lab", lab).out
    for text in (printed, words(lab, "old")):
        assert "in no rate: 1. With them: BER" in text
        assert "false rejects 66.67%" in text


def test_an_unreadable_photo_has_a_count_of_its_own(lab):
    shutil.rmtree(lab / "rectified")
    for row in query(lab, "SELECT photo_path FROM capture_list WHERE run = 'old'"):
        (lab / row["photo_path"]).write_bytes(b"rot")
    change(lab, "DELETE FROM features", "DELETE FROM results")
    (cell,) = cells(lab, "old")
    assert [cell[name] for name in ("planned", "n", "undecoded", "failed")] == [3, 0, 2, 1]
    assert cell["false_rejects"] == 100
    assert "counted as false rejects: 2 " in words(lab, "old")


def test_a_photo_in_two_runs_counts_once_whether_it_failed_or_not(lab):
    alone = rates(decode(lab, "old"))
    import_photos(lab, name="again")
    for runs in (("old", "again"), ("again", "old")):
        (cell,) = cells(lab, *runs)
        assert (rates(cell), cell["planned"], cell["duplicates"]) == (alone, 3, 3)
        assert cell["wrong_pairs"] == 2
    assert "Duplicates: 3 shots" in words(lab, "old", "again")
    lines = small_lab.table(lab, "old", "again", "--captures", "--json").json
    assert [line["run"] for line in lines if line["counted"]] == ["old", "old"]


def test_a_duplicate_counts_where_its_first_copy_is_not_pooled_with_it(tmp_path):
    lab, header = tmp_path / "lab", "photo,cover,corners,camera"
    for name, first in (("a", 0), ("b", 2)):
        manifest = write_pairs(tmp_path, 4, header, "{photo},{cover},whole," + name, first)
        cli("import", manifest, "--name", name, "--lab", lab)

    def counts(*args):
        return [(cell["n"], cell["wrong_pairs"]) for cell in cells(lab, "a", "b", *args)]

    assert counts("--pool", "camera") == [(6, 14)]
    assert counts() == [(4, 12), (2, 2)]
    assert counts("--camera", "b") == [(4, 12)]
    assert counts("--rows", "run", "--pool", "camera") == [(4, 12), (4, 12)]
    assert "do not add them up" in words(lab, "a", "b", "--rows", "run", "--pool", "camera")


def test_the_report_says_what_the_table_says(lab):
    click(lab, "old")
    cli("exclude", "old", "--shot", 5, "--reason", "upside down", "--lab", lab)
    assert cli("report", "old", "--method", "pdq", "--lab", lab).status == 0
    page = (lab / "reports" / "old" / "index.html").read_text("utf-8")
    summary = page[page.index('id="summary"') : page.index('id="poses"')]
    for part in ("1 failed", "given after the automatic search: 1.", "false rejects 66.67%"):
        assert part in summary
