"""The output of a training: a weights file that one process writes, and a report."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

import nimark
from captures.store import remove_leftover
from lab.errors import LabError
from lab.methods.registry import method_names
from lab.methods.variants import split_variant
from lab.progress import note
from nimark.embedding.checkpoint import save_embedding
from nimark.embedding.model import EmbeddingModel
from nimark.training.processes import ProcessGroup, join_process_group

BEST_CASE = "The pictures were located by a person or by their covers, which is a best case."


class Output(NamedTuple):
    """A command's result as JSON data and as text."""

    data: dict[str, Any]
    text: str


@contextmanager
def training_processes(device: str) -> Iterator[ProcessGroup]:
    """Join the processes of `torchrun`, if any. Only the main one logs training's warnings."""
    with join_process_group(device) as group:
        if not group.is_main:
            logging.getLogger(__package__).setLevel(logging.ERROR)
        yield group


@contextmanager
def weights_lock(out: Path, busy: str, *, wait: bool = False) -> Iterator[None]:
    """Lock `out`. If another process has it, raise the message `busy`, or show it and `wait`."""
    out.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(out.with_name(f".{out.name}.lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout as error:
        if not wait:
            raise LabError(busy) from error
        note(busy)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
        # Once the weights exist, no process trains them again, so the lock file can go.
        if os.path.exists(out):  # noqa: PTH110 - Path.exists raises for a name that is too long
            with suppress(OSError):
                Path(lock.lock_file).unlink()


def save_weights(
    model: nimark.Model | EmbeddingModel, out: Path, state_path: Path | None = None
) -> None:
    """Write the model, and only then delete the file from which its training would resume."""
    if isinstance(model, EmbeddingModel):
        save_embedding(model, out)
    else:
        nimark.save(model, out)
    if state_path:
        remove_leftover(state_path)


def refuse_taken_name(lab: Path, name: str) -> None:
    # Case is ignored, since the lab may move to a file system that ignores it.
    if split_variant(name)[1]:
        raise LabError(f"{name!r} would name a variant of a method. Choose a --name without @.")
    if name.casefold() in map(str.casefold, method_names(lab)):
        raise LabError(
            f"there is a method {name!r} already, and results may depend on it. "
            "Choose another --name."
        )
