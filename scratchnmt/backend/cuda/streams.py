"""The queues that work waits in. CUDA cannot record the default one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Streams:
    """Everything runs in the default stream, `main`, unless it branches off for a while."""

    def __init__(self, cupy: Any) -> None:
        self.cuda = cupy.cuda
        self.main = self.cuda.Stream.null
        self.recording = self.cuda.Stream(non_blocking=True)
        self.all = self.main, self.recording

    def wait(self, waiting: Any, awaited: Any) -> None:
        """Hold back what one stream gets from now on, until the other has done what it has now."""
        waiting.wait_event(awaited.record(self.cuda.Event(disable_timing=True)))

    @contextmanager
    def branch(self, stream: Any) -> Iterator[None]:
        """Let `stream` take work that comes after all before the block, and before all after it."""
        trunk = self.cuda.get_current_stream()
        self.wait(stream, trunk)
        try:
            yield
        finally:
            self.wait(trunk, stream)
