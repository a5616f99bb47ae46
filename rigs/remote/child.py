"""The program that `spawn` starts: an agent for one driver, which runs on the main thread."""

import faulthandler
import json
import os
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from rigs.drivers import Context, find_driver
from rigs.redacted_device import build_redacted
from rigs.remote.agent import Agent
from rigs.remote.wire import Failure
from rigs.shutdown import Shutdown

_DEADLINE_S = 60.0
_CLOSE_TIMEOUT_S = 3.0


def main() -> None:
    # Whatever a driver prints goes to standard error, so that --json output stays clean.
    handshake = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    config = json.loads(sys.stdin.buffer.readline())
    pipe = os.dup(0)
    with Path(os.devnull).open() as devnull:
        os.dup2(devnull.fileno(), 0)

    def build(context: Context) -> Any:
        driver = find_driver(config["kind"], config["driver"])
        folder, offset_cm = Path(config["folder"]), tuple(config["offset_cm"])
        context = replace(context, folder=folder, offset_cm=offset_cm)
        return build_redacted(driver, config["settings"], context)

    with handshake:
        try:
            agent = Agent("tcp://127.0.0.1:0", secret=config["secret"])
            deadline_s = agent.add(config["kind"], config["name"], build, deadline_s=_DEADLINE_S)
        except Exception as error:
            print(json.dumps({"failure": Failure.of(error).model_dump()}), file=handshake)
            return
        print(json.dumps({"address": agent.address, "deadline_s": deadline_s}), file=handshake)
    threading.Thread(target=_watch_parent, args=(agent, pipe, deadline_s), daemon=True).start()
    # A closed console and a system's shutdown reach this process too, and a stage must be held.
    with Shutdown(agent.stop):
        agent.serve(on_this_thread=True)


def _watch_parent(agent: Agent, pipe: int, deadline_s: float) -> None:
    """End this process when the parent's end of the pipe closes, however the parent ended."""
    parent = os.getppid()
    reader = threading.Thread(target=os.read, args=(pipe, 1), daemon=True)
    reader.start()
    # The pipe stays open while a fork of the parent lives, so the parent's id is checked too.
    while reader.is_alive() and os.getppid() == parent:
        # This timer needs no interpreter lock, so it also ends an orphan that hangs in a library.
        faulthandler.dump_traceback_later(deadline_s + 30, exit=True)
        reader.join(1)
    agent.stop()
    time.sleep(_CLOSE_TIMEOUT_S)
    os._exit(1)


if __name__ == "__main__":
    main()
