"""Preventing the computer from sleeping. The sleep block also ends when this process dies."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from wakepy import keep


@contextmanager
def keep_awake(
    *, screen: bool = False, warn: Callable[[str], None] | None = None
) -> Iterator[str | None]:
    """Block sleep, and with `screen` also screen blanking. Yield wakepy's method, or None."""
    block = ExitStack()
    mode = block.enter_context((keep.presenting if screen else keep.running)(on_fail="pass"))
    try:
        if warn and not mode.active:
            warn("This computer cannot be kept awake. Turn off sleep in its power settings.")
        yield mode.active_method.name if mode.active_method else None
    finally:
        with suppress(RuntimeError):  # The desktop that granted the block may have exited.
            block.close()
