"""Only true copies of a cover are one picture when wrong pairs are formed."""

import hashlib
import json

import numpy as np
import pytest
from PIL import Image

from captures.catalog import Catalog
from captures.fingerprint import fingerprint
from lab.methods.pdq import Pdq
from tests.captures.test_copies import copied, slide
from tests.lab.cli_runner import cli, query
from tests.lab.small_lab import decode, table
from tests.lab.tables.blocks import Blocks


class TrainedOnOneSlide(Blocks):
    seen_covers = (fingerprint(slide("Costs")),)


@pytest.fixture
def lab(tmp_path):
    """Three slides with one background, and a smaller copy of the first."""
    (tmp_path / "covers").mkdir()
    slides = [slide(line) for line in ("Sales", "Plans", "Staff")]
    lines = ["photo,cover,corners"]
    for number, pixels in enumerate([*slides, copied(slides[0], 0.6)]):
        Image.fromarray(pixels).save(tmp_path / "covers" / f"{number}.png")
        Image.fromarray(pixels).save(tmp_path / f"{number}.jpg")
        lines.append(f"{number}.jpg,covers/{number}.png,whole")
    (tmp_path / "pairs.csv").write_text("\n".join(lines), "utf-8")
    cli("import", tmp_path / "pairs.csv", "--name", "talk", "--lab", tmp_path / "lab")
    assert len(query(tmp_path / "lab", "SELECT DISTINCT picture_id FROM covers")) == 1
    return tmp_path / "lab"


def test_look_alikes_form_wrong_pairs_and_copies_are_counted(lab):
    # What the first release cached for these four results: no pair at all.
    digest = hashlib.sha256(Pdq.hash.encode() + np.arange(1, 5, dtype="<i8").tobytes())
    no_pairs = json.dumps({"histogram": {}, "u_errors": 0.0, "u_photos": 0, "k": None})
    with Catalog(lab) as catalog:
        catalog.insert("wrong_pairs", {"hash": digest.hexdigest(), "data": no_pairs})
    summary = decode(lab, "talk")
    assert [summary[key] for key in ("wrong_pairs", "false_accepts", "cover_copies")] == [
        10,
        100,
        1,
    ]
    assert table(lab, "talk", "--json").json["cells"][0]["covers"] == 3
    assert "copies of another: 1." in " ".join(table(lab, "talk").out.split())

    with Catalog(lab) as catalog:
        catalog.execute("UPDATE wrong_pairs SET data = '{\"rot\": 1}'")
    assert decode(lab, "talk") == summary


def test_a_damaged_cover_hides_no_wrong_pair(lab):
    decode(lab, "talk")
    with Catalog(lab) as catalog:
        catalog.execute("DELETE FROM wrong_pairs")
    damaged = query(lab, "SELECT cover_path FROM capture_list WHERE cover = '1.png'")[0]
    (lab / damaged["cover_path"]).write_bytes(b"rot")
    assert decode(lab, "talk")["wrong_pairs"] == 10


def test_look_alikes_of_a_training_cover_are_still_left_out(lab):
    done = cli(
        "decode", "talk", "--method", f"{__name__}:TrainedOnOneSlide", "--lab", lab, "--json"
    )
    assert (done.json["n"], done.json["left_out"]) == (0, 4)


def test_evaluate_pairs_look_alikes_too(lab):
    done = cli(
        "evaluate", lab.parent / "covers", "--method", "pdq", "--attack", "jpeg:70", "--json"
    )
    assert [(row["wrong_pairs"], row["cover_copies"]) for row in done.json] == [(10, 1)]
