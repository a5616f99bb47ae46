import json
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from nimark import NimarkError
from nimark.key_file import MAX_BYTES, Key, KeyFile, parse_key_file, read_key_file, write_key_file

VERSION_1 = b"""{"format": "nimark-key", "version": 1, "method": "wide", "key_hash": "abc",
"keys": [{"image": "a.png",
"image_sha256": "0000000000000000000000000000000000000000000000000000000000000000",
"weak": false, "salt": "11111111111111111111111111111111", "shape": [1, 3],
"packing": "bits", "data": "oA=="}], "checksum": "08d8003234ec7102"}"""
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


def file_of(array, image="a.png"):
    key = Key.from_array(array, image=image, image_sha256="0" * 64, weak=False, salt="1" * 32)
    return KeyFile(method="wide", key_hash="abc", keys=[key])


@given(
    arrays.arrays(
        st.sampled_from([np.uint8, np.int32, np.float32, np.bool_]), arrays.array_shapes(min_side=0)
    ),
    st.text(),
)
def test_any_key_comes_back_as_it_was(tmp_path, array, image):
    write_key_file(tmp_path / "key", file_of(array, image), replace=True)
    key = read_key_file(tmp_path / "key").keys[0]
    np.testing.assert_array_equal(key.array(), array)
    assert key.image == image


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_version_1_opens_however_an_editor_saved_it(encoding):
    text = json.dumps(json.loads(VERSION_1), indent=4, sort_keys=True).replace("\n", "\r\n")
    assert parse_key_file(text.encode(encoding), "key").keys[0].array().tolist() == [[1, 0, 1]]


@given(st.integers(0, len(VERSION_1) - 1), st.binary(max_size=3), st.integers(0, 40))
def test_damaged_bytes_are_refused_or_change_nothing(at, inserted, removed):
    try:
        file = parse_key_file(VERSION_1[:at] + inserted + VERSION_1[at + removed :], "key")
    except NimarkError:
        return
    assert file == parse_key_file(VERSION_1, "key")


@given(st.sampled_from([*Key.model_fields, *json.loads(VERSION_1)]), anything)
def test_any_edited_value_is_refused(field, value):
    content = json.loads(VERSION_1)
    place = content if field in content else content["keys"][0]
    if place.get(field) != value:
        place[field] = value
        with pytest.raises(NimarkError, match="my key"):
            parse_key_file(json.dumps(content).encode(), "my key")


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "no key file"),
        (b"[" * 100_000, "no key file"),
        (b"\xff\xd8\xff\xe0", "no key file"),
        (b'{"format": "nimark-key", "version": 3}', "newer"),
    ],
    ids=["empty", "deep", "jpeg", "newer"],
)
def test_other_files_are_refused(data, words):
    with pytest.raises(NimarkError, match=words):
        parse_key_file(data, "key")


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "film").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(NimarkError, match="over 420 MB"):
        read_key_file(tmp_path / "film")


def test_a_key_file_is_private_and_never_replaced_unasked(tmp_path):
    first = file_of(np.zeros(8, np.uint8))
    write_key_file(tmp_path / "key", first)
    with pytest.raises(NimarkError, match="exists"):
        write_key_file(tmp_path / "key", file_of(np.ones(8, np.uint8)))
    assert read_key_file(tmp_path / "key") == first
    assert [path.name for path in tmp_path.iterdir()] == ["key"]
    assert os.name != "posix" or (tmp_path / "key").stat().st_mode & 0o077 == 0
