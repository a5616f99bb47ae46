"""The live page."""

from contextlib import suppress
from typing import Annotated

import typer

from lab.cli.options import DEFAULT_LAB, DeviceOption, LabOption, MethodsOption


def watch(
    name: Annotated[
        str | None, typer.Argument(metavar="[RUN]", help="Default: the newest run.")
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 0,
    method: MethodsOption = None,
    lab: LabOption = DEFAULT_LAB,
    device: DeviceOption = "auto",
) -> None:
    """Follow a run in the browser, and click the corners of photos that were not located."""
    from captures.catalog import Catalog
    from captures.catalog.runs import get_run
    from lab.assessing import methods_for
    from lab.errors import LabError
    from lab.watch.server import WatchServer
    from lab.watch.state import Watcher

    with Catalog(lab) as catalog:
        name = name or catalog.value("SELECT name FROM runs ORDER BY created_at DESC")
        if name is None:
            raise LabError(f"{lab} has no runs yet. Start one, or check --lab.")
        run = get_run(catalog, name)
        watcher = Watcher(catalog, run, methods_for(catalog, [run], method, device))
        with WatchServer(watcher, port) as server, suppress(KeyboardInterrupt):
            print(f"Watching {run.name} at {server.url} (Ctrl-C ends only this)", flush=True)
            server.serve_forever()
