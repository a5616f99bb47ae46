"""Marks apart from decoders: who reads them, what is stored, and what is handed on."""

import csv
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader

from captures.errors import CapturesError
from lab import CaptureDataset, LabError
from nimark.header import WEIGHTS
from tests.lab.cli_runner import cli, count, query
from tests.lab.maintenance.labs import delete_and_prune, merge, problems, sql, stored_files
from tests.lab.marked_lab import Ripple, cells, decode, named, write_sweep

RIPPLE, SECOND, OTHER = map(named, ("Ripple", "FirstBitWrong", "OnePixelOff"))
RELEASED = Path(__file__).parents[2] / "fixtures" / "format-1-marks"
ONE_BIT = 100 / 64


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("swept")
    done = cli(*write_sweep(folder, [RIPPLE, "pdq"]))
    assert (done.status, done.json["planned"]) == (0, 6), done.err
    return folder


@pytest.fixture
def lab(swept, tmp_path):
    return shutil.copytree(swept / "lab", tmp_path / "lab")


def test_a_new_decoder_of_the_same_pictures_needs_no_new_photo(lab):
    first, second = cells(lab, RIPPLE, SECOND)
    assert (first["ber"], second["ber"], second["n"], second["pairs"]) == (0, ONE_BIT, 3, 3)
    assert 30 < first["psnr_db"] == second["psnr_db"] < 50
    assert count(lab, "captures") == 6


def test_other_pictures_are_read_only_if_the_user_says_so(lab):
    refused = decode(lab, OTHER)
    assert refused.status == 2
    assert "add @marks=ripple to its name" in refused.err
    assert decode(lab, f"{OTHER}@marks=ripple").json["ber"] == ONE_BIT
    stated = f"{named('DecoderOnly')}@marks=ripple"
    (cell,) = cells(lab, stated)
    assert (cell["ber"], cell["psnr_db"]) == (0, cells(lab, RIPPLE)[0]["psnr_db"])
    assert "as stated by the user" in cli("table", "trial", "--method", stated, "--lab", lab).out
    assert decode(lab, OTHER).status == 2
    assert decode(lab, named("DecoderOnly")).json["ber"] > 30  # on the plain covers
    assert "those of ripple (64 bits)" in decode(lab, f"{OTHER}@marks=riple").err
    assert "reads 256 bits" in decode(lab, "pdq@marks=ripple").err


def test_a_plan_shows_shared_marks_once_and_a_new_decoder_can_extend_it(tmp_path):
    methods = [RIPPLE, SECOND, f"{named('DecoderOnly')}@marks=ripple"]
    done = cli(*write_sweep(tmp_path, methods, "count = 1"))
    assert done.json["planned"] == 2
    assert [summary["ber"] for summary in done.json["summaries"]] == [0, ONE_BIT, 0]
    assert "marked pictures" in cli(*write_sweep(tmp_path, [OTHER], "count = 2"), "--extend").err
    done = cli(*write_sweep(tmp_path, [SECOND], "count = 2"), "--extend")
    assert (done.json["planned"], done.json["summaries"][0]["n"]) == (4, 2)
    assert decode(tmp_path / "lab", RIPPLE).json["n"] == 2


@pytest.mark.parametrize(
    ("methods", "top", "words"),
    [
        ([f"{OTHER}@marks=ripple"], "", "shows no marks of 'ripple'"),
        ([RIPPLE, "pdq@marks=ripple"], "", "reads 256 bits"),
        (["pdq"], "strengths = [1, 2]", "none of them has a strength"),
        ([RIPPLE], "strengths = [0]", "strengths"),
        ([f"{RIPPLE}@strength=0,5"], "", "as in @strength=0.5"),
        (["pdq@strength=2"], "", "changes no pixel"),
        (["s2r"], "", "add-model FILE --network s2r"),
    ],
)
def test_a_plan_that_could_not_be_decoded_is_refused_first(tmp_path, methods, top, words):
    done = cli(*write_sweep(tmp_path, methods, top))
    assert (done.status, words in done.err) == (2, True), done.err
    assert not (tmp_path / "lab").exists()


