"""`Lab`: one lab folder, and the work that can be done in it. docs/python-api.md is its manual.

Each method imports what it needs, so that listing runs does not wait for drivers or for torch.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from captures.catalog import Catalog, Run, RunProgress, delete_run, get_run, list_runs, restore_run
from captures.factors import FACTORS
from lab.default_folder import lab_path
from lab.errors import LabError

if TYPE_CHECKING:
    from lab.api.results import DecodeResult, RunResult
    from lab.data.export import ExportResult
    from lab.data.selection import Where
    from lab.importing.manifest import ManifestImport
    from lab.maintenance.pruning import PruneResult
    from lab.maintenance.show.explanation import Explanation
    from lab.methods import Method
    from lab.methods.registry import MethodChoice
    from lab.plan import Plan
    from lab.slideshow.match import SlideshowImport
    from lab.sweep.dry_run import DryRun
    from lab.sweep.prepare import PreparedRun
    from lab.sweep.runner import RunStatus
    from lab.tables.data import TableData
    from lab.tables.layout import Kind
    from lab.tables.table_set import TableSet
    from lab.training.finetune.report import FinetuneReport
    from rigs.protocols import Operator

File = str | Path
Names = str | Sequence[str]

_log = logging.getLogger(__name__)


class Lab:
    """A lab folder, which is created on first use. Each method does what its command does.

    The default folder is `NIMARK_LAB`, or else `nimark-data`. Models run on `device`. `operator`
    gets a run's messages and prompts; by default they go to the terminal or the notebook.
    """

    def __init__(
        self, folder: File | None = None, *, device: str = "auto", operator: Operator | None = None
    ) -> None:
        if operator and not (hasattr(operator, "tell") and hasattr(operator, "confirm")):
            raise LabError("an operator needs the methods tell(message) and confirm(message).")
        # Absolute, since a notebook may change its working folder.
        self.folder = lab_path(folder).expanduser().absolute()
        self._device, self._operator = device, operator
        self._opened: Catalog | None = None

    def __repr__(self) -> str:
        return f"Lab({str(self.folder)!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the catalog. The next call opens it again."""
        if self._opened:
            self._opened.close()

    def runs(self, *, deleted: bool = False) -> list[RunProgress]:
        """List the runs, or the deleted ones, and how far each has got. The oldest is first."""
        return list_runs(self._catalog(), deleted=deleted)

    def show(
        self,
        run: str,
        *,
        shot: int | None = None,
        capture: int | None = None,
        out: File | None = None,
    ) -> Explanation:
        """Explain a run, or one shot or capture of it, whose marked-up photo is then saved."""
        from lab.maintenance.show.explanation import explain_run

        catalog, file = self._catalog(create=False), None if out is None else Path(out)
        return explain_run(catalog, get_run(catalog, run), shot, capture, file)

    def rename(self, old: str, new: str) -> None:
        """Give a run another name. Reports, models and frozen tables keep the old one."""
        from lab.maintenance.renaming import rename_with_notes

        rename_with_notes(self._catalog(create=False), old, new)

    def delete(self, run: str) -> None:
        """Hide a run and free its name. Its files stay until `prune`."""
        delete_run(self._catalog(create=False), run)

    def undelete(self, run: str, *, name: str | None = None) -> str:
        """Undo `delete`, by the run's name or `id`, and return its name. `name` gives a new one."""
        return restore_run(self._catalog(create=False), run, name).name

    def prune(self, *, confirm: bool | Callable[[PruneResult], bool] = False) -> PruneResult:
        """List the deleted runs and their files, and with `confirm` remove them for good.

        `confirm` may be a function that is given the list, and returns True to go on.
        """
        from lab.maintenance.pruning import prune_lab

        return prune_lab(self._catalog(create=False), confirm)

    def dry_run(
        self,
        plan: File | Plan,
        bench: File | None = None,
        *,
        name: str | None = None,
        extend: bool = False,
    ) -> DryRun:
        """Check a plan on a bench, and estimate its time and disk. Nothing moves or is stored."""
        from lab.sweep.dry_run import dry_run

        return dry_run(self._prepare(plan, bench, name, extend), self.folder)

    def run(
        self,
        plan: File | Plan,
        bench: File | None = None,
        *,
        name: str | None = None,
        extend: bool = False,
    ) -> RunResult:
        """Take a plan's shots. `bench` is a file or "virtual", and by default `bench.toml`.

        With `extend`, the run exists, and gains the shots that the plan has added since.
        """
        from lab.sweep.readiness import refuse_unready
        from lab.sweep.runner import start_run

        prepared = self._prepare(plan, bench, name, extend)
        refuse_unready(prepared, self.folder)
        run, status = start_run(self._catalog(), prepared, self._operator)
        return self._finish(run, list(prepared.methods.values()), status)

    def resume(
        self, run: str, *, bench: File | None = None, retry_failed: bool = False
    ) -> RunResult:
        """Take the shots that a run still lacks. Give `bench` if a port or an address changed."""
        return self._take_more(get_run(self._catalog(), run), bench, retry_failed=retry_failed)

    def retake(self, run: str, where: Where, *, bench: File | None = None) -> RunResult:
        """Take the chosen shots again. Each keeps its outcome until it has a usable new photo."""
        from lab.data.curation import chosen_shots
        from lab.data.selection import parse_selection

        stored = get_run(self._catalog(), run)
        shots = chosen_shots(self._catalog(), stored, parse_selection(where))
        return self._take_more(stored, bench, again=shots)

    def exclude(self, run: str, where: Where, *, reason: str) -> int:
        """Leave the chosen captures out of the rates, and return their number. Tables say so."""
        from lab.data.curation import set_excluded
        from lab.data.selection import parse_selection

        if not reason.strip():
            raise LabError("an exclusion needs a reason, which is kept with each capture.")
        catalog = self._catalog()
        return set_excluded(catalog, get_run(catalog, run), parse_selection(where), reason.strip())

    def include(self, run: str, where: Where) -> int:
        """Undo `exclude` for the chosen captures, and return their number."""
        from lab.data.curation import set_excluded
        from lab.data.selection import parse_selection

        catalog = self._catalog()
        return set_excluded(catalog, get_run(catalog, run), parse_selection(where), None)

    def import_photos(self, source: File, name: str) -> ManifestImport | SlideshowImport:
        """Import a manifest's photos, or a slideshow's folder or video, into the run `name`."""
        from lab.folders.listing import VIDEO_SUFFIXES
        from lab.importing.manifest import import_manifest
        from lab.progress import note
        from lab.slideshow.match import import_folder

        path = Path(source)
        of_slideshow = path.is_dir() or path.suffix.lower() in VIDEO_SUFFIXES
        result = (import_folder if of_slideshow else import_manifest)(self._catalog(), path, name)
        for line in result.messages:
            note(line)
        return result

    def decode(
        self,
        run: str,
        method: MethodChoice | None = None,
        *,
        include_seen: bool = False,
        after: str | None = None,
        threshold: float | None = None,
    ) -> DecodeResult:
        """Decode what is missing or stale, and summarise the run. Default: the plan's methods.

        `after` is a channel for the photos. `threshold` replaces the method's, in percent.
        """
        from lab.scoring.update import methods_for

        catalog = self._catalog()
        stored = get_run(catalog, run)
        methods = methods_for(catalog, [stored], [method] if method else None, self._device)
        if not isinstance(after, str | None):
            raise LabError(f'after = {after!r:.60}. Give one channel, as in "resize:1280,jpeg:70".')
        channels = [] if after is None else [after]
        first, *others = self._summarise(
            stored, methods, include_seen=include_seen, channels=channels, threshold=threshold
        )
        first.other_methods.extend(others)
        return first

    def table(
        self,
        *runs: Names,
        kind: Kind = "sweep",
        method: MethodChoice | Sequence[MethodChoice] | None = None,
        rows: str | None = None,
        columns: str | None = None,
        pool: Names = (),
        where: Where = None,
        include_seen: bool = False,
        freeze: str | None = None,
        after: Names = (),
        threshold: float | None = None,
    ) -> TableSet:
        """Make a table of results, after decoding what is missing. `freeze` also stores it."""
        from lab.data.selection import factor_name, parse_selection
        from lab.tables import table_set
        from lab.tables.layout import TableLayout

        only = parse_selection(where, tuple(FACTORS))
        rows, columns = rows and factor_name(rows), columns and factor_name(columns)
        pooled = [
            factor_name(name.strip()) for each in _flatten([pool]) for name in each.split(",")
        ]
        layout = TableLayout(kind, rows, columns, only, tuple(pooled))
        if freeze is not None:
            table_set.refuse_taken(self._catalog(), freeze)
        data = self._table_data(runs, method, include_seen, after, threshold)
        tables = table_set.make_table_set(self._catalog(), data, layout)
        if freeze is not None:
            table_set.freeze(self._catalog(), freeze, tables)
        return tables

    def frozen_table(self, name: str) -> TableSet:
        """Return a table as it was when `table(freeze=name)` stored it."""
        from lab.tables import table_set

        return table_set.frozen(self._catalog(), name)

    def report(
        self,
        *runs: Names,
        method: MethodChoice | Sequence[MethodChoice] | None = None,
        include_seen: bool = False,
        after: Names = (),
        threshold: float | None = None,
    ) -> Path:
        """Write one HTML page of tables, plots and pictures, and return its path."""
        from lab.report import write_report

        return write_report(
            self._catalog(), self._table_data(runs, method, include_seen, after, threshold)
        )

    def finetune(
        self,
        *runs: Names,
        name: str,
        method: File = "paper",
        where: Where = None,
        hold_out_display: Names = (),
        hold_out_camera: Names = (),
        steps: int | None = None,
        seed: int = 0,
        photometry: bool = True,
        minutes: float | None = None,
    ) -> FinetuneReport | None:
        """Train a restorer or an embedding's decoder on captures, and keep it as the method `name`.

        Only the extra processes of `torchrun` get None.
        """
        from lab.data.selection import parse_selection
        from lab.training.finetune.run import finetune

        return finetune(
            self._catalog(),
            self._runs(runs),
            name=name,
            method=str(method),
            selection=parse_selection(where),
            hold_out_displays=_flatten([hold_out_display]),
            hold_out_cameras=_flatten([hold_out_camera]),
            steps=steps,
            minutes=minutes,
            seed=seed,
            photometry=photometry,
            device=self._device,
        )

    def export(self, *runs: Names, out: File, where: Where = None) -> ExportResult:
        """Write rectified photos and their covers, with a manifest that can be imported."""
        from lab.data.export import export_runs
        from lab.data.selection import parse_selection

        catalog = self._catalog(create=False)
        return export_runs(catalog, self._runs(runs), parse_selection(where), Path(out))

    def _catalog(self, *, create: bool = True) -> Catalog:
        # Opened late, so that a dry run or a refused plan creates no folder.
        self._opened = self._opened or Catalog(self.folder, create=create)
        return self._opened

    def _runs(self, names: Sequence[Names]) -> list[Run]:
        if not (distinct := _flatten(names)):
            raise LabError("name at least one run. `runs` lists them.")
        return [get_run(self._catalog(), name) for name in distinct]

    def _prepare(
        self, plan: File | Plan, bench: File | None, name: str | None, extend: bool
    ) -> PreparedRun:
        from lab.bench.bench_file import find_bench
        from lab.plan import load_plan
        from lab.sweep.prepare import prepare_run

        file, loaded = load_plan(plan, name), find_bench(bench)
        if extend:
            from lab.sweep.extend import prepare_extension

            return prepare_extension(self._catalog(create=False), file, loaded, self._device)
        return prepare_run(file, loaded, self.folder, self._device)

    def _take_more(
        self, run: Run, bench: File | None, *, retry_failed: bool = False, again: Sequence[int] = ()
    ) -> RunResult:
        from lab.scoring.update import methods_for
        from lab.sweep.runner import resume_run
        from lab.sweep.stored_bench import bench_for

        catalog, current = self._catalog(), bench_for(run, None if bench is None else str(bench))
        methods = methods_for(catalog, [run], None, self._device, or_recorded=False)
        status = resume_run(
            catalog,
            run,
            current,
            methods,
            retry_failed=retry_failed,
            again=again,
            operator=self._operator,
        )
        return self._finish(run, methods, status)

    def _finish(self, run: Run, methods: Sequence[Method], status: RunStatus) -> RunResult:
        from lab.api.results import run_result

        summaries = self._summarise(run, [] if status.stopped else methods)
        return run_result(self._catalog(), run, status, summaries)

    def _summarise(self, run: Run, methods: Sequence[Method], **options: Any) -> list[DecodeResult]:
        """`options` are those of `score_methods`."""
        from lab.api.results import decode_result
        from lab.data.wrong_poses import pose_warnings
        from lab.scoring.update import score_methods

        catalog = self._catalog()
        scored = score_methods(catalog, [run], methods, **options)
        for line in pose_warnings(catalog, run):
            _log.warning(line)
        return [decode_result(run, scores) for scores in scored]

    def _table_data(
        self,
        names: Sequence[Names],
        method: MethodChoice | Sequence[MethodChoice] | None,
        include_seen: bool,
        after: Names,
        threshold: float | None,
    ) -> TableData:
        from lab.scoring.update import methods_for
        from lab.tables.data import load_table_data

        runs = self._runs(names)
        if method is not None and (isinstance(method, str) or not isinstance(method, Sequence)):
            method = [method]
        methods = methods_for(self._catalog(), runs, method, self._device)
        return load_table_data(
            self._catalog(),
            runs,
            methods,
            include_seen=include_seen,
            channels=_flatten([after]),
            threshold=threshold,
        )


def _flatten(groups: Sequence[Names]) -> list[str]:
    """Return the distinct names, each given alone or in a list."""
    listed = ([group] if isinstance(group, str) else group for group in groups)
    return list(dict.fromkeys(name for group in listed for name in group))
