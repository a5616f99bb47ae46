import signal

import pytest

from tests.lab.cli_runner import spawn, write_plan


@pytest.mark.posix("SIGINT for another process")
@pytest.mark.parametrize(
    ("camera", "request_"),
    [
        ('driver = "phone"\nport = 0\njoin_s = 3600', "scan this code"),
        ('driver = "folder"\nfolder = "in"\ntimeout_s = 600', "Take a photo"),
    ],
)
def test_one_ctrl_c_ends_the_wait_for_a_scan_or_a_photo(tmp_path, monkeypatch, camera, request_):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    (tmp_path / "in").mkdir()
    (bench := tmp_path / "bench.toml").write_text(
        f'[displays.d]\ndriver = "virtual"\n[stage]\ndriver = "virtual"\n[cameras.c]\n{camera}\n'
    )
    with spawn("run", write_plan(tmp_path), "--bench", bench, "--lab", tmp_path / "lab") as run:
        try:
            assert any(request_ in line for line in run.stderr)
            run.send_signal(signal.SIGINT)
            _, said = run.communicate(timeout=120)
        finally:
            run.kill()
    assert "Stopped by the operator" in said
    assert "Traceback" not in said
