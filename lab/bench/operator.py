"""The person at the bench: messages, confirmations, Ctrl-C, Esc and Space, and being called."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from lab.bench.keyboard import Keyboard, NotebookOperator, no_keyboard
from lab.progress import in_notebook, note
from rigs.errors import Stopped
from rigs.protocols import Operator
from rigs.shutdown import Shutdown

_POLL_S = 0.05


class BenchOperator:
    """Passes messages and prompts to the person, and their requests to pause or stop to the run.

    It uses the terminal or the notebook, and also `screen` while that is set. An operator that is
    given as `person` takes the place of the terminal, and only its answer confirms a prompt.
    """

    def __init__(
        self, notify: Callable[[str], str | None] | None = None, person: Operator | None = None
    ) -> None:
        self._person = person
        self.stopping = threading.Event()
        self.given_up = threading.Event()
        """Set by a second Ctrl-C: nothing is to be waited for any more."""
        self.screen: Callable[[str], None] | None = None
        self.on_stop: Callable[[], None] | None = None
        self.on_give_up: Callable[[], None] | None = None
        self.shutdown = Shutdown(self._stop_on_signal, self._give_up)
        """While this is entered, the first Ctrl-C stops safely and the second does not wait."""
        self.stop_noticed = False
        """Whether the work has learnt of the request to stop."""
        self._background: list[threading.Thread] = []
        self._escaped = False
        self._notify = notify
        self._asking = threading.Lock()
        self._space = threading.Event()
        self._keyboard = Keyboard()
        self._told = ""

    def tell(self, message: str) -> None:
        (self._person.tell if self._person else _say)(message)
        self._told = message
        if screen := self.screen:
            screen(message)

    def confirm(self, message: str) -> None:
        self.raise_if_stopped()
        self.call(message, wait=False)
        # A display that covers the only screen hides the notebook, so Space must answer.
        person = self._person or (NotebookOperator() if in_notebook() and not self.screen else None)
        with self._asking:
            self._space.clear()
            if not person:
                self._keyboard.listen()
                note(f"{message}\nPress Enter to go on, or Ctrl-C to stop.")
            if screen := self.screen:
                keys = "" if person else "Press Space to go on, or Esc to stop."
                screen(f"{self._told}\n\n{message}\n\n{keys}".strip())
            self._told = ""
            if person:
                _ask(person.confirm, message)
            else:
                self._await_answer(message)
            self._space.clear()
            self.raise_if_stopped()
            if screen := self.screen:
                screen("Working. Esc holds the motors and stops; Space pauses.")

    def await_go(self, remark: str, timeout_s: float | None = None) -> None:
        """Wait for Space, Enter or the timeout. The remark goes to the terminal alone."""
        with self._asking:
            self._space.clear()
            self._keyboard.listen()
            note(remark)
            self._await_answer(remark, timeout_s)
            self._space.clear()
            self.raise_if_stopped()

    def _await_answer(self, message: str, timeout_s: float | None = None) -> None:
        deadline_s = time.monotonic() + (math.inf if timeout_s is None else timeout_s)
        while not (self._space.is_set() or self._keyboard.entered(_POLL_S)):
            self.raise_if_stopped()
            if time.monotonic() > deadline_s:
                break
            if self._keyboard.closed and not self.screen and timeout_s is None:
                raise no_keyboard(message)

    def call(self, message: str, *, wait: bool = True) -> str | None:
        """Run the bench's notify command with the message.

        Returns what went wrong, if it was waited for.
        """
        notify, problems = self._notify, []
        if not notify or self.given_up.is_set():
            return None
        sending = self._start(lambda: problems.append(notify(message)))
        if wait:
            self._join(sending)
        return problems[0] if wait and problems else None

    def finish(self) -> None:
        """Wait for the messages that are still being sent."""
        for thread in self._background:
            self._join(thread)

    def _start(self, work: Callable[[], None]) -> threading.Thread:
        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        self._background.append(thread)
        return thread

    def _join(self, thread: threading.Thread) -> None:
        while thread.is_alive() and not self.given_up.is_set():
            thread.join(_POLL_S)

    def on_key(self, key: str) -> None:
        if key == "escape":
            self._escaped = True
            self.stop()
        elif key == "interrupt":
            self.shutdown.force()
        elif key == "space":
            self._space.set()
            if not self._asking.locked():
                _say("Pausing before the next shot.")

    def stop(self) -> None:
        """Hold the motors now, and end the work at its next safe point."""
        first = not self.stopping.is_set()
        self.stopping.set()

        def hold_and_say() -> None:
            if self.on_stop:
                self.on_stop()
            if first:
                _say("Stopping. If a device keeps this waiting, press Ctrl-C to end without it.")

        # In a thread, since the caller may be one that the stage or the terminal waits for.
        self._start(hold_and_say)

    def _stop_on_signal(self) -> None:
        self.stop()
        if self._escaped:  # Esc was the first request.
            self.shutdown.force()

    def _give_up(self) -> None:
        if self.on_give_up:
            self.on_give_up()
        self.given_up.set()

    def between_shots(self) -> None:
        """Stop or pause here, if either was asked for."""
        self.raise_if_stopped()
        if self._space.is_set() and not self._asking.locked():
            self.confirm("Paused.")

    def raise_if_stopped(self) -> None:
        if self.stopping.is_set() or self.shutdown.requested:
            self.stop_noticed = True
            raise Stopped("Stopped by the operator.")

    def sleep(self, seconds: float) -> None:
        self.stopping.wait(max(seconds, 0))
        self.raise_if_stopped()


def _ask(confirm: Callable[[str], object], message: str) -> None:
    # A dialog box returns False for Cancel, and that must not let the motors move.
    if confirm(message) is False:
        raise Stopped("Stopped by the operator.")


def _say(message: str) -> None:
    # A closed terminal must not keep the run from being logged and announced as it ends.
    with suppress(OSError):
        note(message)
