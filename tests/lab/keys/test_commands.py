import base64
import json
import shutil

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

import nimark
from captures.manifest import read_manifest
from lab.keys.false_accepts import false_accepts
from lab.methods import load_method
from nimark.key_file import read_key_file, write_key_file
from rigs.virtual.covers import builtin_cover
from tests.lab.cli_runner import cli

TEXT = "© Zoë \x1b[2J 2026"
UPSIDE_DOWN = np.float32([(520, 400), (150, 430), (120, 110), (500, 60)])


@pytest.fixture(autouse=True)
def no_lab_appears(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NIMARK_LAB", raising=False)
    yield
    assert not (tmp_path / "nimark-data").exists()


def save(path, pixels):
    Image.fromarray(pixels).save(path)
    return path


def typed(corners):
    return " ".join(map(str, np.ravel(corners)))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Two covers, a key for the first, and an uncropped photo of it."""
    folder = tmp_path_factory.mktemp("owner")
    (folder / "covers").mkdir()
    cover = builtin_cover(1, 256)
    save(folder / "covers/mine.png", cover)
    save(folder / "covers/another.png", builtin_cover(2, 256))
    square = np.float32([(0, 0), (256, 0), (256, 256), (0, 256)])
    matrix = cv2.getPerspectiveTransform(square - 0.5, UPSIDE_DOWN - 0.5)
    shown = cv2.warpPerspective(cover, matrix, (640, 480))
    save(folder / "photo.jpg", (20 + 0.8 * shown).astype(np.uint8))
    done = cli("register", folder / "covers/mine.png", "--key", folder / "key", "--text", TEXT)
    assert done.status == 0
    assert "private" in done.err
    assert "too blank" not in done.err
    return folder


def verify(photo, key, *options):
    return cli("verify", photo, "--key", key, "--json", *options)


def test_a_key_file_is_small_names_its_weights_and_has_no_copy_of_the_text(home):
    content = json.loads((home / "key").read_text())
    assert (home / "key").stat().st_size < 40_000
    assert (content["version"], content["key_hash"]) == (2, nimark.load("wide").key_hash)
    assert b"2026" not in base64.b64decode(content["keys"][0]["data"])
    assert "2026" not in content["keys"][0].values()
    assert "Zo\\u00eb" not in json.dumps(content)


def test_the_search_finds_a_turned_picture_and_saves_its_outline(home, tmp_path):
    done = verify(home / "photo.jpg", home / "key", "--save-outline", "outline.txt")
    found = done.json
    assert (done.status, found["match"], found["text"]) == (0, True, TEXT)
    assert found["margin"] == pytest.approx(found["threshold"] - found["ber"])
    assert np.abs(found["corners"] - UPSIDE_DOWN).max() < 4

    corners = "--corners", (tmp_path / "outline.txt").read_text()
    given = verify(home / "photo.jpg", home / "key", *corners, "--save-outline", "drawn.png").json
    assert given["text"] == TEXT
    assert given["threshold"] > 3 * found["threshold"]
    assert Image.open("drawn.png").getpixel((520, 400)) == (0, 255, 0)


def test_the_text_output_has_the_margin_and_the_false_accepts(home):
    out = cli("verify", home / "covers/mine.png", "--key", home / "key", "--corners", "whole").out
    assert out.startswith("Match\n")
    assert "© Zoë" in out
    assert "\x1b" not in out
    assert "points within the threshold" in out
    assert "wrong pairs" in out


def test_rough_corners_still_give_the_text(home):
    rough = typed(UPSIDE_DOWN + np.array([(8, 6), (9, 5), (8, 7), (7, 6)]))
    found = verify(home / "photo.jpg", home / "key", "--corners", rough).json
    assert (found["match"], found["ber_exact"], found["text"]) == (True, False, TEXT)


@pytest.mark.parametrize("options", [(), ("--corners", "whole")])
def test_another_picture_reveals_no_text_and_no_image(home, tmp_path, options):
    done = verify(home / "covers/another.png", home / "key", *options, "--save-outline", "o.json")
    assert done.status == 1
    assert done.json["margin"] < 0
    assert [done.json[name] for name in ("match", "text", "image")] == [False, None, None]
    assert not (tmp_path / "o.json").exists()


@pytest.mark.parametrize("method", ["wide", "paper", "pdq", "rhfm-fair"])
def test_blank_and_noise_never_match_even_the_key_of_a_blank_cover(home, tmp_path, method):
    shutil.copytree(home / "covers", "covers")
    blank = save(tmp_path / "covers/blank.png", np.full((90, 120, 3), 200, np.uint8))
    noise = np.random.default_rng(0).integers(0, 256, (200, 200, 3), np.uint8)
    done = cli("register", "covers", "--key", "key", "--method", method, "--json")
    assert done.json["weak"] == ["blank.png"]
    assert "too blank or simple" in done.err
    dot = save(tmp_path / "dot.png", noise[:1, :1])
    for photo in (blank, dot, save(tmp_path / "noise.png", noise)):
        assert verify(photo, "key", "--corners", "whole").json["match"] is False
        assert method != "wide" or verify(photo, "key").json["match"] is False
    found = verify(home / "photo.jpg", "key", "--corners", typed(UPSIDE_DOWN)).json
    assert (found["match"], found["image"], found["text"]) == (True, "mine.png", None)


def test_simple_covers_are_warned_of_when_registered_and_when_matched(tmp_path):
    black, white = np.zeros((256, 256, 3), np.uint8), (255, 255, 255)
    (tmp_path / "in").mkdir()
    save("in/disc.png", cv2.circle(black.copy(), (128, 128), 70, white, -1))
    save("in/horizon.png", cv2.rectangle(black.copy(), (0, 120), (256, 256), white, -1))
    assert cli("register", "in", "--key", "key", "--json").json["weak"] == [
        "disc.png",
        "horizon.png",
    ]
    assert "proves little" in verify("in/disc.png", "key", "--corners", "whole").err


def test_a_paper_key_needs_corners(home):
    cli("register", home / "covers/mine.png", "--key", "key", "--method", "paper", "--text", "hi")
    assert verify(home / "covers/mine.png", "key", "--corners", "whole").json["text"] == "hi"
    refused = verify(home / "photo.jpg", "key")
    assert refused.status == 2
    assert "--corners" in refused.err


def test_nothing_is_overwritten_unasked_and_an_image_never(home, tmp_path):
    image, key = shutil.copy(home / "covers/mine.png", "a.png"), shutil.copy(home / "key", "key")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert cli("register", image, "--key", key).status == 2
    assert cli("register", image, "--key", image, "--force").status == 2
    assert verify(image, key, "--save-outline", image).status == 2
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert cli("register", image, "--key", key, "--force", "--text", "").status == 0
    assert verify(image, key, "--corners", "whole").json["text"] == ""


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["gone.png"], "gone.png"),
        (["empty"], "holds 0 pictures"),
        (["."], "broken.jpg"),
        (["a.png", "--text", "x" * 33], "33 bytes"),
        (["a.png", "--text", "x", "--method", "pdq"], "this method has 256"),
        (["a.png", "--method", "wyde"], "Did you mean 'wide'"),
    ],
)
def test_bad_input_writes_no_key(home, tmp_path, args, words):
    shutil.copy(home / "covers/mine.png", "a.png")
    (tmp_path / "empty").mkdir()
    (tmp_path / "broken.jpg").write_bytes((home / "photo.jpg").read_bytes()[:900])
    done = cli("register", *args, "--key", "key")
    assert done.status == 2
    assert words in done.err
    assert not (tmp_path / "key").exists()


def nudged(parameter_of, path):
    model = nimark.load("wide")
    with torch.no_grad():
        parameter_of(model).add_(1e-3)
    nimark.save(model, path)


def test_weights_are_found_by_hash_and_others_have_no_false_accept_rate(home, tmp_path):
    cover, whole = home / "covers/mine.png", ("--corners", "whole")
    nudged(lambda model: model.restorer.response.offset, "lab/models/tuned.safetensors")
    nudged(lambda model: model.encoder.extractor.directions, "own.safetensors")

    tuned = verify(cover, home / "key", *whole, "--method", "tuned", "--lab", "lab").json
    assert (tuned["method"], tuned["text"], tuned["false_accepts"]) == ("tuned", TEXT, None)
    assert "key hash" in verify(cover, home / "key", *whole, "--method", "own.safetensors").err

    cli("register", cover, "--key", "tuned.key", "--method", "tuned", "--lab", "lab")
    assert verify(cover, "tuned.key", *whole).json["method"] == "wide"

    cli("register", cover, "--key", "own.key", "--method", "own.safetensors")
    assert "no such weights" in verify(cover, "own.key", *whole, "--lab", "lab").err
    shutil.move("own.safetensors", "lab/models/renamed.safetensors")
    assert verify(cover, "own.key", *whole, "--lab", "lab").json["method"] == "renamed"


def test_a_key_file_cannot_make_verify_import_a_module(home, tmp_path):
    (tmp_path / "planted.py").write_text("open('imported', 'w').close()")
    file = read_key_file(home / "key").model_copy(update={"method": "planted:x", "key_hash": "0"})
    write_key_file(tmp_path / "key", file)
    assert verify(home / "photo.jpg", "key").status == 2
    assert not (tmp_path / "imported").exists()


@pytest.mark.parametrize(("name", "searched"), [("wide", True), ("wide", False), ("paper", False)])
def test_the_false_accepts_were_measured_with_the_shipped_weights(name, searched):
    measured = false_accepts(load_method(name), searched=searched)
    assert measured, "run: python -m benchmarks.keys $NIMARK_TEST_DATA given searched --store"
    assert measured.accepted == 0
    assert measured.wrong_pairs > 10_000


def test_real_photos_find_their_own_image_in_a_folder_s_key(data):
    assert cli("register", data / "handheld/covers", "--key", "key", "--text", TEXT).status == 0
    rows = {row.photo.stem: row for row in read_manifest(data / "handheld/pairs.csv").rows}
    # One lies on its side, one has an edge that is lost in the bezel, and one is seen askew.
    for row in (rows["090"], rows["078"], rows["096"]):
        found = verify(row.photo, "key").json
        assert found["text"] == TEXT
        assert np.abs(np.subtract(found["corners"], row.corners)).max() < 30
