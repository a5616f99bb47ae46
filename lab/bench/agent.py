"""Serving this computer's devices to a controller. It imports nothing that an agent lacks."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

import tomli_w

from lab.bench.bench_file import listed_devices
from lab.progress import note
from rigs.awake import keep_awake
from rigs.bench import Bench, DeviceSpec
from rigs.remote import Agent
from rigs.shutdown import Shutdown


def serve_bench(bench: Bench, listen: str, keys: Path | None) -> None:
    """Serve the bench's devices until Ctrl-C, after showing the lines for the controller."""
    specs, server = listed_devices(bench), Agent(listen, keys)
    for spec in specs:
        server.add(spec.kind, spec.name, partial(bench.build, spec.kind, spec.name))
    with Shutdown(server.stop):
        note(f"Listening on {server.address}. In the controller's bench file:\n")
        note(_controller_toml(server.address, specs, has_keys=keys is not None))
        note("Ctrl-C holds the motors and ends the agent.")
        with keep_awake(warn=logging.getLogger(__name__).warning):
            server.serve()


def _controller_toml(address: str, specs: list[DeviceSpec], *, has_keys: bool) -> str:
    address = address.replace("0.0.0.0", "THIS-COMPUTER").replace("[::]", "THIS-COMPUTER")
    tables: dict[str, Any] = {}
    for spec in specs:
        keys = "keys/controller" if has_keys else None
        values = {"agent": address, "keys": keys, "width_cm": spec.width_cm}
        parent = tables if spec.kind == "stage" else tables.setdefault(f"{spec.kind}s", {})
        parent[spec.name] = {key: value for key, value in values.items() if value}
    return tomli_w.dumps(tables)
