"""One step of the course's decoder, without dropout. Derivation: derivations/08-luong.md."""

from scratchnmt.backend import Array


def decoder_step(
    weights: dict[str, Array],
    y: Array,  # (B, e) the embedding of the previous piece
    o_prev: Array,  # (B, h)
    h_prev: Array,  # (B, h)
    c_prev: Array,  # (B, h)
    h_enc: Array,  # (B, S, 2h)
    lengths: Array,  # (B,) of the sources
) -> tuple[Array, Array, Array, Array, Array]:
    """Return h (B, h), c (B, h), alpha (B, S), a (B, 2h) and o (B, h).

    `weights` has the LSTM's "weight_ih" (4h, e + h), "weight_hh" (4h, h), "bias_ih" and "bias_hh",
    with the rows for i, then f, then g, then o. It also has "W_attProj" (h, 2h) and "W_u" (h, 3h).

    h: (5), which is (4.1) to (4.5)
    c: (5), which is (4.1) to (4.4)
    alpha: (6) and (7)
    a: (8)
    o: (9) to (11)
    """
    raise NotImplementedError
