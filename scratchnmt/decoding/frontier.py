"""The device's side of a beam search: the hypotheses that are still growing, and one step."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array, empty
from scratchnmt.decoding.choices import (
    Slots,
    extend_beams,
    extend_paths,
    forbid,
    forbid_repeats,
    log_total,
    top_k,
)
from scratchnmt.decoding.stepper import Stepper
from scratchnmt.layers.hooks import is_watched, show
from scratchnmt.text.ids import BOS

WORTH_A_RECORDING = 128
"""Rows. A recorded step carries finished sentences along until it can drop this many, and half."""


class Level(NamedTuple):
    """One step of the search, for the A sentences that were still in the batch."""

    sentences: Array  # (A,) their indices among the sources
    parents: Array  # (A, K) the slot of the previous level that each slot extends
    pieces: Array  # (A, K) the piece that it adds
    totals: Array  # (A, K) its log-probability so far; minus infinity marks an empty slot


class Frontier:
    """The live hypotheses of a batch of sentences."""

    def __init__(
        self,
        stepper: Stepper,
        banned: Sequence[int],
        reserved: Sequence[int],
        owed: Array,
        limits: Array,
        no_repeat_ngram: int,
    ) -> None:
        self.stepper, self.device, self.size = stepper, stepper.device, stepper.slots
        stepper.recordable &= not is_watched()
        self.banned, self.reserved = stepper.ids(banned), stepper.ids(reserved)
        self.sentences, count = np.arange(len(limits)), len(limits) * self.size
        self.ngram = no_repeat_ngram
        longest = int(limits.max()) + 1 if no_repeat_ngram else 0
        self.slots = Slots(
            pieces=stepper.ids(np.full(count, BOS)),
            totals=self.device.zeros((count,), np.float64),
            live=stepper.ids(np.arange(count) % self.size == 0),
            owed=stepper.ids(owed.repeat(self.size)),
            written=stepper.ids(np.zeros(count)),
            limits=stepper.ids(limits.repeat(self.size)),
            room=stepper.ids(np.full(count, self.size)),
            paths=self.device.zeros((count, longest), np.int32),
        )

    def levels(self, going: Array) -> Iterator[Level]:
        """Search while any of `going` is set. The caller clears it for each finished sentence."""
        device, taken, step = self.device, 0, None
        between_reads = device.steps_between_reads
        while going.any():
            dropped = self.drop_finished(going[self.sentences])
            if self.stepper.make_room(taken + between_reads) or dropped or step is None:
                history = device.empty((between_reads, len(self.sentences), self.size, 3), float)
                step = self.prepare_step(history)
            for _ in range(between_reads):
                step()
            taken += between_reads
            for chosen in device.to_host(history):
                parents, pieces = chosen[..., 0].astype(np.int32), chosen[..., 1].astype(np.int32)
                if going.any():
                    yield Level(self.sentences, parents, pieces, chosen[..., 2].copy())

    def drop_finished(self, going: Array) -> bool:
        """Take finished sentences out of the batch if that pays, and say whether it did."""
        finished = len(going) - np.count_nonzero(going)
        if not finished:
            return False
        if self.stepper.recordable and (
            2 * finished < len(going) or finished * self.size < WORTH_A_RECORDING
        ):
            if self.device.name == "cpu":  # which skips the rows that are not live
                self.slots.live.reshape(-1, self.size)[~going] = 0
            return False
        self.sentences, rows = self.sentences[going], self.stepper.keep(np.flatnonzero(going))
        self.slots = Slots(*(array.take(rows, axis=0) for array in self.slots))
        return True

    def prepare_step(self, history: Array) -> Callable[[], None]:
        """A function that takes one step, on the arrays that are in use now."""
        stepper, slots, size, ngram = self.stepper, self.slots, self.size, self.ngram
        device, banned, reserved = self.device, self.banned, self.reserved
        rules = banned, reserved, slots.owed, slots.written, slots.limits
        moved = slots.pieces, slots.totals, slots.live, slots.owed, slots.written, slots.room

        def choose(logits: Array) -> Array:
            if is_watched():
                z = device.to_host(logits).astype(np.float64)
                z -= log_total(z)[:, None]
                forbid(z, *map(device.to_host, rules))
                written = device.to_host(slots.written)[0]
                forbid_repeats(z, device.to_host(slots.paths), written, ngram)
                z[device.to_host(slots.live) == 0] = -np.inf
                show("search", log_p=z)
            count, k = len(logits), min(size, logits.shape[1])
            candidates, log_p = device.empty((count, k), np.int32), empty(count, k, like=logits)
            top_k(
                logits, slots.live, *rules, slots.paths, ngram, candidates=candidates, log_p=log_p
            )
            parents = device.empty((count,), np.int32)
            choices = candidates.reshape(-1, size, k), log_p.reshape(-1, size, k), reserved
            in_place = [*(array.reshape(-1, size) for array in (*moved, parents)), history]
            extend_beams(*choices, *in_place)
            if ngram:
                paths = empty(*slots.paths.shape, like=slots.paths)
                extend_paths(slots.paths, parents, slots.pieces, slots.written, out=paths)
                slots.paths[...] = paths
            return parents

        def step() -> None:
            stepper.step(slots.pieces, slots.live, choose)

        return device.graph(step) if stepper.recordable else step
