"""Photos of marked pictures that were taken by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from lab.methods.messages import given_message, message_bits
from rigs.virtual.covers import builtin_cover
from tests.lab.cli_runner import cli, count
from tests.lab.maintenance.labs import problems
from tests.lab.marked_lab import Ripple, cells, decode, named

RIPPLE = named("Ripple")
MESSAGES = np.random.default_rng(0).integers(0, 2, (2, 64), np.uint8)
BITS = ["".join(map(str, message)) for message in MESSAGES]


@pytest.fixture
def folder(tmp_path):
    """Covers, marked pictures that the user's own script saved as JPEG, and photos of those."""
    for n, message in enumerate(MESSAGES):
        Image.fromarray(cover := builtin_cover(n, 128)).save(tmp_path / f"c{n}.png")
        marked = Image.fromarray(Ripple().embed(cover, message))
        marked.save(tmp_path / f"m{n}.jpg", quality=98)
        marked.resize((400, 400)).save(tmp_path / f"p{n}.jpg", quality=90)
    return tmp_path


def load(folder, columns, *rows):
    lines = [f"p{n}.jpg,c{n}.png,whole,{row}" for n, row in enumerate(rows)]
    (folder / "a.csv").write_text("\n".join([f"photo,cover,corners,{columns}", *lines]))
    return cli("import", folder / "a.csv", "--name", "trial", "--lab", folder / "lab", "--json")


@pytest.mark.parametrize(("method", "read"), [("", True), ("ripple", True), ("another", False)])
def test_marks_are_scored_by_the_method_that_the_manifest_names_or_by_any(folder, method, read):
    rows = f"{BITS[0]},m0.jpg,{method}", f"{' '.join(BITS[1])},m1.jpg,{method}"
    assert load(folder, "Message,Marked,Method", *rows).json["added"] == 2
    lab = folder / "lab"
    assert (decode(lab, RIPPLE).status == 0) == read
    (cell,) = cells(lab, RIPPLE if read else f"{RIPPLE}@marks=another")
    assert (cell["n"], cell["ber"], cell["wrong_pairs"]) == (2, 0, 2)
    assert 25 < cell["psnr_db"] < 50
    assert "Name an embedding method" in decode(lab, "pdq").err
    assert load(folder, "Message,Marked,Method", *rows).json["unchanged"] == 2


@pytest.mark.parametrize("marked", ["", "c1.png"])
def test_an_unknown_marked_picture_gives_a_ber_and_no_psnr(folder, marked):
    load(folder, "message,marked", f"{BITS[0]},m0.jpg", f"{BITS[1]},{marked}")
    (cell,) = cells(lab := folder / "lab", RIPPLE)
    assert (cell["n"], cell["ber"], cell["psnr_db"], cell["ssim"]) == (2, 0, None, None)
    assert "that a manifest gave" in cli("table", "trial", "--method", RIPPLE, "--lab", lab).out
    assert cli("report", "trial", "--method", RIPPLE, "--lab", lab).status == 0
    assert problems(lab) == []


def test_a_corrected_message_is_disclosed(folder):
    assert "same message" in load(folder, "message", BITS[0], BITS[0]).err
    assert decode(folder / "lab", RIPPLE).json["ber"] > 10
    assert load(folder, "message", *BITS).json["updated"] == 1
    corrected = decode(folder / "lab", RIPPLE).json
    assert (corrected["ber"], corrected["revised"]) == (0, 1)


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("1.01E+63,m0.jpg", "a spreadsheet turns them"),
        (",m0.jpg", 'no "message"'),
        ("0101,gone.png", "gone.png"),
        ("0101,p0.jpg", "is 400×400, and its cover 128×128"),
    ],
)
def test_a_bad_row_is_named_and_not_imported(folder, row, words):
    done = load(folder, "message,marked", row, f"{BITS[1]},m1.jpg")
    (problem,) = done.json["problems"]
    assert (done.status, "line 2" in problem, words in problem) == (2, True, True), problem
    assert count(folder / "lab", "shots") == 1


def test_lost_leading_zeros_get_a_warning(folder):
    assert "have 3 to 4 bits" in load(folder, "message", "101", "1100").err


@pytest.mark.parametrize("columns", ["message,method", "marked,method"])
def test_columns_of_remarks_are_ignored_as_in_the_first_release(folder, columns):
    done = load(folder, columns, "yes,tripod", "2nd try,by hand")
    assert (done.json["added"], len(done.json["warnings"])) == (2, 2)
    assert decode(folder / "lab", "pdq").json["n"] == 2


@given(st.text("01", min_size=1, max_size=200))
def test_a_given_message_keeps_its_bits_and_belongs_to_one_cover(bits):
    message = given_message(bits, "cover", "marked")
    assert "".join(map(str, message_bits(message, len(bits)))) == bits
    assert message not in (given_message(bits, "other", "marked"), given_message(bits, "cover", ""))
