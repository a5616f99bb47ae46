"""The BER on the live page and in the progress bar is that of `decode`."""

import pytest

from captures.catalog import Catalog
from captures.catalog.runs import get_run
from lab import load_method
from lab.data.selection import select_shots
from lab.formatting import format_number
from lab.scoring.running_ber import RunningBer
from lab.sweep.live_decoder import LiveDecoder
from tests.lab import small_lab
from tests.lab.cli_runner import cli, wait_until
from tests.lab.tables.blocks import import_run, method

TRAINED = method("Trained")


def test_a_runs_rates_agree_with_decode_for_each_source_of_corners(tmp_path):
    lab = tmp_path / "lab"
    small_lab.write_photos(tmp_path)
    small_lab.import_photos(lab)
    small_lab.import_photos(lab, [small_lab.SHIFTED] * 3)
    assert cli("exclude", "old", "--shot", 1, "--reason", "a thumb", "--lab", lab).status == 0
    parts = small_lab.decode(lab, "old")["by_corners"]
    with Catalog(lab) as catalog:
        rates = RunningBer(catalog, load_method("pdq")).of_run(get_run(catalog, "old"))
    assert {rate.corners_from: rate.n for rate in rates} == {"detected": 1, "given": 2}
    for rate in rates:
        part = parts[rate.corners_from]
        assert (rate.n, rate.ber) == (part["n"], pytest.approx(part["ber"]))


def test_the_live_decoder_agrees_with_decode_and_leaves_seen_covers_out(tmp_path):
    lab = tmp_path / "lab"
    import_run(lab, "old", ["lcd,phone,0,0,30,no", "lcd,phone,0,0,50,yes"])
    with Catalog(lab) as catalog:
        run = get_run(catalog, "old")
        decoder = LiveDecoder(catalog, run, [load_method(TRAINED[1])], pytest.fail)
        for shot_id in select_shots(catalog, [run], {}):
            decoder.add(shot_id)
        wait_until(lambda: "n = 6" in decoder.remark(), timeout_s=60)
        decoder.close()
    summary = cli("decode", "old", *TRAINED, "--lab", lab, "--json").json
    assert (summary["n"], summary["left_out"]) == (6, 2)
    assert decoder.remark() == f"running BER {format_number(summary['ber'])}% (trained, n = 6)"
