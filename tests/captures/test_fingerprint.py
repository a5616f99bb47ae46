import cv2
import numpy as np

from captures.fingerprint import fingerprint, same_picture
from captures.photo import read_photo
from rigs.virtual.covers import builtin_cover
from tests.captures.pinhole import encode


def twins(prints):
    return [
        (j, i)
        for i, one in enumerate(prints)
        for j in np.flatnonzero(same_picture(one, prints[:i]))
    ]


def test_each_picture_matches_its_own_resized_jpeg_and_no_other():
    pictures = [builtin_cover(seed) for seed in (0, 1, 5, 11, 17, 23, 29)]  # 5 on are text pages.
    pictures += [np.full((90, 90, 3), level, np.uint8) for level in (0, 128, 255)]
    prints = [fingerprint(picture) for picture in pictures]
    for index, picture in enumerate(pictures):
        small = cv2.resize(picture, (330, 200), interpolation=cv2.INTER_AREA)
        copy = fingerprint(read_photo(encode(small, quality=70)).pixels)
        assert np.flatnonzero(same_picture(copy, prints)).tolist() == [index]


def test_plain_ramps_are_told_apart():
    ramp = np.broadcast_to(np.arange(256, dtype=np.uint8)[:, None], (256, 256, 3))
    assert twins([fingerprint(np.rot90(ramp, turns)) for turns in range(5)]) == [(0, 4)]


def test_only_the_doubled_real_covers_match(data):
    paths = sorted(data.glob("handheld/covers/*")) + sorted(data.glob("coco/test/*.*g"))
    pairs = twins([fingerprint(read_photo(path).pixels) for path in paths])
    assert [(paths[a].stem, paths[b].stem) for a, b in pairs] == [
        ("068", "074"), ("071", "075"), ("079", "081"),
    ]  # fmt: skip
