"""`register` and `verify` from Python."""

import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import nimark
from captures.errors import CapturesError
from lab.errors import LabError
from lab.keys.register import register
from lab.keys.verify import verify
from lab.methods import load_method
from rigs.virtual.covers import builtin_cover
from tests.lab.cli_runner import cli

CORNERS = [(40, 40), (296, 40), (296, 296), (40, 296)]


@pytest.fixture(autouse=True)
def registered(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NIMARK_LAB", raising=False)
    Path("found").mkdir()
    for seed, name in enumerate("ab", 1):
        image = Image.fromarray(builtin_cover(seed, 256))
        image.save(f"{name}.png")
        image.save(f"found/{name}.jpg")
    Image.fromarray(np.pad(builtin_cover(1, 256), ((40, 40), (40, 40), (0, 0)))).save("photo.png")
    return register("a.png", "key", text="mine")


def test_a_photo_is_searched_and_the_result_is_what_the_command_prints(capsys):
    result = verify("photo.png", "key")
    assert capsys.readouterr().out == ""
    assert result
    assert (result.text, result.image, result.corners_from) == ("mine", "a.png", "searched")
    assert asdict(result) == cli("verify", "photo.png", "--key", "key", "--json").json
    assert f"{result}\n" == cli("verify", "photo.png", "--key", "key").out
    assert not Path("nimark-data").exists()


def test_no_match_is_false_and_writes_no_outline():
    result = verify(Path("b.png"), Path("key"), save_outline="outline.json")
    assert not result
    assert "--corners" in result.hint
    assert not Path("outline.json").exists()
    assert verify("b.png", "key", corners="whole").hint is None


@pytest.mark.parametrize("corners", [CORNERS, np.array(CORNERS), "40 40 296 40 296 296 40 296"])
def test_corners_are_pairs_or_text(corners):
    result = verify("photo.png", "key", corners=corners, save_outline="outline.txt")
    assert (result.text, result.corners_from) == ("mine", "given")
    assert verify("photo.png", "key", corners=result.corners) == result
    assert verify("photo.png", "key", corners=Path("outline.txt").read_text()) == result


def test_a_folder_goes_into_pandas_and_names_what_it_could_not_read(caplog):
    Path("found/broken.jpg").write_bytes(b"no picture")
    result = verify("found", "key", corners="whole")
    assert result
    photos = pd.DataFrame(result.photos).set_index("photo")
    assert photos["match"].to_dict() == {"a.jpg": True, "b.jpg": False}
    assert photos.loc["a.jpg", "ber"] < photos.loc["b.jpg", "ber"]
    assert "broken.jpg" in result.problems[0]
    assert "broken.jpg" in caplog.text
    Path("found/a.jpg").unlink()
    assert not verify("found", "key", corners="whole")


def test_registrations_go_into_pandas_and_log_their_warnings(registered, caplog):
    added = register(Path("found"), Path("key"), add=True)
    assert pd.DataFrame([registered, added])["keys"].tolist() == [1, 3]
    assert str(registered) == "Registered 1 image with wide in key."
    assert str(added) == "Registered 2 images with wide in key, which holds 3."
    assert "private" in added.warnings[0]
    assert caplog.messages == added.warnings


def test_a_method_is_a_name_a_path_or_an_object_and_the_lab_has_a_default(monkeypatch):
    model = nimark.load("wide")
    model.encoder.extractor.directions += 1e-3
    nimark.save(model, weights := Path("mine/models/own.safetensors"))
    assert register("a.png", "key", method=weights, force=True).method == "own"
    with pytest.raises(LabError, match="no such weights"):
        verify("a.png", "key", corners="whole")
    assert verify("a.png", "key", corners="whole", method=load_method(str(weights)))
    assert verify("a.png", "key", corners="whole", lab="mine")
    monkeypatch.setenv("NIMARK_LAB", "mine")
    assert verify("a.png", "key", corners="whole").method == "own"


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: register("b.png", "key"), "exists"),
        (lambda: register("b.png", "key", add=True, force=True), "Choose one"),
        (lambda: register("b.png", "a.png", force=True), "only a key file"),
        (lambda: register("b.png", "key", add=True, method="paper"), "made with 'wide'"),
        (lambda: register("b.png", "new", text="x" * 33), "33 bytes"),
        (lambda: verify("gone.png", "key"), "gone.png"),
        (lambda: verify("a.png", "b.png"), "no key file"),
        (lambda: verify("a.png", "key", save_outline="b.png"), "exists"),
        (lambda: verify("found", "key", save_outline="outline.txt"), "one photo"),
        (lambda: verify("a.png", "key", corners=CORNERS[:3]), "four"),
        (lambda: verify("a.png", "key", corners=CORNERS[::-1]), "anticlockwise"),
        (lambda: verify("a.png", "key", corners=[(0, np.nan)] * 4), "outside"),
    ],
)
def test_a_refusal_changes_no_file(tmp_path, call, words):
    before = {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
    with pytest.raises((LabError, CapturesError, nimark.NimarkError), match=words):
        call()
    assert {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()} == before


def test_importing_them_needs_no_torch():
    """So `verify` can start on the photo while torch is imported."""
    code = "import sys, lab.keys.register, lab.keys.verify; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
