"""Storing and checking the captures of a slideshow, for photos and video frames alike."""

from collections.abc import Iterator
from contextlib import contextmanager

from captures.catalog import (
    Capture,
    Catalog,
    Run,
    Showing,
    accept_last_attempt,
    add_capture,
    fail_shot,
    get_capture,
    get_shot,
    recover_arrivals,
    shown_layouts,
    unchecked_captures,
)
from captures.errors import CapturesError
from lab.errors import LabError
from lab.plan import plan_of
from lab.slideshow.result import SlideshowImport
from lab.sweep.checks import ShownPicture, check_capture


class AttemptWriter:
    """Adds captures to a run, and reports them in `result`. Hold the run's lock."""

    def __init__(self, catalog: Catalog, run: Run, result: SlideshowImport) -> None:
        self.catalog, self.run, self.result = catalog, run, result
        self._checks = plan_of(run).checks
        self.layouts = shown_layouts(catalog, run)
        if not self.layouts:
            raise LabError(f"the slideshow {run.name!r} has shown nothing yet. Check --name.")
        self.memory_error: MemoryError | None = None
        # Finish the work of an import that was killed.
        recover_arrivals(catalog, run)
        for capture in unchecked_captures(catalog, run):
            self._check(capture)

    @contextmanager
    def collect_errors(self) -> Iterator[None]:
        """Report an error with one file, so that the import goes on with the next."""
        try:
            yield
        except CapturesError as error:
            self.result.problems.append(str(error))
        except MemoryError as error:
            self.memory_error = self.memory_error or error.with_traceback(None)

    def add(
        self,
        showing: Showing,
        file: tuple[str, bytes],
        *,
        route: str,
        simulated: bool,
        picture: ShownPicture | None = None,
        **details: object,
    ) -> int:
        """Store a showing's photo, given as (name, bytes). Check it, and return its capture."""
        assert showing.shot_id is not None
        catalog, bench = self.catalog, self.run.bench["data"]
        shot = get_shot(catalog, showing.shot_id)
        note = bench["displays"][shot.levels.display].get("note", "")
        capture_id = add_capture(
            catalog,
            self.run,
            showing.shot_id,
            [file],
            simulated=shot.simulated or simulated,
            route=route,
            showing_id=showing.id,
            details={"display": {"note": note}, "note": bench.get("note", ""), **details},
        )
        self.result.added += 1
        self._check(get_capture(catalog, capture_id), picture)
        return capture_id

    def _check(self, capture: Capture, picture: ShownPicture | None = None) -> None:
        with self.catalog.transaction():
            if fault := check_capture(self.catalog, capture.id, self._checks, picture):
                fail_shot(self.catalog, capture.shot_id)
                self.result.unusable.append(f"{capture.name}: {fault.reason}. {fault.explanation}")
            else:
                accept_last_attempt(self.catalog, capture.shot_id)
