"""Restoring the secrets that a bench's snapshot hides, from the bench file."""

import copy
import logging
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

from rigs.errors import SettingsError
from rigs.redaction import HIDDEN, device_tables, redact_bench
from rigs.settings import read_toml

_log = logging.getLogger(__name__)


def bench_file(snapshot: Mapping[str, Any]) -> Path | None:
    """Return the path of the file that a snapshot was made from. The virtual bench has none."""
    if "file" in snapshot:
        return Path(snapshot["file"])
    if snapshot["folder"] == ".":
        return None
    return Path(snapshot["folder"], PureWindowsPath(snapshot["source"]).name)  # takes / and \


def restore_secrets(snapshot: Mapping[str, Any]) -> dict[str, Any]:
    """Return the snapshot's data with each hidden value as the file has it. Nothing else changes.

    A device needs its secrets. A run works without `notify`, so that may stay hidden.
    """
    data: dict[str, Any] = copy.deepcopy(dict(snapshot["data"]))
    hidden = [
        (place, table, key)
        for place, table in device_tables(data)
        for key, value in table.items()
        if key != "note" and HIDDEN in str(value)
    ]
    hides_notify, file = HIDDEN in data.get("notify", ()), bench_file(snapshot)
    if file is None or not (hidden or hides_notify):
        return data
    try:
        current, problem = _read(file), f"{file} has changed there."
    except SettingsError as error:
        current, problem = {}, str(error)
    real, shown = dict(device_tables(current)), dict(device_tables(redact_bench(current)))
    for place, table, key in hidden:
        if shown.get(place, {}).get(key) != table[key]:
            raise SettingsError(
                f"{'.'.join((*place, key))} may hold a secret, so the run did not store it and "
                f"must read it from its bench file. {problem} Restore the file, or name the one "
                "to use with --bench FILE."
            )
        table[key] = real[place][key]
    if hides_notify and "notify" in current:
        data["notify"] = current["notify"]
    elif hides_notify:
        _log.warning(
            "no notification will be sent: the run did not store the arguments of `notify`, and "
            "must read them from its bench file. %s To be notified, add --bench FILE.",
            problem,
        )
    return data


def _read(file: Path) -> dict[str, Any]:
    if not file.is_file():
        raise SettingsError(f"{file} is gone.")
    return read_toml(file)
