"""`verify` of a folder, and `register --add`."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from PIL import Image

from lab.keys.register import register
from nimark.key_file import read_key_file
from rigs.virtual.covers import builtin_cover
from tests.lab.cli_runner import cli

RELEASED = Path(__file__).parents[2] / "fixtures" / "format-1"
WHOLE = "--corners", "whole"


@pytest.fixture(autouse=True)
def pictures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "found/day 2").mkdir(parents=True)
    for seed, name in enumerate(["found/a", "found/day 2/b", "found/c"], 1):
        image = Image.fromarray(builtin_cover(seed, 256))
        image.save(f"{name[-1]}.png")
        image.save(f"{name}.jpg", quality=70)


def text_of(photo):
    return cli("verify", photo, "--key", "key", *WHOLE, "--json").json["text"]


def test_each_photo_of_a_folder_gets_its_own_result():
    cli("register", "a.png", "--key", "key", "--text", "first")
    cli("register", "b.png", "--key", "key", "--text", "second", "--add")
    done = cli("verify", "found", "--key", "key", *WHOLE, "--json")
    assert (done.status, done.json["match"], done.json["problems"]) == (0, True, [])
    texts = {each["photo"]: each["text"] for each in done.json["photos"]}
    assert texts == {"a.jpg": "first", "day 2/b.jpg": "second", "c.jpg": None}
    out = cli("verify", "found", "--key", "key", *WHOLE).out
    assert "a.jpg: Match with 'a.png', text 'first'" in out
    assert "c.jpg: No match\n" in out
    assert "2 of 3 photos match." in out
    assert "false accepts" in out


def test_a_folder_is_searched_and_exits_with_1_if_nothing_matches():
    cli("register", "a.png", "--key", "key")
    done = cli("verify", "found/day 2", "--key", "key", "--json")
    assert (done.status, done.json["photos"][0]["corners_from"]) == (1, "searched")


def test_a_broken_photo_is_named_and_the_others_are_verified(tmp_path):
    cli("register", "a.png", "--key", "key")
    (tmp_path / "found/0.jpg").write_bytes((tmp_path / "found/a.jpg").read_bytes()[:900])
    done = cli("verify", "found", "--key", "key", *WHOLE)
    assert done.status == 2
    assert "0.jpg" in done.err
    assert "1 of 3 photos match. 1 more could not be read." in done.out


def test_an_empty_folder_and_an_outline_for_a_folder_are_refused(tmp_path):
    cli("register", "a.png", "--key", "key")
    (tmp_path / "empty").mkdir()
    assert "holds no photo" in cli("verify", "empty", "--key", "key").err
    assert "one photo" in cli("verify", "found", "--key", "key", "--save-outline", "o.txt").err


@pytest.mark.parametrize("method", ["wide", "paper"])
def test_adding_to_a_released_key_file_keeps_its_key_and_method(tmp_path, method):
    shutil.copy(RELEASED / f"{method}.key", "key")
    before = read_key_file(tmp_path / "key")
    done = cli("register", "a.png", "--key", "key", "--add", "--text", "new", "--json")
    assert (done.json["method"], done.json["images"], done.json["keys"]) == (method, ["a.png"], 2)
    assert "no fine detail" in done.err
    assert read_key_file(tmp_path / "key").keys[0] == before.keys[0]
    assert [text_of("a.png"), text_of(RELEASED / "covers/0.png")] == ["new", "format one"]


def test_an_image_that_is_added_again_keeps_its_text():
    assert cli("register", "a.png", "--key", "key", "--add", "--text", "first").status == 0
    shutil.copy("a.png", "renamed.png")
    done = cli("register", "renamed.png", "--key", "key", "--add", "--text", "later", "--json")
    assert (done.json["images"], done.json["keys"], text_of("a.png")) == ([], 1, "first")
    assert "earlier text" in done.err


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["b.png", "--key", "key", "--method", "paper"], "was made with 'wide'"),
        (["b.png", "--key", "key", "--force"], "Choose one"),
        (["gone.png", "--key", "key"], "gone.png"),
        (["b.png", "--key", "c.png"], "no key file"),
    ],
)
def test_a_refused_addition_changes_no_file(tmp_path, args, words):
    cli("register", "a.png", "--key", "key")
    before = {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
    done = cli("register", *args, "--add")
    assert done.status == 2
    assert words in done.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()} == before


def test_additions_at_the_same_time_are_all_kept(tmp_path):
    cli("register", "a.png", "--key", "key")
    images = ["b.png", "c.png", "found/a.jpg", "found/c.jpg"]

    def add(image):
        return register(image, "key", add=True)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(add, images))
    assert len(read_key_file(tmp_path / "key").keys) == 5
