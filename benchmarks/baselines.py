"""Measures the moment baselines and pdq, and with --fit rewrites their shipped parameters.

    python benchmarks/baselines.py $NIMARK_TEST_DATA [--fit]

Levels come from coco/train and thresholds from coco/val. The test sets are only measured.
"""

import argparse
import csv
import json
import time
from pathlib import Path

import numpy as np
import torch

from captures.copies import find_copies
from captures.fingerprint import fingerprint
from captures.photo import read_photo
from lab.methods.pdq import Pdq
from lab.scoring.wrong_pairs import measure_wrong_pairs
from nimark import baselines
from nimark.baselines import FAMILIES
from nimark.baselines.magnitudes import Magnitudes
from nimark.metrics import threshold_from

FITTED = Path(baselines.__file__).with_name("fitted.json")
PAPER_U_BER = dict(
    zip(FAMILIES, [24.24, 20.40, 20.91, 22.66, 23.62, 20.69, 9.68, 16.31, 14.77], strict=True)
)


def read_all(paths):
    return np.stack([read_photo(path).pixels for path in paths])


def tensor(pictures):
    return torch.from_numpy(pictures).permute(0, 3, 1, 2)


def bits_of(method, pictures):
    if isinstance(method, Pdq):
        return method.features(pictures)
    return method.features(tensor(pictures)).numpy()


def original_indices(covers):
    return np.array(find_copies([cover.view for cover in covers]))


def wrong_pairs(cover_bits, photo_bits, originals):
    """Measure the wrong pairs with messages of zeros: the message does not change a BER."""
    zeros, own = np.zeros_like(cover_bits), np.arange(len(originals))
    return measure_wrong_pairs(np.bitwise_xor, cover_bits, zeros, photo_bits, own, originals)


def threshold(bits, originals):
    wrong = wrong_pairs(bits, bits, originals)
    return threshold_from([errors / bits.shape[1] for errors in wrong.histogram])


def fit(data):
    train = read_all(sorted((data / "coco/train").iterdir()))
    fitted = {"thresholds": {}, "levels": {}, "seen_covers": [fingerprint(one) for one in train]}
    for family in FAMILIES:
        magnitudes = Magnitudes(family, torch.device("cpu"), fair=True)(tensor(train))
        levels = (magnitudes / magnitudes.median(dim=1, keepdim=True).values).median(dim=0).values
        fitted["levels"][family] = [float(f"{level:.4g}") for level in levels.tolist()]
    del train
    val = read_all(sorted((data / "coco/val").iterdir()))
    originals = original_indices(val)
    for family in FAMILIES:
        for levels in (None, fitted["levels"][family]):
            model = baselines.Baseline(family, 0.0, levels)
            fitted["thresholds"][model.name] = threshold(bits_of(model, val), originals)
    FITTED.write_text(json.dumps(fitted, separators=(",", ":")).replace("],", "],\n") + "\n")
    pdq = threshold(Pdq().features(val), originals)
    print(f"Wrote {FITTED.name}. For lab/methods/pdq.py, the threshold is {pdq!r}.\n")


def measure(data):
    test = read_all(sorted((data / "coco/test").iterdir()))
    with (data / "cropped/test/pairs.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    covers, photos = (
        read_all(data / "cropped/test" / row[column] for row in rows)
        for column in ("cover", "photo")
    )
    test_originals, originals = original_indices(test), original_indices(covers)
    print(
        "| method | threshold | coco/test U-BER | reported by the paper | BER | U-BER "
        "| closest wrong | false accepts | false rejects | CPU ms a picture |"
    )
    print("|---" + "|--:" * 9 + "|")
    for name in (*baselines.NAMES, "pdq"):
        method = Pdq() if name == "pdq" else baselines.load(name)
        keys, features = bits_of(method, covers), bits_of(method, photos)
        started_s = time.process_time()
        clean = bits_of(method, test)
        each_ms = 1000 * (time.process_time() - started_s) / len(test)
        unrelated = wrong_pairs(clean, clean, test_originals)
        wrong = wrong_pairs(keys, features, originals)
        bits, bers = keys.shape[1], (keys != features).mean(axis=1)
        accepted = sum(
            n for errors, n in wrong.histogram.items() if errors / bits <= method.threshold
        )
        shares = [
            method.threshold,
            unrelated.u_errors / unrelated.u_photos / bits,
            PAPER_U_BER[name] / 100 if name in PAPER_U_BER else None,
            bers.mean(),
            wrong.u_errors / wrong.u_photos / bits,
            min(wrong.histogram) / bits,
            accepted / wrong.count,
            (bers > method.threshold).mean(),
        ]
        cells = " | ".join("–" if share is None else f"{100 * share:.2f}" for share in shares)
        print(f"| `{name}` | {cells} | {each_ms:.0f} |", flush=True)
    print(f"\ncropped/test, alignment given: n = {len(rows)}, {wrong.count} wrong pairs.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--fit", action="store_true")
    arguments = parser.parse_args()
    if arguments.fit:
        fit(arguments.data)
    measure(arguments.data)
