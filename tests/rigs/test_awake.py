import pytest

from rigs.awake import keep_awake
from tests.rigs.desktop import running_desktop


def test_a_refused_sleep_block_is_one_short_warning(monkeypatch):
    monkeypatch.setenv("WAKEPY_FORCE_FAILURE", "1")
    warnings = []
    with keep_awake(warn=warnings.append) as method:
        assert method is None
    assert warnings == ["This computer cannot be kept awake. Turn off sleep in its power settings."]


@pytest.mark.linux("D-Bus")
def test_a_desktop_that_has_gone_does_not_fail_the_work(program, tmp_path, monkeypatch):
    with running_desktop(program, tmp_path, monkeypatch) as desktop, keep_awake() as method:
        desktop.bus.terminate()
        desktop.bus.wait()
    assert method == "org.freedesktop.PowerManagement"
