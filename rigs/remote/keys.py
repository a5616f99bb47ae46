"""CURVE keys on disk: one folder for the agents, and one for each controller."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import zmq.auth
from pathvalidate import is_valid_filename
from zmq.utils import z85

from rigs.errors import SettingsError

_HINT = "Create the keys with `nimark-lab keys FOLDER`, and copy FOLDER/{} to this computer."


@dataclass(frozen=True, repr=False)
class Keys:
    """The key pair of one side, and the public keys of the peers that it accepts, all in Z85."""

    public: bytes
    secret: bytes
    peers: tuple[bytes, ...]


def create_keys(folder: Path, controller: str = "controller") -> tuple[Path, Path]:
    """Make a controller's folder, and list it in the agent's folder, which is made if missing."""
    plain = re.fullmatch(r"[\w-]{1,64}", controller, re.ASCII) and controller.lower() != "agent"
    if not (plain and is_valid_filename(controller, platform="universal", fs_encoding="utf-8")):
        raise SettingsError(
            f"{controller!r} cannot name a controller. Use letters, digits and -, but not 'agent' "
            "or a name that Windows reserves, such as CON."
        )
    agent_dir, own_dir = folder / "agent", folder / controller
    # Names that differ only in case are one file on Windows and macOS.
    if controller.lower() in {path.name.lower() for path in folder.glob("*")}:
        raise SettingsError(
            f"{own_dir} exists, and keys are never overwritten. Add another with --controller NAME."
        )
    try:
        if not (agent_dir / "agent.key_secret").exists():
            _create_pair(agent_dir, "agent")
        _create_pair(own_dir, "controller")
        (agent_dir / "controllers").mkdir(exist_ok=True)
        shutil.copyfile(own_dir / "controller.key", agent_dir / "controllers" / f"{controller}.key")
        shutil.copyfile(agent_dir / "agent.key", own_dir / "agent.key")
    except OSError as error:
        raise SettingsError(f"{folder}: {error.strerror}. Choose another folder.") from error
    return agent_dir, own_dir


def agent_keys(folder: Path) -> Keys:
    folder = _role_folder(folder, "agent")
    public, secret = _read_pair(folder, "agent")
    listed = sorted(folder.glob("controllers/[!.]*.key"))
    if not listed:
        raise SettingsError(f"{folder / 'controllers'} lists no key. {_HINT.format('agent')}")
    return Keys(public, secret, tuple(_read(path, "agent")[0] for path in listed))


def controller_keys(folder: Path) -> Keys:
    folder = _role_folder(folder, "controller")
    public, secret = _read_pair(folder, "controller")
    return Keys(public, secret, (_read(folder / "agent.key", "controller")[0],))


def _create_pair(folder: Path, role: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    (folder / ".gitignore").write_text("*\n", encoding="ascii")
    _, secret = zmq.auth.create_certificates(folder, role)
    Path(secret).chmod(0o600)


def _role_folder(folder: Path, role: str) -> Path:
    """Return the role's folder, also if the user gave the parent folder of both roles."""
    return folder / role if (folder / role).is_dir() else folder


def _read_pair(folder: Path, role: str) -> tuple[bytes, bytes]:
    path = folder / f"{role}.key_secret"
    public, secret = _read(path, role)
    if secret is None:
        raise SettingsError(f"{path} holds no secret key. {_HINT.format(role)}")
    return public, secret


def _read(path: Path, role: str) -> tuple[bytes, bytes | None]:
    try:
        pair = zmq.auth.load_certificate(path)
        if all(len(z85.decode(key)) == 32 for key in pair if key is not None):
            return pair
    except Exception as error:  # pyzmq's reader raises five kinds of error for a damaged file.
        raise SettingsError(f"{path} is missing or damaged. {_HINT.format(role)}") from error
    raise SettingsError(f"{path} is damaged. {_HINT.format(role)}")
