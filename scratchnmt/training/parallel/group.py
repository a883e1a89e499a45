"""The processes that share a run. This base class is a group of one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from scratchnmt.backend import Array, Device

T = TypeVar("T")


class ProcessGroup:
    """Every rank calls each method, in the same order."""

    rank = 0  # rank 0, the leader, alone prepares data, logs and saves
    size = 1
    local_rank = 0  # among the ranks on this machine; it picks the GPU

    @contextmanager
    def working(self) -> Iterator[None]:
        """Surrounds the whole run. An error in one rank must end them all."""
        yield

    def connect(self, device: Device) -> None:
        """Get ready to sum gradients on the active device. All ranks need the same kind."""

    def lead(self, task: Callable[[], T]) -> T:
        """Run `task` in the leader alone, and give everyone its result."""
        return task()

    def sum_gradients(self, grads: Array, device: Device) -> None:
        """Replace a device array with its sum over the ranks."""

    def sum(self, *values: float) -> list[float]:
        """The sum of each value over the ranks."""
        return list(values)
