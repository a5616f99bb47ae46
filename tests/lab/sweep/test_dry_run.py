"""The dry run refuses what the run refuses, and writes nothing."""

import os
import shutil
import sys
from types import SimpleNamespace

import pytest
from PIL import Image

from captures.catalog import Catalog
from captures.catalog.runs import get_run, run_lock
from rigs.virtual.covers import builtin_cover
from tests.lab.cli_runner import cli, count, write_bench, write_pairs

PLAN = 'name = "trial"\ncovers = "covers"\nmethods = ["pdq"]\n'


@pytest.fixture
def home(tmp_path):
    (tmp_path / "covers").mkdir()
    for seed in range(2):
        Image.fromarray(builtin_cover(seed, 128)).save(tmp_path / f"covers/{seed}.png")
    (tmp_path / "plan.toml").write_text(PLAN, "utf-8")
    write_bench(tmp_path, display='model = "tn"', camera='model = "webcam"')
    return tmp_path


def run(home, *extra):
    files = home / "plan.toml", "--bench", home / "bench.toml"
    return cli("run", *files, "--lab", home / "lab", *extra)


def dry_run(home, *extra):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in home.rglob("*")}

    before, done = contents(), run(home, "--dry-run", *extra)
    assert contents() == before
    return done


def add(home, name, text):
    with (home / name).open("a", encoding="utf-8") as file:
        file.write(text)


def set_free_mb(monkeypatch, free_mb):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free_mb * 10**6))


def mark_of_another_size(home):
    (home / "theirs").mkdir()
    Image.fromarray(builtin_cover(0, 64)).save(home / "theirs/small.png")
    rows = "../covers/0.png,../covers/0.png,01\n../covers/1.png,small.png,10\n"
    (home / "theirs/messages.csv").write_text("cover,marked,message\n" + rows, "utf-8")
    (home / "plan.toml").write_text(PLAN.replace("pdq", "theirs"), "utf-8")


def cut_cover(home):
    data = (home / "covers/1.png").read_bytes()
    (home / "covers/1.png").write_bytes(data[: len(data) // 2])


def other_database(home):
    (home / "lab").mkdir()
    (home / "lab/catalog.db").write_bytes(b"not a database" * 100)


def imported(home, name):
    assert not cli(
        "import", write_pairs(home / "in", 1), "--name", name, "--lab", home / "lab"
    ).status


def lost_catalog(home):
    imported(home, "earlier")
    (home / "lab/catalog.db").unlink()


def too_wide_for_a_real_display(home):
    add(home, "bench.toml", '[displays.tablet]\ndriver = "browser"\nwidth_cm = 10\n')
    add(home, "plan.toml", "[frame]\nsize = 12\n")


@pytest.mark.parametrize(
    ("spoil", "wanted"),
    [
        (mark_of_another_size, "small.png is 64×64, and its cover 128×128"),
        (cut_cover, "1.png"),
        (lambda home: Image.new("RGB", (4000, 8)).save(home / "covers/2.png"), "do not fit"),
        (lambda home: add(home, "plan.toml", "[frame]\nsize = 90\n"), "does not fit"),
        (too_wide_for_a_real_display, "'tablet', which is 10 cm wide"),
        (lambda home: (home / "plan.toml").write_text(PLAN.replace("trial", "NUL")), "reserves"),
        (lambda home: imported(home, "trial"), "already has a run 'trial'"),
        (lambda home: imported(home, "Trial"), "already has a run 'Trial'"),
        (lambda home: (home / "lab").touch(), "cannot be a lab folder"),
        (other_database, "catalog.db"),
        (lost_catalog, "catalog.db"),
    ],
)
def test_both_refuse_a_mistake_in_the_same_words(home, spoil, wanted):
    spoil(home)
    dry, real = dry_run(home), run(home)
    assert (dry.status, real.status) == (2, 2)
    assert wanted in dry.err
    assert wanted in real.err


@pytest.mark.parametrize(
    ("device", "wanted"),
    [
        ('driver = "gphoto2"', "pip install gphoto2"),
        ('driver = "adb"\nprogram = "./no-adb"', "cannot run './no-adb'"),
        ('driver = "folder"\nfolder = "photos"', "there is no folder"),
        ('driver = "folder"\nfolder = "."\ntrigger = ["./shoot"]', "cannot run './shoot'"),
        ('agent = "tcp://127.0.0.1:1"\nkeys = "keys"', "nimark-lab keys"),
    ],
)
def test_both_name_what_the_computer_lacks(home, monkeypatch, device, wanted):
    monkeypatch.setitem(sys.modules, "gphoto2", None)
    add(home, "bench.toml", f"[cameras.other]\n{device}\n")
    dry, real = dry_run(home, "--json"), run(home)
    assert (dry.status, dry.json["shots"], real.status) == (1, 4, 2)
    (problem,) = dry.json["problems"]
    assert wanted in problem
    assert problem in real.err
    assert not (home / "lab").exists()

    add(home, "plan.toml", 'cameras = ["phone"]\n')
    assert dry_run(home).status == 0


def test_both_refuse_a_plan_that_is_larger_than_the_disk(home, monkeypatch):
    add(home, "plan.toml", "repeats = 100\n")
    set_free_mb(monkeypatch, 400)
    dry, real = dry_run(home), run(home)
    assert (dry.status, real.status) == (1, 2)
    for said in (dry.out, real.err):
        assert "200 shots need about 460 MB" in said
    set_free_mb(monkeypatch, 470)
    assert dry_run(home).status == 0


def test_both_refuse_a_read_only_lab(home, monkeypatch):
    imported(home, "earlier")
    # File modes do not bind root, and mean little on Windows.
    monkeypatch.setattr(os, "access", lambda path, _: path != home / "lab/catalog.db")
    for done in (dry_run(home), run(home)):
        assert done.status == 2
        assert "catalog.db is read-only" in done.err


def test_the_name_of_a_run_without_captures_is_free_unless_it_is_running(home):
    write_bench(home, camera="faults = { dead = 1.0 }")
    add(home, "plan.toml", "[checks]\nretry_wait_s = 0\nsuspend_after = 1\n")
    assert run(home).status == 1
    with Catalog(home / "lab") as catalog, run_lock(catalog, get_run(catalog, "trial")):
        assert "already working" in run(home, "--dry-run").err
    assert run(home, "--dry-run").status == 0


def test_a_copy_of_a_cover_counts_once(home):
    shutil.copy(home / "covers/0.png", home / "covers/copy.png")
    dry = dry_run(home, "--json")
    assert (dry.status, dry.json["shots"]) == (0, 2)
    assert "1 left out" in dry.err
    assert run(home).status == 0
    assert count(home / "lab", "shots") == 2


def test_whether_a_name_is_valid_does_not_depend_on_the_locale(home, monkeypatch):
    monkeypatch.setattr(sys, "getfilesystemencoding", lambda: "ascii")
    assert dry_run(home, "--name", "été").status == 0
