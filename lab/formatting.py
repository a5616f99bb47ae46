"""Numbers, durations and lists of names, as text for people."""

from collections.abc import Sequence

_MAX_NAMES = 20


def format_number(value: float | None) -> str:
    """Format with two decimals, or with more if a value that is not zero would print as zero."""
    if value is None:
        return "–"
    return f"{value + 0.0:.2f}" if value == 0 or abs(value) >= 0.005 else f"{value:.1g}"


def format_count(count: int, noun: str) -> str:
    """Format as "1 photo" or "2 photos"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_names(names: Sequence[str]) -> str:
    """List the first names, and say how many more there are."""
    more = f" and {len(names) - _MAX_NAMES:,} more" if len(names) > _MAX_NAMES else ""
    return ", ".join(names[:_MAX_NAMES]) + more


def format_duration(seconds: float) -> str:
    minutes, rest_s = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes} min"
    return f"{minutes} min {rest_s} s" if minutes else f"{rest_s} s"
