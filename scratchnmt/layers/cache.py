"""The keys and values that a search keeps. Derivation: derivations/32-cache.md.

R hypotheses have each taken t steps. When the search reorders them, no key moves: only the small
table of their ancestors changes.
"""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array, current

FIRST_ROOM = 16
"""Steps. The room is doubled for the sentences that do not end within so many."""


class Past(NamedTuple):
    """What one layer sees of a `KeyValueCache`."""

    keys: Array  # (room, columns, A, n)
    values: Array
    ancestors: Array
    position: Array

    def extended(self, k: Array, v: Array) -> tuple[Array, Array, Array]:
        """Store the new k and v (R, A, 1, n). Returns all keys and values, and how many count.

        They are (R, A, room, n) at every step, so that one traced program serves all steps.
        """
        (keys, values, ancestors, t), (R, A, _, _) = self, k.shape
        keys[t, :R], values[t, :R] = k[:, :, 0], v[:, :, 0]  # (32.1)
        s = np.minimum(np.arange(len(keys), like=t), t)  # the newest stands in for those to come
        r, a = np.arange(R, like=t)[:, None, None], np.arange(A, like=t)[:, None]
        own = s, np.where(s < t, ancestors[:, None], r), a  # where each finds each of its steps
        return keys[own], values[own], t + 1


class KeyValueCache(NamedTuple):
    stored: Array  # (layers, 2, room, columns, A, n) the keys and the values
    ancestors: Array  # (R, room) step s of hypothesis r is in the column ancestors[r, s]
    position: Array  # (1,) how many steps have been taken; an array, so that a program sees it grow

    @classmethod
    def begin(cls, layers: int, heads: int, states: Array) -> "KeyValueCache":
        """An empty cache with one hypothesis for each sentence of states (S, B, d)."""
        _, B, d = states.shape
        stored = np.empty((layers, 2, FIRST_ROOM, B, heads, d // heads), states.dtype, like=states)
        ancestors = np.zeros((B, FIRST_ROOM), np.int32, like=states)
        return cls(stored, ancestors, np.zeros(1, np.int32, like=states))

    def of_layer(self, layer: int) -> Past:
        return Past(self.stored[layer, 0], self.stored[layer, 1], self.ancestors, self.position)

    def advanced(self) -> "KeyValueCache":
        """After a step, which each hypothesis has stored in its own column."""
        (R, room), t = self.ancestors.shape, self.position
        own = np.arange(R, dtype=np.int32, like=t)[:, None]
        ancestors = np.where(t == np.arange(room, like=t), own, self.ancestors)  # (32.1)
        return KeyValueCache(self.stored, ancestors, t + 1)

    def reordered(self, rows: Array) -> "KeyValueCache":
        """Hypothesis r goes on from the old hypothesis rows[r]."""
        return self._replace(ancestors=self.ancestors.take(rows, axis=0)).with_room(0)  # (32.3)

    def with_room(self, steps: int) -> "KeyValueCache":
        """This cache or, if it lacks room for `steps` or for a hypothesis, a new one.

        That has a column for each hypothesis, and leaves behind what none of them descends from.
        """
        (layers, _, room, columns, *head), R = self.stored.shape, len(self.ancestors)
        if steps <= room and columns >= R:
            return self
        device, room = current(), room if steps <= room else max(steps, 2 * room)
        stored = device.empty((layers, 2, room, R, *head), self.stored.dtype)
        if t := device.to_host(self.position).item():
            s = np.arange(t, like=stored)[:, None]
            stored[:, :, :t] = self.stored[:, :, s, self.ancestors[:, :t].T]
        own = np.arange(R, dtype=np.int32).repeat(room).reshape(R, room)
        return KeyValueCache(stored, device.from_host(own), self.position)
