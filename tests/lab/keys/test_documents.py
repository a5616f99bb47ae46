"""A key matches its own document, and no other of the same layout."""

import json
import random

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont

from benchmarks.documents import KINDS, document, photo_of
from nimark.key_file import Detail, read_key_file, write_key_file
from rigs.pose import Pose
from rigs.virtual.covers import builtin_cover
from tests.lab.cli_runner import cli

WHOLE = "--corners", "whole"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def register(pixels, name="own.png", *options):
    Image.fromarray(pixels).save(name, compress_level=1)
    done = cli("register", name, "--key", "key", "--text", name, *options)
    assert done.status == 0, done.err


def verify_file(pixels, *options):
    Image.fromarray(pixels).save("file.png", compress_level=1)
    return cli("verify", "file.png", "--key", "key", "--json", *options).json


def verify_photo(tmp_path, pixels, *, search=False, **setup):
    data, corners = photo_of(pixels, **setup)
    (tmp_path / "photo.jpg").write_bytes(data)
    options = () if search else ("--corners", " ".join(map(str, (corners + 2).ravel())))
    return cli("verify", "photo.jpg", "--key", "key", "--json", *options).json


def assert_refused_by_detail(found):
    assert (found["match"], found["detail"]) == (False, "differs")
    assert [found[name] for name in ("text", "image", "corners")] == [None] * 3


def without_detail(tmp_path):
    file = read_key_file(tmp_path / "key")
    keys = [key.model_copy(update={"detail": None}) for key in file.keys]
    write_key_file(tmp_path / "key", file.model_copy(update={"keys": keys}), replace=True)


def written(lines, ground=None, size_px=16, left_px=40):
    image = Image.new("RGB", (1024, 768), "white") if ground is None else Image.fromarray(ground)
    font, ink = ImageFont.load_default(size_px), "black" if ground is None else "white"
    for row, line in enumerate(lines):
        ImageDraw.Draw(image).text((left_px, 60 + 1.5 * size_px * row), line, ink, font)
    return np.array(image)


@pytest.mark.parametrize("kind", KINDS)
def test_a_document_matches_and_another_of_its_layout_does_not(tmp_path, kind):
    own, other = document(kind, 3, 0), document(kind, 3, 1)
    register(own)
    found = verify_photo(tmp_path, own, pose=Pose(25, 0, 30))
    assert (found["match"], found["text"], found["detail"]) == (True, "own.png", "agrees")
    assert_refused_by_detail(verify_photo(tmp_path, other, pose=Pose(25, 0, 30)))
    assert_refused_by_detail(verify_file(other, *WHOLE))


def test_the_search_finds_a_white_page_on_a_white_screen_and_refuses_the_next_page(tmp_path):
    register(document("page", 1, 0))
    setup = {"search": True, "surround": "white", "share": 0.85}
    assert verify_photo(tmp_path, document("page", 1, 0), **setup)["image"] == "own.png"
    assert verify_photo(tmp_path, document("page", 1, 1), **setup)["match"] is False
    assert verify_file(document("page", 1, 1))["match"] is False


def test_code_that_differs_only_in_its_numbers_is_refused(tmp_path):
    def listing(seed):
        indents, numbers = random.Random(0), random.Random(seed)
        line = "{}value_{} = compute({}, x{})"
        draws = ([numbers.randint(100, 999) for _ in range(3)] for _ in range(28))
        return written(line.format(" " * 8 * indents.randint(0, 3), *each) for each in draws)

    register(listing(1))
    assert verify_photo(tmp_path, listing(1))["match"]
    assert_refused_by_detail(verify_photo(tmp_path, listing(2)))


def test_another_caption_on_the_same_picture_is_refused(tmp_path):
    def slide(caption):
        return written(["", caption], cv2.resize(builtin_cover(1), (960, 540)), 56, 120)

    register(slide("Results"))
    assert verify_photo(tmp_path, slide("Results"))["match"]
    assert_refused_by_detail(verify_photo(tmp_path, slide("Methods")))


