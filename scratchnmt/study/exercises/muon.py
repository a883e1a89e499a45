"""One step of Muon, for one matrix. Derivation: derivations/40-muon.md."""

from scratchnmt.backend import Array

MOMENTUM, COEFFICIENTS = 0.95, (3.4445, -4.775, 2.0315)


def muon(grad: Array, b: Array, rate: float) -> tuple[Array, Array]:
    """Return the new momentum b, and the step delta that is to be subtracted from the matrix.

    b: (40.7)
    delta: (40.5) to (40.8)
    """
    raise NotImplementedError
