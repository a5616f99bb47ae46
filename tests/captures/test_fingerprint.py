import cv2
import numpy as np

from captures.fingerprint import fingerprint, same_picture
from captures.photo import read_photo
from rigs.virtual.covers import builtin_cover
from tests.captures.pinhole import encode


def matching_pairs(fingerprints):
    return [
        (j, i)
        for i, one in enumerate(fingerprints)
        for j in np.flatnonzero(same_picture(one, fingerprints[:i]))
    ]


def test_each_picture_matches_its_own_resized_jpeg_and_no_other():
    pictures = [builtin_cover(seed) for seed in (0, 1, 5, 11, 17, 23, 29)]  # 5 on are text pages.
    pictures += [np.full((90, 90, 3), level, np.uint8) for level in (0, 128, 255)]
    fingerprints = [fingerprint(picture) for picture in pictures]
    for index, picture in enumerate(pictures):
        small = cv2.resize(picture, (330, 200), interpolation=cv2.INTER_AREA)
        copy = fingerprint(read_photo(encode(small, quality=70)).pixels)
        assert np.flatnonzero(same_picture(copy, fingerprints)).tolist() == [index]


def test_different_grey_ramps_do_not_match():
    ramp = np.broadcast_to(np.arange(256, dtype=np.uint8)[:, None], (256, 256, 3))
    assert matching_pairs([fingerprint(np.rot90(ramp, turns)) for turns in range(5)]) == [(0, 4)]


def test_only_duplicates_match_among_real_covers(data):
    paths = sorted(data.glob("handheld/covers/*")) + sorted(data.glob("coco/test/*.*g"))
    pairs = matching_pairs([fingerprint(read_photo(path).pixels) for path in paths])
    assert [(paths[a].stem, paths[b].stem) for a, b in pairs] == [
        ("068", "074"), ("071", "075"), ("079", "081"),
    ]  # fmt: skip
