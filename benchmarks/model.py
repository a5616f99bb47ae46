"""Measures NiMark models on real photos, on wrong pairs and for speed.

    python benchmarks/model.py $NIMARK_TEST_DATA [MODEL ...] [--tuning]

With --tuning it reads only coco/val and cropped/train, the sets that a recipe may be chosen on.
"""

import argparse
import copy
import time
from pathlib import Path

import numpy as np
import pdqhash
import torch

import nimark
from captures.copies import find_copies
from captures.manifest import read_manifest
from captures.photo import read_photo
from captures.rectify import rectify, square
from lab.scoring.wrong_pairs import measure_wrong_pairs
from nimark.metrics import degrees_of_freedom
from nimark.restorer import Restorer


def tensor(pictures):
    return torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2)


def read_pairs(folder):
    if not (folder / "pairs.csv").exists():
        covers = [read_photo(path).pixels for path in sorted(folder.iterdir())]
        return covers, covers
    rows = read_manifest(folder / "pairs.csv").rows
    covers = [square(read_photo(row.cover).pixels) for row in rows]
    return covers, [rectify(row.photo.read_bytes(), row.corners).picture for row in rows]


def without_restorer(model):
    """Copy the model with only training stage 1: an untrained restorer is the identity."""
    plain = copy.deepcopy(model)
    plain.restorer = Restorer(model.recipe.restorer)
    plain.cover_restorer = plain.restorer.network
    return plain


def table_cells(model, covers, photos):
    messages = torch.randint(2, (len(covers), 1024), generator=torch.Generator().manual_seed(0))
    keys, features = model.register(tensor(covers), messages), model.features(tensor(photos))
    bers = (model.read(keys, features) != messages).float().mean(1)
    plain = without_restorer(model)
    plain_bits = plain.decode(plain.register(tensor(covers), messages), tensor(photos))
    wrong = measure_wrong_pairs(
        lambda keys, features: model.read(torch.tensor(keys), torch.tensor(features)).numpy(),
        keys.numpy(),
        messages.byte().numpy(),
        features.numpy(),
        np.arange(len(covers)),
        np.array(find_copies([cover.view for cover in covers])),
    )
    wrong_bers = np.repeat(list(wrong.histogram), list(wrong.histogram.values())) / 1024
    shares = [
        bers.mean(),
        bers.max(),
        (plain_bits != messages).float().mean(),
        wrong.u_errors / wrong.u_photos / 1024,
        wrong_bers.min(),
    ]
    return [
        len(covers),
        *(f"{100 * share:.2f}" for share in shares),
        f"{degrees_of_freedom(torch.from_numpy(wrong_bers)):.0f}",
        f"{(wrong_bers <= model.info.threshold).sum()} of {wrong.count:,}",
        int((bers > model.info.threshold).sum()),
    ]


def cpu_s(*functions):
    """Return each function's shortest CPU time. They alternate, so that all see the same load."""
    times = np.empty((7, len(functions)))
    for turn, index in np.ndindex(times.shape):
        started_s = time.process_time()
        functions[index]()
        times[turn, index] = time.process_time() - started_s
    return times.min(0)


def speed(name, model, covers):
    pictures = tensor(covers).contiguous() / 255
    keys = model.register(pictures, torch.zeros(len(covers), 1024))
    many_keys, many_features = keys.repeat(32, 1, 1, 1), model.features(pictures).repeat(32, 1)
    pdq_s, floats_s, bytes_s, read_s = cpu_s(
        lambda: [pdqhash.compute(cover) for cover in covers],
        lambda: model.decode(keys, pictures),
        lambda: model.decode(keys, tensor(covers)),
        lambda: model.read(many_keys, many_features),
    )
    print(
        f"{name}: threshold {100 * model.info.threshold:.2f}%. 512×512 to bits takes "
        f"{floats_s / pdq_s:.2f}× pdqhash.compute ({1000 * pdq_s / len(covers):.1f} ms) from "
        f"floats and {bytes_s / pdq_s:.2f}× from uint8. "
        f"read takes {1e6 * read_s / len(many_keys):.1f} µs a pair."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="*", default=["paper", "wide"])
    parser.add_argument("--tuning", action="store_true")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    models = {name: nimark.load(name) for name in arguments.models}
    print(
        "| model | set | n | BER | worst | BER without restorer | U-BER | closest wrong "
        "| degrees of freedom | false accepts | false rejects |"
    )
    print("|---|---" + "|--:" * 9 + "|")
    reported = [] if arguments.tuning else ["cropped/test", "handheld", "coco/test"]
    for folder in [*reported, "cropped/train", "coco/val"]:
        covers, photos = read_pairs(arguments.data / folder)
        for name, model in models.items():
            row = [f"`{name}`", folder, *table_cells(model, covers, photos)]
            print("|", " | ".join(map(str, row)), "|", flush=True)
    print()
    for name, model in models.items():
        speed(name, model, covers[:32])


if __name__ == "__main__":
    main()
