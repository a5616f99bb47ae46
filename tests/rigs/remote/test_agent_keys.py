import shutil

import pytest

from rigs.errors import DeviceTimeout, SettingsError
from rigs.remote import Agent, create_keys
from rigs.remote.sockets import checked_address
from tests.rigs.remote.fake_devices import FakeCamera


def test_only_listed_keys_are_admitted(network, tmp_path):
    agents, first = create_keys(tmp_path)
    _, second = create_keys(tmp_path, "laptop")
    _, retired = create_keys(tmp_path, "retired")
    (agents / "controllers" / "retired.key").unlink()
    agent = network.serve("camera", FakeCamera, keys=agents)
    for keys in (retired, None):
        with pytest.raises(DeviceTimeout, match="keys"):
            network.connect("camera", agent.address, keys=keys, patience_s=1).open()
    assert not agent.device.is_open
    for keys in (first, second, tmp_path):
        camera = network.connect("camera", agent.address, keys=keys)
        camera.open()
        camera.close()


@pytest.mark.posix("file modes")
def test_secrets_are_private_and_never_overwritten(tmp_path):
    _, controller = create_keys(tmp_path)
    secrets = {path: path.read_bytes() for path in tmp_path.rglob("*.key_secret")}
    assert [path.stat().st_mode & 0o077 for path in secrets] == [0, 0]
    for name in ("controller", "agent", "../up"):
        with pytest.raises(SettingsError):
            create_keys(tmp_path, name)
    assert secrets == {path: path.read_bytes() for path in secrets}
    assert not list(controller.glob("agent.key_secret"))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda folder: shutil.rmtree(folder / "controllers"),
        lambda folder: (folder / "agent.key_secret").unlink(),
        lambda folder: (folder / "controllers" / "controller.key").write_text('public-key = "abc"'),
    ],
)
def test_an_agent_does_not_start_with_broken_keys(tmp_path, spoil):
    agents, _ = create_keys(tmp_path)
    spoil(agents)
    with pytest.raises(SettingsError, match="nimark-lab keys"):
        Agent("tcp://127.0.0.1:0", agents)


@pytest.mark.parametrize("host", ["0.0.0.0", "*", "[::]", "192.0.2.7", "127.0.0.1.example", "0"])
def test_an_address_beyond_the_loopback_needs_keys(host):
    with pytest.raises(SettingsError, match="needs keys"):
        checked_address(f"tcp://{host}:5757", has_keys=False)
    assert checked_address(f"tcp://{host}:5757", has_keys=True) == f"tcp://{host}:5757"


@pytest.mark.parametrize("address", ["pi:5757", "tcp://pi", "tcp://pi:99999", "tcp://a:1;b:2", ""])
def test_a_malformed_address_shows_the_form(address):
    with pytest.raises(SettingsError, match="tcp://HOST:PORT"):
        checked_address(address, has_keys=True)


def test_a_port_in_use_is_explained(network):
    with pytest.raises(SettingsError, match="Give a free port"):
        Agent(network.serve("camera", FakeCamera).address)


@pytest.mark.parametrize(("name", "wanted"), [("nul", "reserves"), ("Laptop", "exists")])
def test_a_controllers_name_must_be_a_file_name_of_its_own_on_every_system(tmp_path, name, wanted):
    create_keys(tmp_path, "laptop")
    with pytest.raises(SettingsError, match=wanted):
        create_keys(tmp_path, name)
