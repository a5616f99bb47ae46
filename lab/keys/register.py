"""`register`: makes keys for images, and writes them to a key file."""

import hashlib
import logging
import secrets
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from captures.errors import CapturesError
from captures.file_names import printable
from captures.photo import read_file, read_photo
from captures.rectify import square
from lab.data.covers import list_pictures
from lab.default_folder import lab_path
from lab.errors import LabError
from lab.formatting import format_names
from lab.keys.detail import pack_detail
from lab.keys.key_method import key_hash, load_on_cpu, method_for, wide_model_of
from lab.keys.weak_images import TOO_SIMPLE, is_weak
from lab.methods import Method
from lab.methods.protocol import marked_by
from lab.methods.registry import MethodChoice
from lab.progress import track
from nimark.errors import NimarkError
from nimark.key_file import MAX_IMAGES, Key, KeyFile, read_key_file, write_key_file
from nimark.text_code import SALT_BYTES, check_text, write_message


@dataclass(frozen=True)
class Registration:
    """`images` got a new key, and the `weak` ones are too simple. The file now holds `keys`."""

    key: str
    method: str
    key_hash: str
    images: list[str]
    weak: list[str]
    keys: int
    warnings: list[str]

    def __str__(self) -> str:
        count = f"{len(self.images):,} {'image' if len(self.images) == 1 else 'images'}"
        total = f", which holds {self.keys:,}" if self.keys > len(self.images) else ""
        return f"Registered {count} with {self.method} in {self.key}{total}."


def register(
    image: str | Path,
    key: str | Path,
    *,
    text: str | None = None,
    method: MethodChoice | None = None,
    add: bool = False,
    force: bool = False,
    lab: str | Path | None = None,
) -> Registration:
    """Write a key file that recognises photos of an image, or of any image in a folder.

    A matching photo gives back `text`, of up to 32 bytes. An existing key file needs `add`, which
    keeps its keys, or `force`, which replaces it. The default method is `wide`, or with `add` the
    file's own. The images are never changed.
    """
    key, lab = Path(key), lab_path(lab)
    if not isinstance(text, str | None):
        raise LabError(f"text = {text!r:.60}. Give a str.")
    if add and force:
        raise LabError("--add keeps the file's keys, and --force replaces them. Choose one.")
    if add and key.exists():
        loaded = method_for(read_key_file(key), key, method, lab)
        file, added, add_warnings = _add_keys(key, _make_keys(Path(image), loaded, text))
    else:
        _check_overwrite(key, force)
        loaded = load_on_cpu("wide" if method is None else method, lab)
        file = _make_keys(Path(image), loaded, text)
        write_key_file(key, file, replace=force)
        added, add_warnings = file.keys, []
    images, weak = [each.image for each in added], [each.image for each in added if each.weak]
    warnings = [f"{name!r} {TOO_SIMPLE}." for name in weak]
    warnings += _method_warnings(key, loaded, text) + add_warnings
    for warning in warnings:
        logging.getLogger(__name__).warning(warning)
    count = len(file.keys)
    return Registration(str(key), file.method, file.key_hash, images, weak, count, warnings)


def _check_overwrite(path: Path, force: bool) -> None:
    if not path.exists():
        return
    if not force:
        raise LabError(
            f"{path} exists. Add to it with --add, replace it with --force, "
            "or choose another --key."
        )
    try:
        read_key_file(path)
    except NimarkError as error:
        raise LabError(
            f"--force replaces only a key file, and {path} is none. Choose another --key."
        ) from error


def _method_warnings(path: Path, method: Method, text: str | None) -> list[str]:
    private = f"Keep {path} private: it shows the outlines and words of each image"
    if wide_model_of(method):
        return [f"{private}, and its text can be recovered without the image."]
    unsure = "" if text is None else ", and a photo may match without giving the text back"
    return [f"{private}.", f"With {method.name}, `verify` needs --corners{unsure}."]


def _make_keys(source: Path, method: Method, text: str | None) -> KeyFile:
    """Make the keys of an image or a folder. The error names every image that does not open."""
    if marked_by(method):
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
    for path in track("Registering", paths):
        name = path.name if path == source else path.relative_to(source).as_posix()
        try:
            keys.append(make_key(path, name, method, text))
        except CapturesError as error:
            problems.append(str(error))
    if problems:
        raise LabError("\n".join([*problems, "No key was written."]))
    return KeyFile(method=printable(method.name), key_hash=key_hash(method), keys=keys)


def make_key(path: Path, name: str, method: Method, text: str | None) -> Key:
    data, salt = read_file(path), secrets.token_bytes(SALT_BYTES)
    cover = square(read_photo(data, name=str(path)).pixels)
    message = write_message(text, salt, method.message_bits)
    return Key.from_array(
        method.register(cover[None], message[None])[0],
        image=printable(name),
        image_sha256=hashlib.sha256(data).hexdigest(),
        weak=is_weak(cover),
        salt=salt.hex(),
        detail=pack_detail(cover),
    )


def _add_keys(path: Path, new: KeyFile) -> tuple[KeyFile, list[Key], list[str]]:
    """Add keys to a file, and return its content, the keys that were added, and warnings.

    An image that the file already has keeps its key and text, and gains any missing detail.
    """
    target = path.resolve()  # Replacing a link would leave the file behind it without the new keys.
    with FileLock(target.with_name(f".{target.name}.lock")):
        old = read_key_file(path)
        if old.key_hash != new.key_hash:
            raise LabError(f"{path} was replaced meanwhile. Run the command again.")
        known = {key.image_sha256 for key in old.keys}
        added = [key for key in new.keys if key.image_sha256 not in known]
        if len(old.keys) + len(added) > MAX_IMAGES:
            raise LabError(
                f"{path} has {len(old.keys):,} keys, and {len(added):,} more are over the limit "
                f"of {MAX_IMAGES:,}. Register them in another key file."
            )
        details = {key.image_sha256: key.detail for key in new.keys}
        kept = [
            key.model_copy(update={"detail": key.detail or details.get(key.image_sha256)})
            for key in old.keys
        ]
        file = KeyFile(method=old.method, key_hash=old.key_hash, keys=[*kept, *added])
        if file != old:
            write_key_file(target, file, replace=True)
    warnings = []
    if again := [repr(key.image) for key in new.keys if key.image_sha256 in known]:
        warnings.append(
            f"Already in {path}, and kept with the earlier text: {format_names(again)}."
        )
    if upgraded := [repr(a.image) for a, b in zip(old.keys, kept, strict=True) if a != b]:
        warnings.append(f"These keys have gained the fine detail: {format_names(upgraded)}.")
    if lacking := [repr(key.image) for key in kept if key.detail is None]:
        warnings.append(
            f"These keys have no fine detail: {format_names(lacking)}. "
            "Add their images again to upgrade."
        )
    return file, added, warnings
