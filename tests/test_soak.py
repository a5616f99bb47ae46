import pytest


@pytest.mark.linux("a limit on another process's file sizes")
def test_a_short_soak_breaks_no_promise(tmp_path):
    from benchmarks.soak import soak

    outcome = soak(tmp_path, shots=80, kills=5, seed=1)
    assert outcome["violations"] == []
    assert outcome["captures"]["accepted"] == 80
    assert len(outcome["captures"]) > 1
    assert {"kill controller", "full disk"} <= outcome["faults"].keys()
    assert outcome["tables read"]
