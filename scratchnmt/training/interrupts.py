"""Turning Ctrl-C, SIGTERM or a closed terminal into a request to save and stop after this step."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

ENDING_SIGNALS = "SIGTERM", "SIGHUP", "SIGBREAK"


class Interrupted(KeyboardInterrupt):
    """A run stopped on a signal, after saving."""

    def __init__(self, number: int, message: str) -> None:
        super().__init__(message)
        self.number = number


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Yields a list that collects the signals. A second Ctrl-C stops at once."""
    received: list[int] = []

    def note(number: int, frame: object) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    with handling(note, "SIGINT", *ENDING_SIGNALS):
        yield received


@contextmanager
def handling(handler: Callable[[int, object], None], *names: str) -> Iterator[None]:
    """Handle those of the signals that this system has. Under `nohup`, SIGHUP stays ignored."""
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    in_main_thread = threading.current_thread() is threading.main_thread()
    previous = {
        number: signal.signal(number, handler)
        for number in numbers
        if in_main_thread and (number.name, signal.getsignal(number)) != ("SIGHUP", signal.SIG_IGN)
    }
    try:
        yield
    finally:
        for number, was in previous.items():
            signal.signal(number, was)
