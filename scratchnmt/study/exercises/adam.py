"""One update by Adam, with clipping. Derivation: derivations/09-adam.md."""

from scratchnmt.backend import Array

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


def adam(
    w: Array, grad: Array, m: Array, v: Array, t: int, rate: float, clip_norm: float
) -> tuple[Array, Array, Array]:
    """Return the new m, v and w. All four arrays are vectors, and `t` counts updates from 1.

    m: (9.1) to (9.3)
    v: (9.1), (9.2) and (9.4)
    w: (9.5) to (9.7), without weight decay
    """
    raise NotImplementedError
