import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from captures.errors import CapturesError
from lab.errors import LabError
from lab.methods import load_method
from rigs.virtual.covers import builtin_cover
from tests.lab.cli_runner import cli, query, write_bench

THEIRS = runpy.run_path(Path(__file__).parents[3] / "examples/ripple/ripple.py")["Ripple"](20)
HEADER = "cover,marked,message\n"


def as_text(bits):
    return "".join(map(str, bits))


def write_folder(root, count=3, size_px=256):
    folder = root / "theirs"
    folder.mkdir()
    (root / "covers").mkdir()
    rows = []
    for n, message in enumerate(np.random.default_rng(1).integers(0, 2, (count, 20))):
        cover = builtin_cover(n, size_px)
        Image.fromarray(cover).save(root / f"covers/{n}.png")
        Image.fromarray(THEIRS.embed(cover, message)).save(folder / f"{n}.png")
        rows.append(f"../covers/{n}.png,{n}.png,{as_text(message)}\n")
    (folder / "messages.csv").write_text(HEADER + "".join(rows))
    (folder / "method.toml").write_text("threshold = 0.1")
    (root / "plan.toml").write_text('name = "r"\ncovers = "covers"\nmethods = ["theirs"]\n[sweep]')
    return folder


def run(root):
    bench = write_bench(root, display='model = "tn"', camera='model = "webcam"')
    return cli("run", root / "plan.toml", "--bench", bench, "--lab", root / "lab", "--json")


def decode_elsewhere(folder, part="photos"):
    photos = sorted((folder / part).iterdir())
    return {photo.name: THEIRS.features([np.array(Image.open(photo))])[0] for photo in photos}


def hand_back(folder, bits):
    rows = [f"photos/{name},{as_text(row)}\n" for name, row in bits.items()]
    (folder / "decoded.csv").write_text("photo,bits\n" + "".join(rows))
    return cli("decode", "r", "--lab", folder.parent / "lab", "--json")


def test_photos_go_out_and_bits_come_back(tmp_path):
    folder = write_folder(tmp_path)
    swept = run(tmp_path)
    assert swept.status == 0
    assert "3 photos of r have no bits" in swept.err
    summary = swept.json["summaries"][0]
    assert (summary["captured"], summary["decoded"], summary["ber"]) == (3, 0, None)
    bits = decode_elsewhere(folder)
    first = next(iter(bits))

    part = hand_back(folder, bits | {first: []})
    assert (part.status, part.json["n"], part.json["ber"]) == (1, 2, 0)
    assert part.json["false_rejects"] == pytest.approx(100 / 3)

    whole = hand_back(folder, bits)
    assert (whole.status, whole.json["method"], whole.json["n"]) == (0, "theirs", 3)
    assert (whole.json["ber"], whole.json["false_rejects"]) == (0, 0)
    assert 25 < whole.json["u_ber"] < 75

    assert (whole.json["wrong_pairs"], whole.json["unmarked_missing"]) == (6, 3)
    with_unmarked = hand_back(folder, bits | decode_elsewhere(folder, "unmarked")).json
    assert (with_unmarked["wrong_pairs"], with_unmarked["unmarked_accepts"]) == (15, 0)

    changed = hand_back(folder, bits | {first: 1 - bits[first]}).json
    assert changed["ber"] == pytest.approx(100 / 3)
    assert changed["method_hash"] != whole.json["method_hash"]

    shutil.rmtree(folder / "photos")
    assert hand_back(folder, {}).json["n"] == 0
    assert decode_elsewhere(folder).keys() == bits.keys()
    assert cli("catalog", "check", "--lab", tmp_path / "lab").status == 0

    shutil.copy(folder / "0.png", folder / "1.png")
    stale = hand_back(folder, bits)
    assert stale.status == 2
    assert "no longer those that the run 'r' showed" in stale.err


@pytest.mark.parametrize(
    ("picture", "words"), [("covers/9.png", "9.png: "), ("theirs/0.png", "is 40×40")]
)
def test_a_cover_without_a_fitting_mark_stops_the_run_before_it_starts(tmp_path, picture, words):
    write_folder(tmp_path, 1, 64)
    Image.fromarray(builtin_cover(9, 40)).save(tmp_path / picture)
    done = run(tmp_path)
    assert done.status == 2
    assert words in done.err
    assert query(tmp_path / "lab", "SELECT * FROM captures") == []


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("files"), 2, 64)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "has no header"),
        (HEADER, "has no rows"),
        (HEADER + "../covers/0.png,0.png,1.01E+19", "line 2: .* spreadsheet"),
        (HEADER + "../covers/0.png,0.png,01\n../covers/1.png,1.png,1", "line 3: 1 bits"),
        (HEADER + "../covers/0.png,0.png,01\n../covers/0.png,1.png,11", "line 3: an earlier"),
        (HEADER + "../covers/0.png,gone.png,01", "line 2: .*gone.png"),
        (HEADER + "gone.png,0.png,01", "line 2: .*gone.png"),
        (HEADER + "../covers/0.png,0.png,0,1", "line 2: a stray"),
    ],
)
def test_a_bad_list_is_refused_with_its_line(folder, text, words):
    (folder / "messages.csv").write_text(text)
    with pytest.raises((LabError, CapturesError), match=words):
        load_method(str(folder))


def test_the_hash_follows_the_content_and_not_how_it_was_saved(folder):
    (folder / "messages.csv").write_text(HEADER + "../covers/0.png,0.png,011")
    plain = load_method(str(folder)).hash
    excel = "\r\nMessage;Marked;Cover\r\n[0 1 1];0.png;..\\covers\\0.png\r\n;;\r\n"
    (folder / "messages.csv").write_bytes(excel.encode("utf-16"))
    assert load_method(str(folder)).hash == plain
    (folder / "messages.csv").write_text(HEADER + "../covers/0.png,0.png,010")
    assert load_method(str(folder)).hash != plain


def test_a_list_that_is_not_unicode_is_read_with_a_warning(folder, caplog):
    rows = "cover,marked,message,note\n../covers/0.png,0.png,011,Größe für Büro und Straße\n"
    (folder / "messages.csv").write_text(rows, "cp1252")
    assert load_method(str(folder)).message_bits == 3
    assert "messages.csv" in caplog.text


@given(st.text('01a,;"\n /.\0', max_size=30))
def test_any_decoded_file_loads_or_is_refused(folder, text):
    (folder / "messages.csv").write_text(HEADER + "../covers/0.png,0.png,01")
    (folder / "decoded.csv").write_text(f"photo,bits\n{'a' * 32}.png,{text}")
    try:
        outcome = load_method(str(folder)).message_bits
    except LabError as error:
        outcome = str(error)
    (folder / "decoded.csv").unlink()
    assert outcome == 2 or "decoded.csv, line" in outcome
