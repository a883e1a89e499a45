"""One training step: forward, backward, update. A device traces it once for each shape of batch."""

import logging
from typing import Any, NamedTuple

import numpy as np

from scratchnmt.backend import Array, Resident
from scratchnmt.backend.memory import return_freed_memory
from scratchnmt.layers import Weights
from scratchnmt.models import EncoderDecoder, Loss, RDropLoss
from scratchnmt.options import Options
from scratchnmt.text.batches import Batch
from scratchnmt.training.loss_scale import LossScale
from scratchnmt.training.muon import Muon
from scratchnmt.training.optimizers import Adadelta, Adam, Optimizer

log = logging.getLogger("scratchnmt")

OPTIMIZERS: dict[str, type[Optimizer]] = {"adam": Adam, "adadelta": Adadelta, "muon": Muon}
SMALL_MODEL = 3_000_000  # weights
SHORT = 24  # target pieces
FLUSH_EVERY = 100  # steps; a moment loses at most a factor 0.9 ** 100 in that time


class Tally(NamedTuple):
    """Sums over the steps since the tally was last cleared."""

    loss: float  # over all target pieces
    norm: float  # of the gradients before clipping, in the steps that made an update
    overflows: float  # steps that only showed the loss scale of fp16 to be too large
    skipped: float  # other steps whose gradient was not finite
    skipped_in_a_row: float  # up to now; never cleared


def count_update(norm: Array, scale: Array, tallies: Array) -> None:
    """Adds to the tallies what became of a gradient with this norm (1,), at this loss scale."""
    finite = np.isfinite(norm)
    skipped = ~finite & (scale <= 1)
    tallies[1:2] += np.where(finite, norm, 0)
    tallies[2:3] += ~finite & ~skipped
    tallies[3:] += skipped
    tallies[4:] *= ~finite


def with_fewer_shapes(batch: Batch, weights: int) -> Batch:
    """Pad the sources to one of eight lengths in each doubling, or of four for a small model.

    Tracing a shape takes about as long as a step of `small`, and as several of a smaller model.
    Long sentences come in many more shapes, which take longer to trace, so every axis is padded.
    """

    def padding(size: int, bits: int) -> tuple[int, int]:
        return 0, -size % (1 << max(0, (size - 1).bit_length() - bits))

    (S, B), T, bits = batch.source.shape, len(batch.target) - 1, 3 if weights < SMALL_MODEL else 4
    if T <= SHORT:
        return batch._replace(source=np.pad(batch.source, (padding(S, bits), (0, 0))))
    rows = padding(B, bits)  # each has a source of one <pad>, and no target
    return Batch(
        np.pad(batch.source, (padding(S, bits - 1), rows)),
        np.pad(batch.source_lengths, rows, constant_values=1),
        np.pad(batch.target, (padding(T, bits), rows)),
    )


class Step:
    """Call `gradient` for each part of a batch, then `update` once.

    Neither waits for the device or reads from it: results add up in `tallies` until asked for.
    """

    tallies = Resident()

    def __init__(self, loss: Loss | RDropLoss, optimizer: Optimizer) -> None:
        self.loss: Any = loss
        self.optimizer = optimizer
        self.device = optimizer.weights.device
        self.tallies = self.device.zeros((len(Tally._fields),), np.float64)
        self.scale = LossScale(self.device, optimizer.norm.dtype)
        self.run_gradient = self.device.graph(self.forward_and_backward, loss)
        self.run_update = self.device.graph(self.clip_and_update, optimizer)
        self.run_flush = self.device.graph(optimizer.flush)

    def gradient(self, batch: Batch, key: Array, scale: float) -> None:
        """Add the gradient of `scale` times the summed loss of a batch on the host."""
        if self.device.kernels_in_use == "compiled":
            batch = with_fewer_shapes(batch, self.optimizer.weights.values.size)
        self.run_gradient(*batch, key, np.array([scale], self.optimizer.norm.dtype))

    def update(self, step: int, rate: float) -> None:
        """Make the `step`-th update, counting from 1, and clear the gradient."""
        self.run_update(self.optimizer.settings(step, rate))
        if step % FLUSH_EVERY == 0:
            self.run_flush()

    def warm_up(self, batch: Batch, key: Array) -> None:
        """Go through a step that changes nothing, so that its kernels are compiled."""
        if self.device.name == "gpu":
            log.info("Compiling kernels, unless they are cached. The budget starts afterwards.")
        return_freed_memory()
        counters = self.tallies, self.scale.value, self.scale.calm
        before = [counter.copy() for counter in counters]
        self.gradient(batch, key, 0.0)
        self.optimizer.weights.grads[:1] = np.nan  # the update then only clears the gradient
        self.update(1, 0.0)
        self.clear_tally()  # on a GPU, this too has a kernel
        for counter, was in zip(counters, before):
            counter[...] = was
        self.device.synchronize()

    def tally(self) -> Tally:
        return Tally(*self.device.to_host(self.tallies).tolist())

    def clear_tally(self) -> None:
        self.tallies[:-1] = 0

    def forward_and_backward(
        self, source: Array, lengths: Array, target: Array, key: Array, weight: Array
    ) -> None:
        with np.errstate(all="ignore"):  # `clip_and_update` deals with what is not finite
            factor = weight * self.scale.value  # (22.4)
            losses, cache = self.loss.forward(Batch(source, lengths, target), key)
            dlosses = np.broadcast_to(factor, losses.shape)
            self.tallies[:1] += np.where(np.isfinite(losses), losses, 0).sum(dtype=np.float64)
            self.loss.backward(dlosses, cache)

    def clip_and_update(self, settings: Array) -> None:
        self.scale.remove_from(self.optimizer.weights.grads)
        with np.errstate(all="ignore"):
            self.optimizer.update(settings)
        count_update(self.optimizer.norm, self.scale.value, self.tallies)
        self.scale.adjust(self.optimizer.norm)


def make_step(
    model: EncoderDecoder, weights: Weights, options: Options, rule: type[Optimizer] | None = None
) -> Step:
    """The step with the loss and the optimiser that the options ask for."""
    loss: Loss | RDropLoss = Loss(model, options.label_smoothing)
    if options.consistency:
        loss = RDropLoss(model, options.label_smoothing, options.consistency)
    rule = rule or OPTIMIZERS[options.optimizer]
    return Step(loss, rule(weights, options.clip_norm, options.weight_decay, options.averaging))
