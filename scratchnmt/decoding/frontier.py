"""The device's side of a beam search: the hypotheses that are still growing, and one step."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from scratchnmt.backend import Array, current, only_rows
from scratchnmt.backend.trees import each_array
from scratchnmt.decoding.choices import (
    Slots,
    extend_beams,
    extend_paths,
    forbid,
    forbid_repeats,
    log_total,
    top_k,
)
from scratchnmt.decoding.pauses import pause
from scratchnmt.decoding.stepper import Stepper, overwrite, predict, reordered
from scratchnmt.layers.cache import FIRST_ROOM
from scratchnmt.layers.hooks import is_watched, show
from scratchnmt.text.ids import BOS

FEW_ROWS = 16
"""With no more, a CPU's step is so short that reading its choices is a large part of it."""
WORTH_A_PROGRAM = 128
"""Rows. A traced step carries finished sentences along until it can drop this many, and half,
or until a cache of keys grows, which needs a new program anyway."""


class Level(NamedTuple):
    """One step of the search, for the A sentences that were still in the batch."""

    sentences: Array  # (A,) their indices among the sources
    parents: Array  # (A, K) the slot of the previous level that each slot extends
    pieces: Array  # (A, K) the piece that it adds
    totals: Array  # (A, K) its log-probability so far; minus infinity marks an empty slot


class Rules(NamedTuple):
    banned: Array
    reserved: Array
    ngram: int


def choose(logits: Array, slots: Slots, rules: Rules, history: Array) -> Array:
    """Move the slots on, in place. Returns the row that each goes on from."""
    (banned, reserved, ngram), (R, V), K = rules, logits.shape, history.shape[2]
    k, limits = min(K, V), (slots.owed, slots.written, slots.limits)
    candidates, log_p = (np.empty((R, k), t, like=logits) for t in (np.int32, logits.dtype))
    top_k(logits, slots.live, banned, reserved, *limits, slots.paths, ngram, candidates, log_p)
    parents = np.empty(R, np.int32, like=logits)
    moved = slots.pieces, slots.totals, slots.live, slots.owed, slots.written, slots.room, parents
    choices = candidates.reshape(-1, K, k), log_p.reshape(-1, K, k), reserved
    in_place = [*(array.reshape(-1, K) for array in moved), history]
    extend_beams(*choices, *in_place)
    if ngram:
        slots.paths[...] = extend_paths(slots.paths, parents, slots.pieces, slots.written)
    return parents


def show_choices(logits: Array, slots: Slots, rules: Rules) -> None:
    """For `scratchnmt explain`, which runs on the host."""
    z = logits.astype(np.float64)
    z -= log_total(z)[:, None]
    forbid(z, rules.banned, rules.reserved, slots.owed, slots.written, slots.limits)
    forbid_repeats(z, slots.paths, slots.written[0], rules.ngram)
    z[slots.live == 0] = -np.inf
    show("search", log_p=z)


def search_step(
    models: Any, memories: Any, states: Any, slots: Slots, rules: Rules, history: Array
) -> Any:
    """Extend every hypothesis, and keep the best. Returns their states."""
    with only_rows(slots.live, (slots.pieces, states)):
        logits, advanced = predict(models, memories, states, slots.pieces)
    if is_watched():
        show_choices(*each_array(current().to_host, (logits, slots, rules)))
    return reordered(models, advanced, choose(logits, slots, rules, history))


def search_step_in_place(models: Any, memories: Any, states: Any, *others: Any) -> None:
    """The same for a program, which reads the same arrays every time."""
    overwrite(states, search_step(models, memories, states, *others))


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
        self.rules = Rules(stepper.ids(banned), stepper.ids(reserved), no_repeat_ngram)
        self.is_traced = False
        self.sentences, count = np.arange(len(limits)), len(limits) * self.size
        longest = int(limits.max()) + 1 if no_repeat_ngram else 0
        self.slots = Slots(
            pieces=stepper.ids([BOS] * count),
            totals=self.device.zeros((count,), np.float64),
            live=stepper.ids(([1] + [0] * (self.size - 1)) * len(limits)),
            owed=stepper.ids(owed.repeat(self.size)),
            written=stepper.ids([0] * count),
            limits=stepper.ids(limits.repeat(self.size)),
            room=stepper.ids([self.size] * count),
            paths=self.device.zeros((count, longest), np.int32),
        )

    def levels(self, going: Array) -> Iterator[list[Level]]:
        """A few steps at a time, until the caller has cleared `going` for every sentence."""
        device, taken, step = self.device, 0, None
        is_few = device.kernels_in_use == "compiled" and len(self.slots.live) <= FEW_ROWS
        between_reads = 8 if is_few and not is_watched() else device.steps_between_reads
        least_room = 2 * FIRST_ROOM * is_few  # growing a cache would cost more than its idle half
        while going.any():
            dropped = self.drop_finished(going[self.sentences], taken)
            grew = self.stepper.make_room(max(taken + between_reads, least_room))
            if grew or dropped or step is None:
                history = device.empty((between_reads, len(self.sentences), self.size, 3), float)
                step = self.prepare_step(history)
            for _ in range(between_reads):
                step()
                pause()  # a server attends to its other clients here
            taken += between_reads
            chosen = device.to_host(history).copy()
            parents, pieces = chosen[..., 0].astype(np.int32), chosen[..., 1].astype(np.int32)
            yield [Level(self.sentences, *each) for each in zip(parents, pieces, chosen[..., 2])]

    def drop_finished(self, going: Array, taken: int) -> bool:
        """Take finished sentences out of the batch if that pays, and say whether it did."""
        finished = len(going) - np.count_nonzero(going)
        if not finished:
            return False
        rows, cache_grows = finished * self.size, taken >= FIRST_ROOM and taken.bit_count() == 1
        is_many = 2 * finished >= len(going) and rows >= WORTH_A_PROGRAM
        if self.is_traced and not (is_many or (cache_grows and rows > FEW_ROWS)):
            if self.device.name == "cpu":  # which skips the rows that are not live
                self.slots.live.reshape(-1, self.size)[~going] = 0
            return False
        self.sentences, kept = self.sentences[going], self.stepper.keep(np.flatnonzero(going))
        self.slots = Slots(*(array.take(kept, axis=0) for array in self.slots))
        return True

    def prepare_step(self, history: Array) -> Callable[[], None]:
        """A function that takes one step, on the arrays that are in use now."""
        stepper, own = self.stepper, (self.slots, self.rules, history)
        models, memories = stepper.models, stepper.memories

        def as_array_code() -> None:
            stepper.states = search_step(models, memories, stepper.states, *own)

        program = stepper.bind(search_step_in_place, models, memories, stepper.states, *own)
        self.is_traced = program is not None
        return program or as_array_code
