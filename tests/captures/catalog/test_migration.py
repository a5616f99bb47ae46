"""The migration of the first release's catalog."""

import sqlite3
import subprocess
import sys

import pytest

from captures import Catalog
from tests.lab.cli_runner import query
from tests.lab.maintenance.killing import killed_copies
from tests.lab.maintenance.labs import dump, problems, released, sql

NEW_COLUMNS = {"deleted_at": None, "conditions": "{}", "channel": ""}
NEW_COLUMNS |= {"seen_covers": None, "notes": "[]", "imported": 0}


@pytest.fixture
def lab(tmp_path):
    return released(tmp_path / "lab", migrated=False)


def rows(lab):
    names = query(lab, "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
    own = (row["name"] for row in names if not row["name"].startswith(("_", "sqlite_")))
    return {name: query(lab, f"SELECT * FROM {name}") for name in own}


def assert_migrated(lab, before):
    after = rows(lab)
    for name, old_rows in before.items():
        for old, new in zip(old_rows, after[name], strict=True):
            assert list(new)[: len(old)] == list(old)
            assert new == old | {key: NEW_COLUMNS[key] for key in new.keys() - old.keys()}
    assert query(lab, "PRAGMA user_version") == [{"user_version": 3}]
    assert problems(lab) == []


def test_every_row_keeps_its_id_and_the_foreign_keys_hold(lab):
    sql(lab, "CREATE VIEW mine AS SELECT run, ber FROM result_list")
    before = rows(lab)
    assert all(before[name] for name in ("runs", "shots", "results", "features", "mine"))
    with Catalog(lab) as catalog:
        for table in ("runs", "shots", "results"):
            with pytest.raises(sqlite3.IntegrityError):
                catalog.execute(f"DELETE FROM {table}")
    assert_migrated(lab, before)


@pytest.mark.posix("fork and SIGKILL")
def test_a_kill_at_any_step_leaves_one_whole_format(lab, tmp_path):
    before, text = rows(lab), dump(lab)
    *killed, whole = killed_copies(lab, tmp_path / "copies", "runs")[0]
    assert len(killed) >= 6
    assert all(dump(copy) == text for copy in killed)
    Catalog(killed[-1]).close()
    for copy in (killed[-1], whole):
        assert_migrated(copy, before)


def test_two_processes_may_open_it_at_once(lab):
    before = rows(lab)
    script = (
        "import sys, sqlite_utils; from captures import Catalog; print(flush=True); input(); "
        "print(Catalog(sys.argv[1]).value('SELECT count(*) FROM shot_list'))"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    both = [subprocess.Popen([sys.executable, "-c", script, lab], **pipes) for _ in range(2)]
    for process in both:
        process.stdout.readline()
    for process in both:
        print(file=process.stdin, flush=True)
    assert [process.communicate()[0].strip() for process in both] == ["8", "8"]
    assert_migrated(lab, before)
