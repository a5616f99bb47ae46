"""Copying another lab's files into this one. None here is replaced, unless it is damaged."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from captures import store
from captures.catalog import lab_files
from captures.catalog.check import describe, listed_files
from captures.catalog.database import Catalog
from captures.catalog.lab_files import BadFile, CheckModel, Progress
from captures.file_names import folded, portable

_WEIGHTS = ".safetensors"


@dataclass
class Merged:
    runs: int = 0
    captures: int = 0
    mended: int = 0
    """Stored files that were missing or damaged here, and whole there."""
    renamed: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def note_name(self, kind: str, old: str, new: str) -> None:
        if old != new:
            self.renamed.append(
                f"The {kind} {old!r} is called {new!r} here, as its name was taken."
            )


def unavailable(model: str) -> str:
    """The name that a merged plan gives to a model that is still to come."""
    return f"{model}-not-merged"


class FileMerger:
    def __init__(
        self, catalog: Catalog, other: Catalog, merged: Merged, check_model: CheckModel | None
    ) -> None:
        self._catalog, self._other, self._merged = catalog, other, merged
        self._check_model = check_model
        self._listing = lab_files.list_files(other.folder)
        merged.problems += self._listing.problems

    def copy_stored(self, progress: Progress | None) -> None:
        """A bad file still gets its row, so that its capture counts here just as it does there."""
        listed = listed_files(self._other)
        paths = sorted({*listed, *self._listing.stored})
        for done, path in enumerate(paths, 1):
            sha256 = store.hash_in(path)
            known = self._catalog.value("SELECT path FROM files WHERE sha256 = ?", [sha256])
            try:
                copied = self._copy_stored(path, known or path)
                self._merged.mended += bool(copied and known)
            except BadFile as error:
                self._merged.problems.append(f"Not copied: {describe(self._other, path, error)}")
            if path in listed and not known:
                row = {"sha256": sha256, "path": path, "size_bytes": listed[path]}
                self._catalog.insert("files", row, ignore=True)
            if progress:
                progress(done, len(paths))

    def _copy_stored(self, theirs: str, ours: str) -> bool:
        with suppress(BadFile):
            lab_files.read_stored(self._catalog.folder, ours)
            return False
        data = lab_files.read_stored(self._other.folder, theirs)
        store.write_atomically(self._catalog.folder / ours, data)
        return True

    def copy_models(self) -> dict[str, str]:
        """Returns the name here of each of their models."""
        names = {}
        for path in filter(_is_model, self._listing.named):
            name = PurePosixPath(path).stem
            if digest := self._whole(path):
                names[name] = self._copy_model(path, name, digest)
            elif folded(name) in self._our_models():  # Their runs must not decode with ours.
                names[name] = unavailable(name)
        return names

    def _copy_model(self, path: str, name: str, digest: str) -> str:
        ours = self._our_models()
        for here in (portable(name), f"{portable(name)}-{digest[:8]}", f"{name[:40]}-{digest}"):
            if (file := ours.get(folded(here))) is None:
                target = self._catalog.folder / "models" / f"{here}{_WEIGHTS}"
                store.copy_atomically(self._other.folder / path, target)
                self._merged.note_name("model", name, here)
                return here
            if _has_hash(file, digest):
                return file.stem
        self._merged.problems.append(f"Not copied: {path}, as damaged files here have its names")
        return unavailable(name)

    def _our_models(self) -> dict[str, Path]:
        files = (self._catalog.folder / "models").glob(f"*{_WEIGHTS}")
        return {folded(file.stem): file for file in files}

    def copy_others(self, not_ours: set[str]) -> None:
        """Copy reports, check photos and ablations. `not_ours` are runs with another name here."""
        tops = (*lab_files.MODEL_FOLDERS, *lab_files.REPORT_FOLDERS, lab_files.OTHER_VERSIONS)
        # A report's page and plots belong together, so none joins a report of ours.
        ours = {folded(page.parent.name) for page in self._catalog.folder.glob("reports/*/*.html")}
        moved = 0
        for path in self._listing.named:
            top, _, rest = path.partition("/")
            if top not in tops or _is_model(path) or not (digest := self._whole(path)):
                continue
            report = rest.partition("/")[0] if top == "reports" else ""
            apart = folded(report) in ours or not not_ours.isdisjoint([report, *report.split("+")])
            try:
                moved += self._copy_other(path, digest, apart)
            except OSError as error:
                self._merged.problems.append(f"Not copied: {path}: {error.strerror}")
        if moved:
            self._merged.renamed.append(
                f"{moved} files are in {lab_files.OTHER_VERSIONS}/, as their names were taken."
            )

    def _copy_other(self, path: str, digest: str, apart: bool) -> bool:
        """Returns whether it was copied to another place than its own."""
        here = "/".join(map(portable, path.split("/")))
        own = self._catalog.folder / here
        elsewhere = self._catalog.folder / lab_files.other_version(here, digest)
        if _has_hash(own, digest) or _has_hash(elsewhere, digest):
            return False
        apart = apart or own.exists()
        store.copy_atomically(self._other.folder / path, elsewhere if apart else own)
        return apart

    def _whole(self, path: str) -> str | None:
        """The hash of their file, or None after noting what is wrong with it."""
        try:
            return lab_files.hash_named(self._other.folder, path, self._check_model)
        except BadFile as error:
            self._merged.problems.append(f"Not copied: {path} {error}")
            return None


def _is_model(path: str) -> bool:
    file = PurePosixPath(path)
    return str(file.parent) == "models" and file.suffix == _WEIGHTS


def _has_hash(file: Path, digest: str) -> bool:
    return file.is_file() and lab_files.file_hash(file) == digest
