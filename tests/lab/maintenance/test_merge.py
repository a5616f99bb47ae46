"""`catalog merge` and `export` copy all that is intact, and improve no result."""

import shutil

import pytest

from captures.factors import FACTORS
from tests.lab.cli_runner import cli, count, query
from tests.lab.maintenance.labs import (
    check,
    contents,
    dump,
    flip,
    imported,
    merge,
    released,
    sql,
    stored,
    summary,
    write,
)


@pytest.fixture
def joined(tmp_path):
    return tmp_path / "joined"


@pytest.mark.parametrize("column", ["photo_path", "cover_path"])
@pytest.mark.parametrize("damage", [flip, lambda path: path.unlink()])
def test_a_bad_file_is_named_and_a_later_merge_brings_it(original, lab, joined, column, damage):
    path = stored(lab, column)
    damage(lab / path)
    done = merge(lab, joined)
    assert done.status == 1
    assert path in done.err
    assert summary(joined) == summary(original)
    assert f"{path} is missing" in check(joined).out
    assert [merge(original, joined).status, check(joined).status] == [0, 0]
    assert count(joined, "captures") == 3


@pytest.mark.parametrize("column", ["photo_path", "cover_path"])
def test_an_export_leaves_out_only_the_bad_pair(lab, tmp_path, column):
    shutil.rmtree(lab / "rectified")
    flip(lab / stored(lab, column))
    done = cli("export", "old", "--out", tmp_path / "out", "--lab", lab)
    assert done.status == 1
    assert (lab / stored(lab, column)).name in done.err
    assert len(contents(tmp_path / "out")) == 5
    again = cli("import", tmp_path / "out" / "pairs.csv", "--name", "new", "--lab", lab, "--json")
    assert (again.status, again.json["added"]) == (0, 2)


def test_merging_a_backup_repairs_a_photo(original, lab):
    flip(lab / stored(lab))
    assert "1 missing or damaged files repaired" in merge(original, lab).out
    assert check(lab).status == 0


@pytest.mark.parametrize(
    "damage", ["UPDATE features SET data = x'00' WHERE result_id = 1", "UPDATE keys SET key = ''"]
)
def test_a_damaged_result_is_left_out_and_decoded_again(original, lab, joined, damage):
    sql(lab, damage)
    assert [merge(lab, joined).status, check(joined).status] == [1, 0]
    assert summary(joined) == summary(original)


def test_a_damaged_catalog_is_not_merged(lab, joined):
    sql(lab, "DELETE FROM covers WHERE id = 1")
    assert (merge(lab, joined).status, count(joined, "files")) == (2, 0)


def test_models_tables_and_reports_are_copied_and_replace_nothing(tmp_path, joined):
    lab = released(tmp_path / "lab")
    imported(joined, "OLD", n=1, first=9)
    write(joined / "models" / "Tuned.safetensors", b"another model")
    for path in ("reports/old/index.html", "reports/angles/index.html", "ablations/note.txt"):
        write(lab / path, b"<html></html>")
    sql(lab, "UPDATE runs SET plan = '{\"methods\": [\"tuned\"]}' WHERE name = 'old'")
    model, plan = lab / "models" / "tuned.safetensors", "SELECT plan FROM runs WHERE name = 'old-2'"
    flip(model)
    assert "models/tuned.safetensors" in merge(lab, joined).err
    assert "tuned-not-merged" in query(joined, plan)[0]["plan"]

    flip(model)
    assert merge(lab, joined).status == 0
    (arrived,) = (joined / "models").glob("tuned-*")
    assert arrived.read_bytes() == model.read_bytes()
    assert arrived.stem in query(joined, plan)[0]["plan"]
    assert (joined / "models" / "Tuned.safetensors").read_bytes() == b"another model"
    assert list(contents(joined / "reports")) == ["angles/index.html"]
    assert len(contents(joined / "other-versions" / "reports" / "old")) == 1
    assert (joined / "ablations" / "note.txt").exists()
    tables = [cli("table", "--frozen", "first", "--lab", each).out for each in (lab, joined)]
    assert tables[0] == tables[1] != ""

    before = dump(joined), contents(joined).keys()
    merge(lab, joined)
    assert (dump(joined), contents(joined).keys()) == before


def test_an_exclusion_that_was_undone_stays_undone_in_both_labs(lab, joined):
    cli("exclude", "old", "--shot", 1, "--shot", 2, "--reason", "glare", "--lab", lab)
    sql(lab, "UPDATE events SET at = '2020-01-01T00:00:00.000+00:00'")
    merge(lab, joined)
    assert count(joined, "events") == count(lab, "events")
    cli("exclude", "old", "--shot", 1, "--undo", "--lab", joined)
    merge(lab, joined)
    merge(joined, lab)
    assert [summary(each)["excluded"] for each in (lab, joined)] == [1, 1]


def test_an_older_copy_does_not_bring_back_a_capture_that_has_failed_since(original, lab):
    sql(
        lab,
        "UPDATE captures SET verdict = 'rejected', reason = 'nothing found' WHERE id = 1;"
        "UPDATE shots SET state = 'failed', capture_id = NULL WHERE capture_id = 1",
    )
    before = summary(lab)
    assert (merge(original, lab).status, summary(lab)) == (0, before)
    assert before["failed"] == 1


@pytest.mark.parametrize("column", [*(f.planned_column for f in FACTORS.values()), "repeat"])
def test_shots_that_differ_in_one_factor_stay_two_shots(tmp_path, column):
    ours, theirs = released(tmp_path / "ours"), released(tmp_path / "theirs")
    sql(
        theirs,
        "CREATE TEMP TABLE shot AS SELECT * FROM shots WHERE marked_by IS NULL "
        "AND run_id IN (SELECT id FROM runs WHERE kind = 'sweep') LIMIT 1;"
        f"UPDATE shot SET id = NULL, state = 'pending', capture_id = NULL, {column} = 77;"
        "INSERT INTO shots SELECT * FROM shot",
    )
    before = count(ours, "shots")
    assert count(theirs, "shots") == before + 1
    for _ in range(2):
        assert merge(theirs, ours).status == 0
        assert count(ours, "shots") == before + 1
    assert len(query(ours, f"SELECT id FROM shots WHERE {column} = 77")) == 1
