"""`catalog check`, and the cache of rectified pictures."""

import shutil

import numpy as np
import pytest
from PIL import Image

from captures import Catalog
from captures.catalog.rectifications import rectified_picture
from tests.lab.cli_runner import cli
from tests.lab.maintenance.labs import check, contents, flip, imported, released, sql, write


@pytest.fixture
def lab(tmp_path):
    return released(tmp_path / "lab")


@pytest.mark.parametrize(
    ("damage", "wanted"),
    [
        ("UPDATE runs SET plan = '{\"na' WHERE name = 'old'", "of runs (old) is damaged"),
        ("UPDATE showings SET layout = '{}'", "of showings"),
        ("UPDATE captures SET details = '[]' WHERE id = 1", "row 1 of captures"),
        ("UPDATE rectifications SET corners = '[[0, 0]]' WHERE id = 1", "of rectifications"),
        ("UPDATE features SET data = substr(data, 1, 40)", "of features"),
        ("UPDATE keys SET bits = x'00'", "of keys"),
        ("UPDATE frozen_tables SET data = '{}'", "of frozen_tables (first)"),
        ("UPDATE covers SET fingerprint = 'zz'", "of covers"),
        ("UPDATE files SET path = '../' || path WHERE rowid = 1", "row 1 of files"),
        ("UPDATE files SET size_bytes = 1", "another size"),
        ("UPDATE results SET errors = -1", "impossible number"),
        ("INSERT INTO wrong_pairs VALUES ('a', '')", "of wrong_pairs"),
        (
            "INSERT INTO calibrations VALUES (9, 'a', 'k', 'c', NULL, 0, '', '{}', 0)",
            "calibrations",
        ),
        ("DELETE FROM features", "lacks its features"),
        ("DELETE FROM covers WHERE id = 1", "missing row of covers"),
        ("DROP VIEW result_list", "lacks the view result_list"),
        ("DROP TABLE marks", "lacks the table marks"),
    ],
)
def test_a_damaged_row_is_named(lab, damage, wanted):
    shutil.rmtree(lab / "models")
    sql(lab, damage)
    done = check(lab)
    assert done.status == 1
    assert wanted in done.out


def test_damaged_models_and_reports_are_named(lab):
    whole = (lab / "models" / "small.safetensors").read_bytes()
    write(lab / "ablations" / "ab.safetensors", whole[:-1])
    write(lab / "models" / "new.safetensors.resume-0", b"")
    write(lab / "reports" / "old" / "index.html", b"<html><body>")
    write(lab / "reports" / "old" / "whole.pdf", b"%PDF-1.4 %%EOF\n")
    write(lab / "reports" / "old" / "cut.pdf", b"%PDF-1.4")
    write(lab / "checks" / "phone.jpg", b"\xff\xd8\xff")
    flip(lab / "models" / "tuned.safetensors")
    found = cli("catalog", "check", "--lab", lab, "--json")
    assert (found.status, found.json["ok"]) == (1, False)
    assert [problem.split()[0] for problem in found.json["problems"]] == [
        "ablations/ab.safetensors",
        "checks/phone.jpg",
        "models/new.safetensors.resume-0",
        "models/tuned.safetensors",
        "reports/old/cut.pdf",
        "reports/old/index.html",
    ]


def test_a_model_that_a_run_needs_is_reported_missing(lab):
    sql(
        lab,
        """UPDATE runs SET plan = json_set(plan, '$.methods', json('["mine-0123abcd"]')),
        versions = '{"methods": {"mine-0123abcd": "0123abcdef"}}' WHERE name = 'angles'""",
    )
    done = check(lab)
    assert done.status == 1
    assert "models/mine-0123abcd.safetensors is missing" in done.out


def test_leftovers_are_named_and_kept(lab):
    write(lab / "photos" / "ab" / ".123.part", b"half")
    before, done = contents(lab), check(lab)
    assert (done.status, contents(lab)) == (0, before)
    assert "photos/ab/.123.part" in done.out


@pytest.mark.parametrize("share", [None, 0, 0.0001, 0.5])
@pytest.mark.parametrize("command", [("catalog", "check"), ("runs",)])
def test_a_lab_without_an_intact_catalog_is_refused_untouched(lab, share, command):
    data = (lab / "catalog.db").read_bytes()
    (lab / "catalog.db").unlink()
    if share is not None:
        (lab / "catalog.db").write_bytes(data[: int(len(data) * share)])
    before, done = contents(lab), cli(*command, "--lab", lab)
    assert (done.status, contents(lab)) == (2, before)
    assert "catalog.db" in done.err


def test_a_catalog_that_was_copied_without_its_wal_file_is_a_problem(tmp_path):
    lab = imported(tmp_path / "lab", n=1)
    with Catalog(lab):
        imported(lab, "new", n=1, first=1)
        shutil.copytree(lab, tmp_path / "copy", ignore=shutil.ignore_patterns("catalog.db-*"))
    done = check(tmp_path / "copy")
    assert done.status == 1
    assert "older than the files" in done.out


def test_a_catalog_that_ends_in_zeros_has_problems(lab):
    data = (lab / "catalog.db").read_bytes()
    (lab / "catalog.db").write_bytes(data[:-20_000] + bytes(20_000))
    assert check(lab).status != 0


@pytest.mark.parametrize(
    "command", [("catalog", "check"), ("catalog", "backup", "copy"), ("export", "a", "--out", "o")]
)
def test_a_mistyped_lab_is_not_created(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    done = cli(*command, "--lab", "typo")
    assert (done.status, list(tmp_path.iterdir())) == (2, [])
    assert "not a lab folder" in done.err


def test_a_wrong_cache_file_is_made_again(tmp_path):
    lab = imported(tmp_path / "lab", n=2)
    with Catalog(lab) as catalog:
        right = rectified_picture(catalog, 1)
        paths = [
            lab / "rectified" / digest[:2] / f"{digest}.png"
            for (digest,) in catalog.rows("SELECT hash FROM rectifications ORDER BY id")
        ]
        path, whole = paths[0], paths[0].read_bytes()
        assert (np.asarray(Image.open(path)) == right).all()
        for spoil in (
            lambda: path.write_bytes(whole[: len(whole) // 2]),
            lambda: path.write_bytes(b""),
            lambda: shutil.copyfile(paths[1], path),
            lambda: Image.new("RGB", (512, 512)).save(path),
            lambda: Image.fromarray(right[:64]).save(path),
            lambda: flip(path, 5000),
        ):
            spoil()
            assert "1 files in rectified/" in check(lab).out
            assert (rectified_picture(catalog, 1) == right).all()
            assert path.read_bytes() == whole
