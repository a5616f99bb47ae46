"""Match rates and false accepts of `verify` among generated documents that share a layout.

    python -m benchmarks.document_keys [given] [searched] [lines] [--store]

Each document is verified as a file and as one simulated photo, with the keys of all the documents
of its layout. `--store` writes the false accepts where `verify` reads them.
"""

import functools
import io
import itertools
import sys
import tempfile
from collections import Counter
from dataclasses import asdict
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.documents import KINDS, document, photo_of
from benchmarks.stored_false_accepts import store
from lab.keys.candidates import find_candidates
from lab.keys.false_accepts import FalseAcceptRate
from lab.keys.matching import given_attempts, searched_attempts
from lab.keys.register import make_key
from lab.methods import load_method
from rigs.pose import Pose

# The check's limits were chosen on layouts below 100.
LAYOUTS, CONTENTS = range(100, 108), range(4)
SETUPS = [
    ("ips", "phone", Pose(0, 0, 30)),
    ("oled", "compact", Pose(30, 0, 30)),
    ("tn", "webcam", Pose(0, 15, 30)),
    ("ips", "phone", Pose(-45, 0, 40)),
]
SURROUNDS = [(0.9, "#404040"), (1.0, "black"), (0.8, "white")]
CORNER_ERROR_PX = 2


@functools.cache
def method_named(name):
    return load_method(name, device="cpu")


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()


def key_of(name, label, pixels):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "cover.png")).write_bytes(png(pixels))
        return make_key(path, label, method_named(name), "a text")


def views_of(pixels, layout, content):
    """The file and a photo, each with the corners that a person would give."""
    surround = SURROUNDS[(layout + content) % len(SURROUNDS)]
    photo, corners = photo_of(pixels, *SETUPS[content], *surround)
    corners += np.random.default_rng([layout, content]).normal(0, CORNER_ERROR_PX, (4, 2))
    return {"files": (png(pixels), "whole"), "photos": (photo, corners.tolist())}


def measure(name, searched):
    method, counts = method_named(name), Counter()
    for kind, layout in itertools.product(KINDS, LAYOUTS):
        pictures = [document(kind, layout, content) for content in CONTENTS]
        keys = [key_of(name, str(content), pictures[content]) for content in CONTENTS]
        old_keys = [key.model_copy(update={"detail": None}) for key in keys]
        for content in CONTENTS:
            for view, (data, corners) in views_of(pictures[content], layout, content).items():
                if searched:
                    candidates = find_candidates(data, view)
                    attempts = searched_attempts(data, view, keys + old_keys, method, candidates)
                else:
                    attempts = given_attempts(data, view, keys + old_keys, method, corners)
                for attempt in attempts:
                    own = "own" if attempt.key.image == str(content) else "wrong"
                    age = "with detail" if attempt.key.detail else "without detail"
                    for outcome in ["tried", *(["matched"] if attempt.match else [])]:
                        counts[kind, view, own, age, outcome] += 1
                    counts[kind, view, own, age, "warned"] += attempt.unchecked_text
    report(name, searched, counts)


def report(name, searched, counts):
    def total(*words):
        return sum(count for labels, count in counts.items() if set(words) <= set(labels))

    def share(*words):
        return f"{total(*words, 'matched')}/{total(*words, 'tried')}"

    print(f"{name}, {'searched' if searched else 'given'}: own and wrong pairs that match")
    for age in ("with detail", "without detail"):
        for kind in ((kind,) for kind in KINDS) if age == "with detail" else [()]:
            shares = (
                f"{view} {share(*kind, view, 'own', age)}, {share(*kind, view, 'wrong', age)}"
                for view in ("files", "photos")
            )
            print(f"  {age}", *kind, *shares, sep="; ")
    print(f"  matches without detail that warn: {total('warned')} of {total(age, 'matched')}")
    if "--store" in sys.argv:
        rates = {}
        for age in ("with detail", "without detail"):
            accepted, pairs = total("wrong", age, "matched"), total("wrong", age, "tried")
            source = "generated documents, as files and as SIMULATED photos"
            rates[age] = asdict(FalseAcceptRate(100 * accepted / pairs, accepted, pairs, source))
        store(method_named(name), searched, {"documents": rates})


def given():
    for name in ("wide", "paper"):
        measure(name, searched=False)


def searched():
    measure("wide", searched=True)


def lines():
    """The limit: a document in which one line or row differs."""
    matched = Counter()
    for kind, layout in itertools.product(KINDS, LAYOUTS):
        changed = document(kind, layout, 0, changed_line=0 if kind == "slide" else 5)
        keys = [key_of("wide", "changed", changed)]
        for view, (data, corners) in views_of(document(kind, layout, 0), layout, 0).items():
            (attempt,) = given_attempts(data, view, keys, method_named("wide"), corners)
            matched[view] += attempt.match
    print(f"one line differs, matches of {len(KINDS) * len(LAYOUTS)}: {dict(matched)}")


if __name__ == "__main__":
    parts = [part for part in (given, searched, lines) if part.__name__ in sys.argv[1:]]
    for part in parts or (given, searched, lines):
        part()