def test_strengths_are_swept_and_reported_from_a_weights_file(tmp_path):
    file = Path(shutil.copy(WEIGHTS / "pimog.safetensors", tmp_path / "net.safetensors"))
    done = cli(*write_sweep(tmp_path, [file.name, "pdq"], "count = 2\nstrengths = [1, 0.5]"))
    assert done.json["planned"] == 6
    file.unlink()
    lab = tmp_path / "lab"
    whole, half, _ = cells(lab)
    assert half["method"].endswith("@strength=0.5")
    assert half["psnr_db"] - whole["psnr_db"] == pytest.approx(6.02, abs=0.3)
    assert cli("catalog", "check", "--lab", lab).status == 0

    page = Path(cli("report", "trial", "--lab", lab).out.strip())
    text = page.read_text("utf-8")
    assert text.count('alt="residual × 10"') == text.count('alt="marked"') == 2
    assert "128×128 copy of the cover" in text
    points = list(csv.DictReader(page.with_name("ber-psnr.csv").read_text().splitlines()))
    assert [(float(p["psnr_db"]), p["strength"]) for p in points] == [
        (whole["psnr_db"], "1.0"),
        (half["psnr_db"], "0.5"),
        (np.inf, ""),
    ]


def test_photos_of_the_unmarked_covers_are_wrong_pairs_and_never_a_ber(lab):
    honest = decode(lab, RIPPLE).json
    assert (honest["wrong_pairs"], honest["unmarked"]) == (3 * 2 + 3 * 3, 3)
    assert (honest["false_accepts"], honest["unmarked_accepts"], honest["auc"]) == (0, 0, 1)
    assert query(lab, "SELECT ber FROM result_list WHERE method = 'ripple'") == [{"ber": 0}] * 3
    shown = cli("show", "trial", "--shot", 1, "--lab", lab).out
    assert "should not match" in " ".join(shown.split())

    cheat = decode(lab, named("KnowsItsCovers"), "trial", "--threshold", 20).json
    assert (cheat["false_rejects"], cheat["unmarked_accepts"]) == (0, 100)
    assert cheat["false_accepts"] == 100 * 3 / 15
    assert cheat["u_ber"] > 30
    assert cheat["auc"] < 1

    cli("exclude", "trial", "--shot", 1, "--reason", "a fly", "--lab", lab)
    fewer = decode(lab, RIPPLE).json
    assert (fewer["wrong_pairs"], fewer["unmarked"], fewer["unmarked_missing"]) == (12, 2, 1)
    assert "in no wrong pair" in cli("table", "trial", "--lab", lab).out


def test_stored_results_print_without_their_plug_in(lab, tmp_path, monkeypatch):
    class Trained(Ripple):
        table_note = "trained twice."
        seen_covers = (query(lab, "SELECT fingerprint FROM covers")[0]["fingerprint"],)

    Trained.name, trained = "trained", Trained()
    trained.hash = "trained-1"
    monkeypatch.setattr("tests.lab.marked_lab.trained", trained, raising=False)
    before = cells(lab), cells(lab, named("trained"))
    assert before[1][0]["left_out"] == 1
    monkeypatch.setitem(sys.modules, "tests.lab.marked_lab", None)

    assert (cells(lab), cells(lab, "trained")) == before
    done = cli("table", "trial", "--method", "trained-1", "--lab", lab)
    assert "stored results of trained" in done.err
    assert "trained: trained twice." in done.out
    assert cli("report", "trial", "--lab", lab).status == 0
    assert "stored results of: " in decode(lab, "absent").err
    assert decode(lab, RIPPLE, "trial", "--after", "jpeg:50").status == 1
    assert cli("resume", "trial", "--lab", lab).status == 2

    cli("exclude", "trial", "--shot", 2, "--reason", "a fly", "--lab", lab)
    partly = decode(lab, RIPPLE).json
    assert (partly["n"], partly["ber"], partly["false_accepts"]) == (2, 0, None)
    assert "wrong pairs are not stored" in cli("decode", "trial", "--lab", lab).out


