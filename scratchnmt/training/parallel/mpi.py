"""A group of processes started by `mpiexec`. Derivation: derivations/21-data-parallel.md."""

import logging
import math
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import numpy as np
from mpi4py import MPI

from scratchnmt.backend import Array, Device
from scratchnmt.backend.cores import THREAD_SETTINGS, blas
from scratchnmt.backend.quota import cpu_quota
from scratchnmt.errors import UserError
from scratchnmt.training.parallel.group import ProcessGroup, T
from scratchnmt.training.parallel.nccl import Nccl

log = logging.getLogger("scratchnmt")

GRACE = 3.0
"""Seconds for which a process that has failed waits to see whether all have."""


def usable_cores() -> set[int]:
    if sys.platform == "linux":  # where a launcher may have bound this process to a few
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def all_arrive(ranks: MPI.Comm, seconds: float = math.inf) -> bool:
    """Whether every rank calls this in time. It sleeps, where MPI would keep a core busy."""
    barrier, deadline = ranks.Ibarrier(), time.monotonic() + seconds
    while not barrier.Test():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.001)
    return True


class MpiGroup(ProcessGroup):
    def __init__(self) -> None:
        self.world = MPI.COMM_WORLD
        self.rank, self.size = self.world.rank, self.world.size
        self.failed = (
            self.world.Dup()
        )  # a channel of its own: the others may be anywhere in `world`
        self.nccl: Nccl | None = None

        machine = self.world.Split_type(MPI.COMM_TYPE_SHARED)
        cards, cores = os.environ.get("CUDA_VISIBLE_DEVICES"), usable_cores()
        self.local_rank = machine.allgather(cards)[: machine.rank].count(cards)
        rivals = sum(not cores.isdisjoint(theirs) for theirs in machine.allgather(cores))
        machine.Free()

        self.all_threads = self.own_threads = None  # no limit
        if not any(os.environ.get(name) for name in THREAD_SETTINGS):
            self.all_threads = min(len(cores), cpu_quota() or len(cores))
            self.own_threads = max(1, self.all_threads // rivals)

    @contextmanager
    def working(self) -> Iterator[None]:
        """An error that all have is raised in all. Any other is printed, and ends the job."""
        was_disabled, log.disabled = log.disabled, log.disabled or self.rank > 0
        try:
            with blas().limit(limits=self.own_threads):
                yield
        except BaseException as error:
            if all_arrive(self.failed, GRACE) and len(set(self.failed.allgather(str(error)))) == 1:
                raise
            self.abort(error)
        finally:
            log.disabled = was_disabled

    def abort(self, error: BaseException) -> NoReturn:
        if isinstance(error, UserError | OSError | KeyboardInterrupt):
            message = str(error) or "Interrupted."
        else:
            message = "".join(traceback.format_exception(error)).rstrip()
        sys.stderr.write(f"Error in process {self.rank} of {self.size}: {message}\n")
        sys.stderr.flush()
        time.sleep(0.5)  # a launcher drops the output that it has not yet passed on
        self.world.Abort(1)

    def connect(self, device: Device) -> None:
        kinds = self.world.allgather(f"{device.name} ({device.precision})")
        if odd := [rank for rank, kind in enumerate(kinds) if kind != kinds[0]]:
            raise UserError(
                f"Process 0 would train on {kinds[0]} and process {odd[0]} on {kinds[odd[0]]}. "
                "Start one process for each GPU, with one --precision, or use --device cpu."
            )
        if device.name == "gpu" and self.nccl is None:
            self.nccl = Nccl(self)

    def lead(self, task: Callable[[], T]) -> T:
        result: Any = None
        failure: Exception | None = None
        if self.rank == 0:
            try:
                with blas().limit(limits=self.all_threads):  # the others are asleep
                    result = task()
            except Exception as error:
                failure = error
        all_arrive(self.world)
        result, copy = self.world.bcast((result, failure))
        if copy is not None:
            raise failure or copy  # the leader's own has the traceback
        return result

    def sum_gradients(self, grads: Array, device: Device) -> None:
        if device.name == "gpu":
            assert self.nccl, "`connect` comes first"
            self.nccl.sum(grads)
        else:
            self.world.Allreduce(MPI.IN_PLACE, grads, MPI.SUM)  # (21.3)

    def sum(self, *values: float) -> list[float]:
        """Each rank adds the same rows in the same order, so all decide alike on the result."""
        table = np.empty((self.size, len(values)))
        self.world.Allgather(np.array(values, np.float64), table)
        return table.sum(axis=0).tolist()
