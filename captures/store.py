"""Files kept under the SHA-256 of their bytes. Nothing here changes or deletes one."""

import hashlib
import os
import uuid
from dataclasses import dataclass
from pathlib import Path, PurePosixPath


@dataclass(frozen=True)
class StoredFile:
    """`path` is relative to the lab folder, so that the folder can be moved."""

    sha256: str
    path: str
    size_bytes: int


def address(data: bytes, shelf: str, name: str) -> StoredFile:
    """Where these bytes belong. Of `name` only a plain extension is kept, for file browsers."""
    digest = hashlib.sha256(data).hexdigest()
    suffix = PurePosixPath(name).suffix.lower()
    if not (suffix[1:].isascii() and suffix[1:].isalnum() and len(suffix) <= 6):
        suffix = ""
    return StoredFile(digest, f"{shelf}/{digest[:2]}/{digest}{suffix}", len(data))


def put(root: Path, file: StoredFile, data: bytes) -> None:
    """Return once the bytes are on the disk. A damaged copy is replaced by the whole one."""
    path = root / file.path
    if not (path.is_file() and path.read_bytes() == data):
        write_atomically(path, data)


def write_atomically(path: Path, data: bytes, *, durable: bool = True) -> None:
    """A reader sees all of the file or none of it; if `durable`, after a power cut too."""
    new_folders = [folder for folder in path.parents if not folder.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with partial.open("wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    if durable:
        for entry in (path, *new_folders):
            _sync_folder(entry.parent)


def _sync_folder(folder: Path) -> None:
    if os.name != "posix":  # Windows cannot open a folder, and journals the rename itself.
        return
    handle = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
