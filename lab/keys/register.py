"""From images and a text to a key file's content. The images are only read."""

import hashlib
import secrets
from pathlib import Path

from captures.errors import CapturesError
from captures.file_names import printable
from captures.photo import read_file, read_photo
from captures.rectify import square
from lab.data.covers import list_pictures
from lab.errors import LabError
from lab.keys.detail import pack_detail
from lab.keys.weak_images import is_weak
from lab.keys.weights import key_hash
from lab.methods import EmbeddingMethod, Method
from lab.progress import progress_bar
from nimark.key_file import MAX_IMAGES, Key, KeyFile
from nimark.text_code import SALT_BYTES, check_text, write_message


def register_images(source: Path, method: Method, text: str | None) -> KeyFile:
    """`source` is an image or a folder. If any image does not open, all such are named."""
    if isinstance(method, EmbeddingMethod):
        raise LabError(f"{method.name!r} changes pixels, and `register` never does. Use wide.")
    if method.threshold is None:
        raise LabError(f"{method.name!r} has no threshold, so nothing could verify. Give it one.")
    check_text(text, method.message_bits)
    paths = list_pictures(source) if source.is_dir() else [source]
    if not 0 < len(paths) <= MAX_IMAGES:
        raise LabError(
            f"{source} holds {len(paths):,} pictures, and a key file takes 1 to {MAX_IMAGES:,}. "
            "Name another folder."
        )
    keys, problems = [], []
    with progress_bar("Registering") as progress:
        for done, path in enumerate(paths, 1):
            name = path.name if path == source else path.relative_to(source).as_posix()
            try:
                keys.append(make_key(path, name, method, text, secrets.token_bytes(SALT_BYTES)))
            except CapturesError as error:
                problems.append(str(error))
            progress(done, len(paths))
    if problems:
        raise LabError("\n".join([*problems, "No key was written."]))
    return KeyFile(method=printable(method.name), key_hash=key_hash(method), keys=keys)


def make_key(path: Path, name: str, method: Method, text: str | None, salt: bytes) -> Key:
    data = read_file(path)
    cover = square(read_photo(data, name=str(path)).pixels)
    weak = is_weak(cover)
    message = write_message(text, salt, method.message_bits)
    return Key.of(
        method.register(cover[None], message[None])[0],
        image=printable(name),
        image_sha256=hashlib.sha256(data).hexdigest(),
        weak=weak,
        salt=salt.hex(),
        detail=pack_detail(cover),
    )
