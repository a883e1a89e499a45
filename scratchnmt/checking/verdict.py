"""Judging one gradient against its finite differences, and saying what is wrong with it."""

from dataclasses import dataclass

import numpy as np

from scratchnmt.backend import Array


class GradientError(AssertionError):
    """A backward pass disagrees with its forward pass, or the two cannot be compared."""


@dataclass(frozen=True)
class Verdict:
    """One tensor's gradient by both methods, at the elements that were tried."""

    tensor: str
    shape: tuple[int, ...]
    places: Array  # (N,) flat indices
    analytic: Array  # (N,) from `backward`
    numeric: Array  # (N,) from central differences
    adds: bool  # whether `backward` kept what the gradient held before
    step: float
    tolerance: float
    noise: float  # how far rounding alone may move one element of `numeric`

    @property
    def norm(self) -> float:
        return float(np.linalg.norm(self.numeric))

    @property
    def distance(self) -> float:
        return float(np.linalg.norm(self.analytic - self.numeric))

    @property
    def rounding(self) -> float:
        return self.noise * len(self.places) ** 0.5

    @property
    def error(self) -> float:
        """The distance between the two gradients, as a share of the true one's norm."""
        if self.norm <= self.rounding:  # the true gradient is zero
            return 0.0 if self.agrees else np.inf
        return self.distance / self.norm

    @property
    def agrees(self) -> bool:
        return self.distance <= max(self.tolerance * self.norm, self.rounding)

    @property
    def ok(self) -> bool:
        return self.agrees and self.adds

    def complaint(self) -> str:
        """What is wrong with a gradient that is not `ok`."""
        if self.agrees:
            return (
                f"{self.tensor}: backward overwrites the gradient. Add into it with `.grad +=`,\n"
                "  because a parameter may be used more than once before the update."
            )
        worst = int(np.abs(self.analytic - self.numeric).argmax())
        index = ", ".join(map(str, np.unravel_index(self.places[worst], self.shape)))
        return (
            f"{self.tensor}[{index}]: backward gives {self.analytic[worst]:.7g}, "
            f"finite differences give {self.numeric[worst]:.7g}.\n"
            f"  The error is {self.error:.1e} of the gradient's norm; "
            f"the tolerance is {self.tolerance:.0e} (step {self.step:.0e}).\n"
            f"  {self.pattern()}"
        )

    def pattern(self) -> str:
        """The shape of the mistake, which often points at its cause."""
        if not np.isfinite(self.analytic).all():
            return "It is not finite: look for a division by zero or an array left unfilled."
        if not self.analytic.any():
            return "It is zero everywhere: nothing computes it."
        allowed = max(self.tolerance * self.norm, self.rounding)
        if self.norm > self.rounding:
            factor = float(self.analytic @ self.numeric) / self.norm**2
            if np.linalg.norm(self.analytic - factor * self.numeric) <= allowed * abs(factor):
                return f"Every element is {factor:.4g} times what it should be."
        wrong = np.abs(self.analytic - self.numeric) > allowed / len(self.places) ** 0.5
        return f"Wrong elements: {wrong.sum()} of the {len(wrong)} tried."

    def row(self, width: int) -> str:
        return table_row(width, self.tensor, self.shape, self.norm, self.error, self.ok)


def table_row(
    width: int, tensor: str, shape: tuple[int, ...], norm: float, error: float, ok: bool
) -> str:
    size = "x".join(map(str, shape))
    return f"{tensor:<{width}}  {size:>9}  {norm:8.2e}  {error:7.1e}  {'ok' if ok else 'WRONG'}"


def heading(width: int) -> str:
    return f"{'tensor':<{width}}  {'shape':>9}  {'norm':>8}  {'error':>7}"


class Report(tuple[Verdict, ...]):
    """A verdict for each parameter and each real-valued input. It prints as a table."""

    @property
    def failures(self) -> list[Verdict]:
        return [verdict for verdict in self if not verdict.ok]

    def __repr__(self) -> str:
        width = max(len("tensor"), *(len(verdict.tensor) for verdict in self))
        return "\n".join([heading(width), *(verdict.row(width) for verdict in self)])
