"""The text of `show`."""

from collections.abc import Iterator, Sequence
from typing import Any

from captures.catalog import CornersFrom
from captures.factors import PartialPose
from lab.formatting import format_count, format_names, format_number
from lab.maintenance.fact_lines import (
    Facts,
    fact_lines,
    format_pairs,
    format_size,
    format_time,
    format_value,
)
from lab.maintenance.run_list import run_headline, run_summary
from lab.maintenance.show.facts import Record
from lab.scoring.summary import CORNERS_LABELS
from lab.tables.labels import pose_label

_MAX_HISTORY = 20
_IN_SUMMARY = ("name", "note", "displays", "cameras", "methods", "conditions")
_TIME_WIDTH = 21


def run_text(facts: Any) -> Iterator[str]:
    by_hand = facts["corners_added"]
    yield run_headline(facts)
    yield from fact_lines(run_summary(facts))
    yield from fact_lines(
        [
            ("excluded", format_count(facts["excluded"], "capture") if facts["excluded"] else None),
            ("to retake", facts["retakes_left"] or None),
            ("corners", f"{_ids(by_hand)}: given or aligned after failing" if by_hand else None),
        ]
    )
    plan = {key: value for key, value in facts["plan"].items() if key not in _IN_SUMMARY}
    yield from _section(
        "Plan",
        [
            (key, format_pairs(value) if isinstance(value, dict) else format_value(value))
            for key, value in plan.items()
            if value is not None
        ],
    )
    failures = [
        (format_count(len(each["shots"]), "shot"), f"{each['reason']} ({_ids(each['shots'])})")
        for each in facts["failures"]
    ]
    yield from _section("Why shots failed", failures)
    yield from _history(facts["history"])


def shot_text(facts: Record) -> Iterator[str]:
    yield _headline(facts, "shot", facts["state"])
    yield from fact_lines([("why", facts["reason"]), *_setup(facts)])
    attempts = [
        (
            format_time(each["at"] or "", seconds=True),
            ": ".join(filter(None, [_attempt_name(each), each["reason"], each["explanation"]])),
        )
        for each in facts["attempts"]
    ]
    yield from _section("Attempts (UTC)", attempts, _TIME_WIDTH)
    yield from _results(facts["results"])
    yield from _history(facts["history"])


def capture_text(facts: Record) -> Iterator[str]:
    yield _headline(facts, "capture", facts["verdict"])
    yield from fact_lines(
        [
            ("why", ": ".join(filter(None, [facts["reason"], facts["explanation"]]))),
            ("shot", facts["shot"]),
            *_setup(facts),
            *(("read back", _reading(*each)) for each in facts["conditions_read"].items()),
            ("stored", f"{format_time(facts['at'], seconds=True)} UTC"),
            ("route", facts["route"]),
            *(
                ("file", f"{file['name']}, {format_size(file['size_bytes'])}: {file['path']}")
                for file in facts["files"]
            ),
            ("size", facts["size_px"] and "{} × {} px".format(*facts["size_px"])),
            ("quality", format_pairs(facts["quality"])),
        ]
    )
    yield from _results(facts["results"])


def _headline(facts: Record, what: str, state: str) -> str:
    simulated = ", SIMULATED" if facts["simulated"] else ""
    return f"{facts['run']}, {what} {facts[what]}: {state}{simulated}"


def _setup(facts: Record) -> Facts:
    return [
        ("excluded", facts["excluded"]),
        ("cover", facts["cover"]),
        ("marked by", facts["marked_by"]),
        ("display", facts["display"]),
        ("camera", facts["camera"]),
        ("pose", pose_label(PartialPose(*(facts[key] for key in PartialPose._fields)))),
        ("conditions", format_pairs(facts["conditions"])),
        ("repeat", facts["repeat"] or None),
        ("corners", CORNERS_LABELS[CornersFrom(facts["corners_from"])]),
    ]


def _reading(name: str, record: Record) -> str:
    value = "not known" if record["read_back"] is None else format_value(record["read_back"])
    return f"{name} {value} (set by {record['set_by']})"


def _attempt_name(attempt: Record) -> str:
    capture = f"capture {attempt['capture']}, " if attempt["capture"] else ""
    return f"{capture}{attempt['verdict']}"


def _results(results: Sequence[Record]) -> list[str]:
    def describe(result: Record) -> str:
        parts = [
            f"BER {format_number(result['ber'])}%",
            f"{result['errors']} of {result['payload_bits']} bits wrong",
            "unmarked cover, so it should not match" if result["unmarked"] else None,
            result["channel"] and f"after {result['channel']}",
            CORNERS_LABELS[CornersFrom(result["corners_from"])],
            "simulated" if result["simulated"] else None,
            None if result["current"] else "not current",
        ]
        return ", ".join(filter(None, parts))

    return _section("Stored results", [(each["method"], describe(each)) for each in results])


def _history(history: Sequence[Record]) -> list[str]:
    entries = [
        (
            format_time(each["at"], seconds=True),
            ": ".join(filter(None, [each["kind"], each["device"], each["message"]])),
        )
        for each in history[-_MAX_HISTORY:]
    ]
    cut = f"; the last {_MAX_HISTORY}, and --json has all" if len(history) > _MAX_HISTORY else ""
    return _section(f"History (UTC{cut})", entries, _TIME_WIDTH)


def _section(title: str, facts: Facts, label_width: int = 12) -> list[str]:
    lines = fact_lines(facts, label_width)
    return ["", title, *lines] if lines else []


def _ids(shots: Sequence[int]) -> str:
    return f"shot{'s' * (len(shots) > 1)} {format_names([str(shot) for shot in shots])}"
