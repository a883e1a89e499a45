"""Points in a long search at which its caller may do other work, or give up by raising."""

from collections.abc import Callable
from contextvars import ContextVar

on_pause: ContextVar[Callable[[], None]] = ContextVar("on_pause", default=lambda: None)


def pause() -> None:
    on_pause.get()()
