"""Serving devices to another computer."""

import json
import logging
import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lab.cli.options import say

if TYPE_CHECKING:
    from rigs.bench import DeviceSpec


def agent(
    bench: Annotated[str, typer.Argument(help="The bench file of this computer's devices.")],
    listen: Annotated[
        str, typer.Option(help="Any address but the loopback needs --keys.")
    ] = "tcp://127.0.0.1:5757",
    keys: Annotated[
        Path | None, typer.Option(help="The agent's folder that `keys` created.")
    ] = None,
) -> None:
    """Serve this computer's displays, stage and cameras to a controller."""
    from rigs.awake import keep_awake
    from rigs.bench import load_bench
    from rigs.errors import SettingsError
    from rigs.remote import Agent
    from rigs.shutdown import Shutdown

    loaded = load_bench(bench)
    stages = [loaded.stage] if "stage" in loaded.data else []
    specs = [*loaded.displays.values(), *stages, *loaded.cameras.values()]
    if not specs:
        raise SettingsError(f"{bench} has no device. Add the lines that `devices` prints.")
    logging.basicConfig(format="%(asctime)s %(message)s", force=True)
    server = Agent(listen, keys)
    for spec in specs:
        server.add(spec.kind, spec.name, partial(loaded.build, spec.kind, spec.name))
    with Shutdown(server.stop):
        _say_how_to_connect(server.address, specs, has_keys=keys is not None)
        with keep_awake(warn=say):
            server.serve()


def _say_how_to_connect(address: str, specs: "list[DeviceSpec]", *, has_keys: bool) -> None:
    say(f"Listening on {address}. In the controller's bench file:")
    address = address.replace("0.0.0.0", "THIS-COMPUTER").replace("[::]", "THIS-COMPUTER")
    for spec in specs:
        say("\n[stage]" if spec.kind == "stage" else f"\n[{spec.kind}s.{_toml_key(spec.name)}]")
        say(f'agent = "{address}"' + ('\nkeys = "keys/controller"' if has_keys else ""))
        if spec.width_cm is not None:
            say(f"width_cm = {spec.width_cm:g}")
    say("\nCtrl-C holds the motors and ends the agent.")


def keys(
    folder: Annotated[Path, typer.Argument(help="Where the keys go.")] = Path("keys"),
    controller: Annotated[
        str, typer.Option(help="Another name adds another controller to existing keys.")
    ] = "controller",
) -> None:
    """Create the keys that an agent needs on a network."""
    from rigs.remote import create_keys

    agents, controllers = create_keys(folder, controller)
    print(
        f"Copy {agents} to each agent's computer, and start it with:\n"
        f"    nimark-lab agent BENCH.toml --listen tcp://0.0.0.0:5757 --keys {agents}\n"
        f"Keep {controllers} on the controller, and add beside each `agent` in its bench file:\n"
        f"    keys = '{controllers.resolve().as_posix()}'\n"
        "Both folders hold a secret key: share them with nobody else."
    )


def _toml_key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else json.dumps(name, ensure_ascii=False)
