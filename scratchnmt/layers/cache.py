"""The keys and values that a search keeps. Derivation: derivations/32-cache.md.

R hypotheses have each taken t steps. When the search reorders them, no key moves: only the small
table of their ancestors changes.
"""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array, current, empty, fusable, zeros
from scratchnmt.layers.scaled_attention import product, softmax

FIRST_ROOM = 32
"""Steps. Most sentences end within so many, and the room is doubled for those that do not."""


@fusable
def cached_attention(
    q: Array,
    k: Array,
    v: Array,
    keys: Array,
    values: Array,
    ancestors: Array,
    position: Array,
    alpha: Array,
    c: Array,
) -> None:
    """Stores the new k and v, and fills c and the start of alpha (R, A, room). q is (R, A, n)."""
    t, count = int(position[0]), len(q)
    keys[t, :count], values[t, :count], ancestors[:, t] = k, v, np.arange(count)  # (32.1)
    own = np.arange(t + 1), ancestors[:, : t + 1]  # where each hypothesis finds each of its steps
    scores = product(q[:, :, None], keys[own].transpose(0, 2, 3, 1)) / q.shape[2] ** 0.5  # (32.2)
    weights = softmax(scores)
    alpha[..., : t + 1] = weights[:, :, 0]
    c[...] = product(weights, values[own].swapaxes(1, 2))[:, :, 0]  # (32.2)


class Past(NamedTuple):
    """What one layer sees of a `KeyValueCache`."""

    keys: Array  # (room, columns, A, n)
    values: Array
    ancestors: Array
    position: Array


class KeyValueCache(NamedTuple):
    stored: Array  # (layers, 2, room, columns, A, n) the keys and the values
    ancestors: Array  # (R, room) step s of hypothesis r is in the column ancestors[r, s]
    position: Array  # (1,) how many steps have been taken; an array, so that a replay sees it grow

    @classmethod
    def begin(cls, layers: int, heads: int, states: Array, lengths: Array) -> "KeyValueCache":
        """An empty cache with one hypothesis for each sentence of states (S, B, d)."""
        _, batch, size = states.shape
        stored = empty(layers, 2, FIRST_ROOM, batch, heads, size // heads, like=states)
        return cls(stored, zeros(batch, FIRST_ROOM, like=lengths), zeros(1, like=lengths))

    def of_layer(self, layer: int) -> Past:
        return Past(self.stored[layer, 0], self.stored[layer, 1], self.ancestors, self.position)

    def reordered(self, rows: Array) -> "KeyValueCache":
        """Hypothesis r goes on from the old hypothesis rows[r]."""
        return self._replace(ancestors=self.ancestors.take(rows, axis=0)).with_room(0)  # (32.3)

    def with_room(self, steps: int) -> "KeyValueCache":
        """This cache or, if it lacks room for `steps` or for a hypothesis, a new one.

        That has a column for each hypothesis, and leaves behind what none of them descends from.
        """
        (layers, _, room, columns, *head), count = self.stored.shape, len(self.ancestors)
        if steps <= room and count <= columns:
            return self
        device, new_room = current(), room if steps <= room else max(steps, 2 * room)
        stored = empty(layers, 2, new_room, count, *head, like=self.stored)
        if t := device.to_host(self.position).item():
            places = columns * np.arange(t)[:, None] + device.to_host(self.ancestors)[:, :t].T
            old = self.stored.reshape(layers, 2, room * columns, -1)
            kept = old.take(device.from_host(places.ravel().astype(np.int32)), axis=2)
            stored[:, :, :t] = kept.reshape(layers, 2, t, count, *head)
        own = np.arange(count, dtype=np.int32).repeat(new_room).reshape(count, new_room)
        return KeyValueCache(stored, device.from_host(own), self.position)