def test_a_line_more_or_less_is_refused_and_each_version_finds_its_own_key():
    lines = [f"{n}. The quick brown fox jumps over dog number {7**n}" for n in range(9)]
    register(written(lines[:8], size_px=28))
    for count in (7, 9):
        assert_refused_by_detail(verify_file(written(lines[:count], size_px=28), *WHOLE))
    register(written(lines, size_px=28), "longer.png", "--add")
    for options in (WHOLE, ()):
        assert verify_file(written(lines, size_px=28), *options)["text"] == "longer.png"
        assert verify_file(written(lines[:8], size_px=28), *options)["text"] == "own.png"


def test_a_sheet_that_lies_on_its_side_is_told_from_another():
    own, other = (np.rot90(document("sheet", 5, content)) for content in (0, 1))
    register(own)
    assert verify_file(own, *WHOLE)["match"]
    assert_refused_by_detail(verify_file(other, *WHOLE))


@pytest.mark.parametrize("method", ["paper", "pdq"])
def test_keys_of_other_methods_check_the_detail_too(method):
    Image.fromarray(document("sheet", 5, 0)).save("own.png")
    assert cli("register", "own.png", "--key", "key", "--method", method).status == 0
    assert verify_file(document("sheet", 5, 0), *WHOLE)["match"]
    assert_refused_by_detail(verify_file(document("sheet", 5, 1), *WHOLE))


@settings(max_examples=6)
@given(st.lists(st.integers(-9, 9), min_size=8, max_size=8))
def test_corners_that_are_a_little_off_do_not_fail_the_detail(tmp_path, errors_px):
    page = document("page", 3, 0)
    if not (tmp_path / "key").exists():
        register(page)
    height, width = page.shape[:2]
    corners = np.array([0, 0, width, 0, width, height, 0, height]) + 30 + errors_px
    padded = np.pad(page, ((30, 30), (30, 30), (0, 0)), mode="edge")
    assert verify_file(padded, "--corners", " ".join(map(str, corners)))["detail"] == "agrees"


def test_an_old_key_warns_of_a_document_until_it_is_upgraded(tmp_path):
    register(document("page", 3, 0))
    without_detail(tmp_path)
    other = verify_photo(tmp_path, document("page", 3, 1))
    assert (other["match"], other["detail"]) == (True, "unchecked")
    assert "looks like a document" in other["warnings"][0]
    assert other["false_accepts"]["documents"]["accepted"] > 0
    assert "--add" in cli("verify", "own.png", "--key", "key", *WHOLE).err

    done = cli("register", "own.png", "--key", "key", "--add", "--text", "another")
    assert "gained the fine detail" in done.err
    assert_refused_by_detail(verify_photo(tmp_path, document("page", 3, 1)))
    found = verify_file(document("page", 3, 0), *WHOLE)
    assert (found["text"], found["keys"], found["warnings"]) == ("own.png", 1, [])
    assert found["false_accepts"]["documents"]["accepted"] == 0


def test_an_old_key_of_a_picture_without_text_gives_no_warning(tmp_path):
    register(builtin_cover(1))
    without_detail(tmp_path)
    found = verify_photo(tmp_path, builtin_cover(1))
    assert (found["match"], found["detail"], found["warnings"]) == (True, "unchecked", [])


@pytest.mark.parametrize("webp", ["", "bm90IGEgcGljdHVyZQ==", "é"])
def test_detail_that_is_no_picture_is_refused_and_never_skipped(tmp_path, webp):
    register(builtin_cover(1, 128))
    file = read_key_file(tmp_path / "key")
    keys = [file.keys[0].model_copy(update={"detail": Detail(gain=1.0, webp=webp)})]
    write_key_file(tmp_path / "key", file.model_copy(update={"keys": keys}), replace=True)
    done = cli("verify", "own.png", "--key", "key", *WHOLE)
    assert done.status == 2
    assert "damaged" in done.err


def test_a_key_file_with_its_detail_removed_is_refused(tmp_path):
    register(builtin_cover(1, 128))
    content = json.loads((tmp_path / "key").read_text("utf-8"))
    del content["keys"][0]["detail"]
    (tmp_path / "key").write_text(json.dumps(content | {"version": 1}), "utf-8")
    assert "edited" in cli("verify", "own.png", "--key", "key", *WHOLE).err
