"""Using all of the CPU's cores, between the matrix products as well as in them.

Left alone, BLAS threads each product and every other core idles through the rest of the step. So
BLAS is held to one thread, and whole tasks go to Python threads: NumPy releases the interpreter's
lock while it computes.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache, partial
from threading import Lock
from typing import Any, NamedTuple, TypeVar

from threadpoolctl import ThreadpoolController

from scratchnmt.backend.quota import cpu_quota

T = TypeVar("T")

THREAD_SETTINGS = "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS", "OMP_NUM_THREADS"
MAX_CORES = 8
"""More threads than this would mostly wait for the interpreter's lock."""


class ThreadPool(NamedTuple):
    executor: ThreadPoolExecutor
    cores: int  # that this thread may keep busy, its own included


_pool: ContextVar[ThreadPool | None] = ContextVar("pool", default=None)
_taking_over = Lock()


def _forget_other_threads() -> None:
    """The child of a fork has none of them, and one may have held the lock."""
    global _taking_over
    _taking_over = Lock()
    _pool.set(None)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)


@cache
def blas() -> ThreadpoolController:
    """BLAS counts the machine's cores, so unless told otherwise it is held to a container's."""
    controller, quota = ThreadpoolController().select(user_api="blas"), cpu_quota()
    if quota and not any(map(os.environ.get, THREAD_SETTINGS)):
        for library in controller.lib_controllers:
            library.set_num_threads(min(library.num_threads, quota))
    return controller


def blas_threads(default: int) -> int:
    """How many threads BLAS would use, which OPENBLAS_NUM_THREADS and the like set."""
    return max((library.num_threads for library in blas().lib_controllers), default=default)


@contextmanager
def sharing_cores() -> Iterator[None]:
    """Take over the threads that BLAS would use."""
    with ExitStack() as held:
        with _taking_over:
            count = blas_threads(default=1)
            if count > 1:
                held.enter_context(blas().limit(limits=1))
        if count > 1:
            # MKL, and OpenBLAS built on OpenMP, keep a limit for each thread.
            executor = ThreadPoolExecutor(MAX_CORES, initializer=partial(blas().limit, limits=1))
            pool = ThreadPool(held.enter_context(executor), min(count, MAX_CORES))
            held.callback(_pool.reset, _pool.set(pool))
        yield


def cores() -> int:
    """How many tasks can run at once from here."""
    pool = _pool.get()
    return pool.cores if pool else 1


def side_by_side(tasks: Sequence[Callable[[], Any]]) -> list[Any]:
    """The results of the tasks, which divide this thread's cores between them."""
    pool = _pool.get()
    if pool is None or not 1 < len(tasks) <= pool.cores:
        return [task() for task in tasks]

    def run(task: Callable[[], Any]) -> Any:
        _pool.set(ThreadPool(pool.executor, pool.cores // len(tasks)))
        return task()

    others = [pool.executor.submit(copy_context().run, run, task) for task in tasks[1:]]
    return [copy_context().run(run, tasks[0]), *(other.result() for other in others)]


def share_out(function: Callable[[T], None], items: Sequence[T], workers: int) -> None:
    """Call the function on every item, last first. A worker that is free takes the next."""
    waiting = list(items)

    def take() -> list[T]:
        with suppress(IndexError):  # another core may take the last one at any moment
            return [waiting.pop()]
        return []

    def work() -> None:
        try:
            while taken := take():
                function(*taken)
        finally:
            waiting.clear()  # after an error or a Ctrl-C, the others stop too

    side_by_side([work] * min(workers, len(waiting)))
