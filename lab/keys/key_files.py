"""Creates a key file, or adds to one. No key is lost unless the file is replaced on request."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from lab.errors import LabError
from lab.formatting import format_names
from lab.keys.register import register_images
from lab.keys.result import TOO_SIMPLE
from lab.keys.weights import method_for, wide_model_of
from lab.methods import Method, load_method
from nimark import NimarkError
from nimark.key_file import MAX_IMAGES, Key, KeyFile, read_key_file, write_key_file


@dataclass(frozen=True)
class Registered:
    """`images` names those that got a key, and `weak` those of them that bind badly."""

    file: KeyFile
    images: list[str]
    weak: list[str]
    warnings: list[str]


def create_key_file(
    path: Path, source: Path, text: str | None, method_name: str, lab: Path, *, replace: bool
) -> Registered:
    if path.exists():
        try:
            read_key_file(path)
        except NimarkError as error:
            raise LabError(
                f"--force replaces only a key file, and {path} is none. Choose another --key."
            ) from error
    method = load_method(method_name, lab, "cpu")
    file = register_images(source, method, text)
    write_key_file(path, file, replace=replace)
    return _registered(path, file, file.keys, method, text)


def add_to_key_file(
    path: Path, source: Path, text: str | None, method_name: str | None, lab: Path
) -> Registered:
    """An image that the file already has keeps its key and text, and gains any missing detail."""
    method = method_for(read_key_file(path), path, method_name, lab)
    new = register_images(source, method, text)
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
    done = _registered(path, file, added, method, text)
    if again := [repr(key.image) for key in new.keys if key.image_sha256 in known]:
        done.warnings.append(
            f"Already in {path}, and kept with the earlier text: {format_names(again)}."
        )
    if upgraded := [repr(a.image) for a, b in zip(old.keys, kept, strict=True) if a != b]:
        done.warnings.append(f"These keys have gained the fine detail: {format_names(upgraded)}.")
    if lacking := [repr(key.image) for key in kept if key.detail is None]:
        done.warnings.append(
            f"These keys have no fine detail: {format_names(lacking)}. "
            "Add their images again to upgrade."
        )
    return done


def _registered(
    path: Path, file: KeyFile, keys: Sequence[Key], method: Method, text: str | None
) -> Registered:
    weak = [key.image for key in keys if key.weak]
    warnings = [f"{name!r} {TOO_SIMPLE}." for name in weak]
    private = f"Keep {path} private: it shows the outlines and words of each image"
    if wide_model_of(method):
        warnings.append(f"{private}, and can be made to give up its text without the image.")
    else:
        unsure = "" if text is None else ", and a photo may match without giving the text back"
        warnings += [f"{private}.", f"With {method.name}, `verify` needs --corners{unsure}."]
    return Registered(file, [key.image for key in keys], weak, warnings)
