"""How much arithmetic a round of training holds, and how fast this machine can do any."""

import time

import numpy as np
import torch
from timing import PAUSE
from workloads import Workload

from scratchnmt.backend import Array, Device
from scratchnmt.layers import Weights
from scratchnmt.models import Loss, build_model
from scratchnmt.text.batches import Batch

SIDE, REPEATS = 2048, 3


class Counting(Device):
    """A device that counts the operations of each product of two matrices, and leaves it undone."""

    operations = 0

    def gemm(self, a: Array, b: Array) -> Array:
        self.operations += 2 * a.size * b.shape[1]
        return np.zeros((len(a), b.shape[1]), a.dtype)


def operations(work: Workload) -> int:
    """The multiplications and additions in a round's products with weights, padding included."""
    device, of_shape = Counting(), {}

    def count(batch: Batch) -> int:
        if (shape := (batch.source.shape, batch.target.shape)) not in of_shape:
            device.operations = 0
            losses, cache = loss.forward(batch, None)
            loss.backward(np.ones_like(losses), cache)
            of_shape[shape] = device.operations
        return of_shape[shape]

    with device.active(), np.errstate(all="ignore"):
        loss = Loss(build_model(work.config))
        Weights(loss.model)
        return sum(map(count, work.batches))


def peak() -> float:
    """Operations a second on the CPU: the best of some large float32 products in two libraries."""
    a, b, out = np.random.default_rng(0).random((3, SIDE, SIDE), np.float32)
    seconds = []
    for library, wrap in (np, np.asarray), (torch, torch.from_numpy):
        time.sleep(PAUSE)
        for _ in range(REPEATS):
            start = time.perf_counter()
            library.matmul(wrap(a), wrap(b), out=wrap(out))
            seconds.append(time.perf_counter() - start)
    return 2 * SIDE**3 / min(seconds)
