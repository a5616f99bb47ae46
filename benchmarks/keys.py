"""Match rates and false accepts of `verify` on real photos, through the code that the command runs.

    python -m benchmarks.keys $NIMARK_TEST_DATA [right] [given] [searched] [--store]

`--store` writes the false accepts where `verify` reads them, under the hash of the weights.
Repeat it after any change to the weights, the search or the thresholds.
"""

import functools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.stored_false_accepts import store
from captures.copies import find_copies
from captures.manifest import read_manifest
from captures.photo import read_photo
from lab.keys.matching import best_attempt, given_attempts, searched_attempts, threshold_for
from lab.keys.register import make_key
from lab.methods import load_method
from nimark.key_file import KeyFile, write_key_file

TEXT = "a text of fully thirty-two bytes"
DATA = Path(sys.argv[1])


def rows_of(*names):
    return [row for name in names for row in read_manifest(DATA / name / "pairs.csv").rows]


@functools.cache
def method_named(name):
    return load_method(name, device="cpu")


@functools.cache
def key_of(name, cover):
    """Make a key. Its random parts do not change any BER, as the message enters only by XOR."""
    return make_key(cover, str(cover), method_named(name), TEXT)


def right():
    for name in ("wide", "paper"):
        for folder in ("handheld", "cropped/train", "cropped/test"):
            attempts = [
                best_attempt(
                    row.photo.read_bytes(),
                    row.photo.name,
                    [key_of(name, row.cover)],
                    method_named(name),
                    row.corners,
                )
                for row in rows_of(folder)
            ]
            matched = [attempt for attempt in attempts if attempt.match]
            texts = sum(attempt.message.text == TEXT for attempt in matched)
            by_bits = sum(attempt.bits_match for attempt in attempts)
            print(
                f"{name}, {folder}, given: {len(matched)}/{len(attempts)} match, {texts} texts; "
                f"{by_bits} by their bits alone"
            )
    warned = [warns_with_old_key(row) for row in rows_of("handheld", "cropped/test")]
    print(f"wide, given, keys without detail: {sum(warned)}/{len(warned)} warn of a document")
    results = [timed_search(row) for row in rows_of("handheld")]
    matches, texts, wall_s, cpu_s = np.array(results).T
    print(f"wide, handheld, searched: {matches.sum():.0f}/{len(results)}, {texts.sum():.0f} texts")
    for label, seconds in (("wall", wall_s), ("CPU", cpu_s)):
        print(
            f"  {label} with start-up: median {np.median(seconds):.1f} s, most {seconds.max():.1f}"
        )


def warns_with_old_key(row):
    keys = [key_of("wide", row.cover).model_copy(update={"detail": None})]
    photo = row.photo.read_bytes(), row.photo.name
    return best_attempt(*photo, keys, method_named("wide"), row.corners).unchecked_text


def timed_search(row):
    key_hash = method_named("wide").model.key_hash
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "key")
        file = KeyFile(method="wide", key_hash=key_hash, keys=[key_of("wide", row.cover)])
        write_key_file(path, file)
        command = [sys.executable, "-m", "lab", "verify", row.photo, "--key", path, "--json"]
        before = os.times()
        found = json.loads(subprocess.run(command, capture_output=True).stdout)
        spent = np.subtract(os.times(), before)
    return found["match"], found["text"] == TEXT, spent[4], spent[2] + spent[3]


def wrong_pairs(name, rows, searched, measured_on):
    """Verify each photo with the keys of coco/val and of the other pictures among the rows.

    A pair counts as accepted if its bits match, so the count holds for keys without detail too.
    """
    method, unrelated = method_named(name), sorted((DATA / "coco/val").iterdir())
    own = list(dict.fromkeys(row.cover for row in rows))
    originals = np.array(find_copies([read_photo(cover).pixels.view for cover in own]))
    groups = {"own set": [], "coco/val": []}
    start = time.process_time()
    for row in rows:
        same = originals == originals[own.index(row.cover)]
        keys = [key_of(name, cover) for cover in [*np.array(own)[~same], *unrelated]]
        photo = row.photo.read_bytes(), row.photo.name, keys, method
        for each in searched_attempts(*photo) if searched else given_attempts(*photo, row.corners):
            group = "own set" if Path(each.key.image) in own else "coco/val"
            pair = each.message.ber, each.bits_match, each.key.image, row.photo.name
            groups[group].append(pair)
    kind = "searched" if searched else "given"
    for group, pairs in groups.items():
        ber, _, image, photo = min(pairs)
        print(
            f"{name}, {kind}, keys of {group}: {sum(pair[1] for pair in pairs)} accepted of "
            f"{len(pairs):,}; closest {100 * ber:.1f}% ({Path(image).name} in {photo})"
        )
    print(f"  {time.process_time() - start:.0f} CPU-s")
    pairs = [pair for group in groups.values() for pair in group]
    accepted, threshold = sum(pair[1] for pair in pairs), threshold_for(method, searched=searched)
    if "--store" in sys.argv:
        values = {
            "rate": 100 * accepted / len(pairs),
            "accepted": accepted,
            "wrong_pairs": len(pairs),
            "closest_wrong": 100 * min(pairs)[0],
            "threshold": 100 * threshold,
            "measured_on": measured_on,
        }
        store(method, searched, values)


def given():
    rows = rows_of("handheld", "cropped/test")
    for name in ("wide", "paper"):
        wrong_pairs(name, rows, False, f"{len(rows)} real photos of screens, alignment given")


def searched():
    rows = rows_of("handheld")
    wrong_pairs("wide", rows, True, f"{len(rows)} uncropped phone photos, through this search")


if __name__ == "__main__":
    parts = [part for part in (right, given, searched) if part.__name__ in sys.argv[2:]]
    for part in parts or (right, given, searched):
        part()
