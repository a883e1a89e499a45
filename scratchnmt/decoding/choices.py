"""Which pieces may come next, and which are best. Derivation: derivations/10-beam-search.md.

These functions run on the device. A sentences have K slots each, and so R = A K rows. Two of them
have kernels written by hand, in backend/kernels/choices.cu, which an edit here switches off.
"""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.backend.fusion.mirrored import mirrored
from scratchnmt.layers.cross_entropy import FLOOR
from scratchnmt.text.ids import EOS

MAX_RESERVED = 31  # one bit of an int32 for each


class Slots(NamedTuple):
    """What the search knows of each hypothesis. Every array but the last is (R,)."""

    pieces: Array  # its last piece
    totals: Array  # its log-probability so far, in float64
    live: Array  # 0 for an empty slot
    owed: Array  # bit i is set while it has yet to write the reserved id i
    written: Array  # how many steps it has taken
    limits: Array  # the most pieces that it may have
    room: Array  # how many slots of its sentence no finished hypothesis has taken
    paths: Array  # (R, L) all its pieces, if repeats are forbidden; otherwise L is 0


def log_total(z: Array) -> Array:
    """The logarithm of the softmax's denominator, for each row of z (N, V)."""
    top = z.max(axis=1)
    return top + np.log(np.exp(np.maximum(z - top[:, None], FLOOR)).sum(axis=1))


def log_softmax(logits: Array) -> Array:
    return logits - log_total(logits)[:, None]


def forbid(
    z: Array, banned: Array, reserved: Array, owed: Array, written: Array, limits: Array
) -> None:
    """Sets to minus infinity the elements of z (N, V) whose pieces may not come next.

    A translation does not end on its first step, nor while it owes a reserved id. Once it has only
    room for what it owes, it writes that and ends.
    """
    owes = (owed[:, None] >> np.arange(len(reserved))) & 1 == 1
    of_reserved = np.where(owes, z[:, reserved], -np.inf)
    of_end = np.where((written > 0) & (owed == 0), z[:, EOS], -np.inf)
    z[:, banned] = -np.inf
    z[limits - written <= owes.sum(axis=1)] = -np.inf
    z[:, reserved], z[:, EOS] = of_reserved, of_end


def forbid_repeats(z: Array, paths: Array, written: int, n: int) -> None:
    """Sets to minus infinity each piece that would repeat n pieces of its row of paths (N, L)."""
    if 0 < n <= written:
        grams = np.lib.stride_tricks.sliding_window_view(paths[:, :written], n, axis=1)
        latest = paths[:, None, written - n + 1 : written]
        row, start = np.nonzero((grams[:, :, :-1] == latest).all(axis=2))
        z[row, grams[row, start, -1]] = -np.inf


@mirrored
def top_k(
    logits: Array,
    live: Array,
    banned: Array,
    reserved: Array,
    owed: Array,
    written: Array,
    limits: Array,
    paths: Array,
    ngram: int,
    candidates: Array,
    log_p: Array,
) -> None:
    """Fills each live row of candidates (R, k) with its likeliest pieces, and log_p (R, k).

    The logits (R, V) are used up. A tie goes to the lower id. Once no choice is left, log_p is
    minus infinity and the piece is 0.
    """
    (own,) = np.nonzero(live)
    z = logits[own]
    row, total = np.arange(len(z)), log_total(z)
    z[np.isnan(total)] = -np.inf
    forbid(z, banned, reserved, owed[own], written[own], limits[own])
    forbid_repeats(z, paths[own], written[0], ngram)
    for rank in range(candidates.shape[1]):  # for a small k, k scans beat any sort
        candidates[own, rank] = best = z.argmax(axis=1)
        log_p[own, rank] = z[row, best] - total
        z[row, best] = -np.inf


@mirrored
def extend_beams(
    candidates: Array,
    log_p: Array,
    reserved: Array,
    pieces: Array,
    totals: Array,
    live: Array,
    owed: Array,
    written: Array,
    room: Array,
    parents: Array,
    history: Array,
) -> None:
    """Moves the slots (A, K) on to the best of their candidates (A, K, k), in place.

    Fills parents (A, K) with the row that each slot goes on from. Each slot's parent, piece and
    total also go into one of the n places of history (n, A, K, 3), which are used in turn.
    """
    (count, size, k), sentence = candidates.shape, np.arange(len(candidates))[:, None]
    possible = (live[:, :, None] != 0) & (log_p > -np.inf)
    extended = totals[:, :, None] + np.where(possible, log_p, -np.inf)  # (10.1)
    best = np.argsort(-extended.reshape(count, -1), axis=1, kind="stable")[:, :size]  # (10.2)
    chosen = sentence, best // k, best % k
    taken = (np.arange(size) < room) & (extended[chosen] > -np.inf)

    parent = np.where(taken, best // k, 0)
    pieces[...] = np.where(taken, candidates[chosen], 0)
    totals[...] = np.where(taken, extended[chosen], -np.inf)
    history[written[0, 0] % len(history)] = np.stack([parent, pieces, totals], axis=-1)
    paid = ((pieces[:, :, None] == reserved) << np.arange(len(reserved))).sum(axis=2)
    owed[...] = owed[sentence, parent] & ~paid
    live[...] = taken & (pieces != EOS)
    room -= (pieces == EOS).sum(axis=1, keepdims=True, dtype=room.dtype)
    parents[...] = sentence * size + parent
    written += 1


def extend_paths(paths: Array, parents: Array, pieces: Array, written: Array) -> Array:
    """Each slot's parent's path (R, L), and after it the piece just written."""
    newest = np.arange(paths.shape[1], like=paths) == written[:, None] - 1
    return np.where(newest, pieces[:, None], paths[parents])
