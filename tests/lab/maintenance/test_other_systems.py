"""Files that another program holds, and names that Windows or macOS refuse."""

import os
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pathvalidate import is_valid_filename

from captures import store
from captures.file_names import portable
from nimark import atomic
from rigs.web.pairing import write_private
from tests.lab.cli_runner import cli, count, write_pairs
from tests.lab.maintenance.labs import back_up, contents, imported, merge, sql


def hold(monkeypatch, call, times):
    """Refuse each path this many times, as Windows does while a scanner has it open."""
    real, refused = getattr(os, call), []

    def refusing(*paths, **options):
        if refused.count(paths) < times:
            refused.append(paths)
            raise PermissionError(13, "The file is being used by another process")
        return real(*paths, **options)

    monkeypatch.setattr(os, call, refusing)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)


@pytest.mark.parametrize("write", [store.write_atomically, atomic.write_atomically, write_private])
def test_a_write_waits_for_a_virus_scanner(tmp_path, monkeypatch, write):
    hold(monkeypatch, "replace", 3)
    write(tmp_path / "file", b"new")
    assert contents(tmp_path) == {"file": b"new"}


@pytest.mark.parametrize("write", [store.write_atomically, atomic.write_atomically])
def test_a_file_that_stays_open_is_named_and_kept(tmp_path, monkeypatch, write):
    (tmp_path / "plot.pdf").write_bytes(b"old")
    hold(monkeypatch, "replace", 1000)
    with pytest.raises(PermissionError, match=r"another program.*plot\.pdf"):
        write(tmp_path / "plot.pdf", b"new")
    assert contents(tmp_path) == {"plot.pdf": b"old"}


def test_a_write_that_must_not_replace_leaves_the_old_file_or_none(tmp_path, monkeypatch):
    atomic.write_atomically(tmp_path / "a", b"old", replace=False)
    with pytest.raises(FileExistsError):
        atomic.write_atomically(tmp_path / "a", b"new", replace=False)
    hold(monkeypatch, "replace", 1000)
    with pytest.raises(PermissionError):
        atomic.write_atomically(tmp_path / "b", b"new", replace=False)
    assert contents(tmp_path) == {"a": b"old"}


def test_a_journal_entry_that_stays_open_neither_stops_an_import_nor_counts_twice(
    tmp_path, monkeypatch
):
    with monkeypatch.context() as patch:
        hold(patch, "unlink", 1000)
        lab = imported(tmp_path / "lab", n=2)
    assert len(contents(lab / "arrivals")) == 2
    imported(lab, n=2)
    assert (count(lab, "captures"), contents(lab / "arrivals")) == (2, {})


@pytest.mark.parametrize("name", ["CON", "nul.2", "Com1", "a:b", "end.", "ÉTÉ", "e\u0301te\u0301"])
def test_a_new_run_needs_a_name_that_every_system_keeps_apart(tmp_path, name):
    manifest, lab = write_pairs(tmp_path, 1), tmp_path / "lab"
    assert cli("import", manifest, "--name", "été", "--lab", lab).status == 0
    assert (cli("import", manifest, "--name", name, "--lab", lab).status, count(lab, "runs")) == (
        2,
        1,
    )


def test_older_runs_of_any_name_keep_working(tmp_path):
    lab = imported(imported(tmp_path / "lab", "a", n=1), "b", n=1, first=1)
    sql(lab, "UPDATE runs SET name = iif(name = 'a', 'CON', 'con')")
    imported(lab, "CON", n=1)
    for name in ("CON", "con"):
        assert cli("report", name, "--method", "pdq", "--lab", lab).status == 0
    folders = {folder.name.casefold() for folder in (lab / "reports").iterdir()}
    assert [is_valid_filename(name, platform="universal") for name in folders] == [True, True]
    assert [back_up(lab, tmp_path / "copy").status, merge(lab, tmp_path / "new").status] == [0, 0]
    assert count(tmp_path / "new", "runs") == 2


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.sampled_from(["", "CON", "lpt1.", "角" * 90]), st.text(max_size=20))
def test_any_text_gives_a_valid_file_name(start, end):
    assert is_valid_filename(portable(start + end), platform="universal")