def test_an_export_decodes_the_same_in_an_empty_lab(lab, tmp_path):
    out, empty = tmp_path / "out", tmp_path / "empty"
    assert cli("export", "trial", "--out", out, "--lab", lab).status == 0
    plain, marked, *_ = csv.DictReader((out / "pairs.csv").read_text("utf-8-sig").splitlines())
    assert (plain["message"], plain["marked"], plain["cover"]) == ("", "", marked["cover"])
    assert (marked["method"], marked["cover_name"]) == ("ripple", "pic 0.png")
    cover, shown = (np.array(Image.open(out / marked[k])) for k in ("full_size_cover", "marked"))
    assert (Ripple().embed(cover, np.array(list(marked["message"]), np.uint8)) == shown).all()

    done = cli("import", out / "pairs.csv", "--name", "trial", "--lab", empty)
    assert (done.status, "Warning" in done.err) == (0, False), done.err
    same = "method n ber u_ber closest_wrong wrong_pairs auc psnr_db ssim unmarked simulated"
    for here, there in zip(cells(lab, RIPPLE, SECOND), cells(empty, RIPPLE, SECOND), strict=True):
        assert [here[key] for key in same.split()] == [there[key] for key in same.split()]
    assert decode(empty, "pdq").json["ber"] == decode(lab, "pdq").json["ber"]
    marks = "SELECT cover, marked_by, marked_sha256 FROM mark_list ORDER BY 1"
    assert query(empty, marks) == query(lab, marks)

    assert merge(empty, lab).status == 0
    assert decode(lab, SECOND, "trial-2").json["ber"] == ONE_BIT
    delete_and_prune(empty, "trial")
    assert problems(lab) == problems(empty) == []
    assert not stored_files(empty)


def test_the_dataset_gives_and_filters_by_marks(lab):
    plain, marked, *_ = items = list(CaptureDataset(lab, ["trial"]))
    assert (plain["method"], plain["message_bits"], marked["method"]) == ("", 0, "ripple")
    assert plain["message"].isnan().all()
    assert torch.equal(plain["cover"], plain["marked"])
    assert torch.equal(plain["cover"], marked["cover"])
    pictures = (255 * marked["marked"]).round().byte().permute(1, 2, 0).numpy()[None]
    assert Ripple().features(pictures)[0].tolist() == marked["message"].tolist()
    assert next(iter(DataLoader(items, batch_size=6)))["message"].shape == (6, 64)

    def captures(**choice):
        return [item["capture"] for item in CaptureDataset(lab, "trial", **choice)]

    assert captures(methods="ripple") == captures(marked=True) == [2, 4, 6]
    assert captures(marked=False) == [1, 3, 5]
    assert captures(messages=[marked["message"]]) == [2]
    with pytest.raises(LabError, match="Did you mean 'ripple'"):
        captures(methods=["riple"])
    with pytest.raises(LabError, match="no photo shows the message 01"):
        captures(messages="01")


def test_a_lost_mark_is_never_replaced_by_its_cover(lab):
    sql(lab, "DELETE FROM marks")
    with pytest.raises(CapturesError, match="shot 2 lacks its marked picture"):
        CaptureDataset(lab, "trial", marked=True)[0]


def test_a_run_of_the_first_release_gains_all_this(tmp_path):
    lab = shutil.copytree(RELEASED, tmp_path / "old") / "lab"
    stored = cli("decode", "marks", "--method", "ripple", "--lab", lab).out
    assert re.search(r"U-BER +62.50%.*covers that trained it were not recorded", stored, re.S)
    second = decode(lab, SECOND, "marks").json
    assert (second["n"], second["ber"], second["unmarked"]) == (2, ONE_BIT, 2)

    # That release did not store the messages of a folder.
    assert "Run `decode`" in cli("export", "marks", "--out", tmp_path / "a", "--lab", lab).err
    decode(lab, lab.parent / "theirs", "marks")
    assert cli("export", "marks", "--out", tmp_path / "b", "--lab", lab).status == 0
    assert "0110100111000101,marked/" in (tmp_path / "b" / "pairs.csv").read_text("utf-8")
    assert problems(lab) == []
